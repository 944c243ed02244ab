"""Machine translation with CTranslate2, batched across concurrent calls.

Each target language gets its own encoder pass: sharing one makes CTranslate2 decode a single
sentence at a time, which is slower.
"""

import asyncio
from collections.abc import Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

from pydantic import PositiveInt

from kge.models import hub, prompt_formats, tokenization, vocabulary_filter
from kge.models.batching import (
    REFERENCE_LENGTH,
    Batcher,
    BatchLimit,
    add_padding_row,
    get_padded_length,
)
from kge.models.characters import CharacterSet
from kge.models.devices import DeviceConfig, ModelSettings
from kge.models.prompt_formats import Prompt
from kge.settings import LanguageCode


class TranslatorSettings(ModelSettings):
    tokenizer: str | None = None  # A Hub ID or directory, if `model` includes no tokenizer.
    beam_size: PositiveInt = 1
    cut_vocabulary: bool = True  # Enables the vocabulary filter for Latin-script targets.
    t5_from: tuple[LanguageCode, ...] = ("en",)
    t5_to: tuple[LanguageCode, ...] = ("de", "fr", "ro")


class Translation(NamedTuple):
    text: str
    score: float  # The mean log-probability of its tokens.
    is_complete: bool  # False if decoding stopped at the length limit.


class TranslationRequest(NamedTuple):
    text: str
    source_language: str
    target_language: str
    stop_characters: str = ""  # Decoding stops after the first token that contains any of them.
    filter_vocabulary: bool = False  # Ignored if the filter excludes a token of `text`.


class _BatchKey(NamedTuple):
    """The options that all prompts in a batch share."""

    padded_length: int
    stop_characters: str
    is_filtered: bool


class Translator:
    def __init__(self, settings: TranslatorSettings) -> None:
        """Download and convert the model if needed. Call `start` before translating.

        Every worker constructs a translator, so the weights and the tokenizer are not loaded yet.
        """
        self._beam_size = settings.beam_size
        self._device_config = DeviceConfig(settings)
        device, precision = self._device_config.device, self._device_config.precision
        original_directory = hub.fetch_model(settings.model, needs_converter=True)
        self._directory = hub.get_converted_model(
            original_directory, precision, hub.convert_transformers
        )
        self._vocabulary = tokenization.read_vocabulary(self._directory)
        self._tokenizer_directory = (
            hub.fetch_model(settings.tokenizer, with_weights=False)
            if settings.tokenizer
            else original_directory
        )
        self.characters = CharacterSet(self._tokenize, self._vocabulary)
        self.prompt_format = prompt_formats.detect_prompt_format(
            self._vocabulary, self._tokenize, settings.t5_from, settings.t5_to
        )
        self.fingerprint = (
            f"{hub.get_model_fingerprint(original_directory)} "
            f"{hub.get_model_fingerprint(self._tokenizer_directory)} "
            f"{device} {precision} beam {settings.beam_size}"
        )
        self._get_end_tokens = cache(self._find_end_tokens)
        self.batch_size = self._device_config.batch_size
        self._batch_limit = BatchLimit(self.batch_size)
        # CTranslate2 rebuilds the filter on the CPU for each batch, which would stall a GPU.
        self._allowed_tokens = (
            vocabulary_filter.select_latin_tokens(self._vocabulary)
            if settings.cut_vocabulary and device == "cpu"
            else frozenset()
        )

    @cached_property
    def _tokenizer(self) -> tokenization.Tokenizer:
        return tokenization.load_tokenizer(self._tokenizer_directory)

    def _tokenize(self, texts: list[str]) -> list[list[str]]:
        return self._tokenizer(texts)

    async def start(self) -> None:
        with self._device_config.translate_load_errors():
            await asyncio.gather(
                asyncio.to_thread(self._load_model), asyncio.to_thread(self._tokenize, [])
            )
        self._batcher = Batcher(
            self._translate_prompts, self._batch_limit, self._device_config.replica_count
        )

    def _load_model(self) -> None:
        import ctranslate2

        options = self._device_config.get_model_options(
            overflows_float16=self.prompt_format.overflows_float16
        )
        with vocabulary_filter.open_filtered_model(self._directory, self._allowed_tokens) as path:
            self._model = ctranslate2.Translator(str(path), **options)
        if self._device_config.gpu_count:
            # A warm-up batch finds the batch size that fits, and loads CUDA's libraries.
            translate_batch = partial(
                self._model.translate_batch,
                beam_size=self._beam_size,
                min_decoding_length=REFERENCE_LENGTH,
                max_decoding_length=REFERENCE_LENGTH,
            )
            rows = [(tokenization.UNKNOWN_TOKEN,) * REFERENCE_LENGTH] * self._batch_limit.size
            self._batch_limit.run_in_batches(translate_batch, rows, REFERENCE_LENGTH)

    async def close(self) -> None:
        await self._batcher.close()
        del self._model, self._tokenizer  # The translator is in a cycle, so it is freed late.

    def can_filter_vocabulary(self, target_language: str) -> bool:
        return bool(self._allowed_tokens) and vocabulary_filter.is_written_in_latin(target_language)

    async def translate(self, requests: Sequence[TranslationRequest]) -> list[Translation]:
        """Return one translation per request. Each distinct text is tokenized once."""
        texts = list(dict.fromkeys(request.text for request in requests))
        tokens_by_text = dict(zip(texts, self._tokenize(texts), strict=True))
        jobs = []
        for text, source_language, target_language, stop_characters, filter_vocabulary in requests:
            prompt = self.prompt_format.build_prompt(
                tokens_by_text[text], source_language, target_language
            )
            # The model must be able to copy a name. Adding the name's tokens to the filter instead
            # would change the scores of the other sentences in its batch.
            tokens = prompt.source_tokens
            is_filtered = filter_vocabulary and self._allowed_tokens.issuperset(tokens)
            jobs.append(
                (_BatchKey(get_padded_length(tokens), stop_characters, is_filtered), prompt)
            )
        return await self._batcher.submit(jobs)

    def _find_end_tokens(self, stop_characters: str) -> list[str]:
        tokens = (
            token
            for character in stop_characters
            for token in self._vocabulary
            if character in token
        )
        return [tokenization.END_TOKEN, *dict.fromkeys(tokens)]

    def _translate_prompts(self, key: _BatchKey, prompts: list[Prompt]) -> list[Translation]:
        return self._batch_limit.run_in_batches(
            partial(self._translate_batch, key), prompts, token_count=key.padded_length
        )

    def _translate_batch(self, key: _BatchKey, prompts: Sequence[Prompt]) -> list[Translation]:
        end_tokens = self._get_end_tokens(key.stop_characters)
        source_rows = add_padding_row(
            [list(prompt.source_tokens) for prompt in prompts], tokenization.END_TOKEN
        )
        # The extra prefix is for the padding row, if there is one.
        prefix_rows = [list(prompt.target_prefix) for prompt in (*prompts, prompts[0])]
        prefix_length = len(prefix_rows[0])
        results = self._model.translate_batch(
            source_rows,
            prefix_rows[: len(source_rows)] if prefix_length else None,
            beam_size=self._beam_size,
            end_token=end_tokens,
            return_end_token=True,
            return_scores=True,
            use_vmap=key.is_filtered,
            max_decoding_length=2 * key.padded_length + 8,
        )
        translations = []
        for result in results[: len(prompts)]:
            tokens = result.hypotheses[0]
            text = tokenization.decode_tokens(tokens[prefix_length:])
            translations.append(Translation(text, result.scores[0], tokens[-1] in end_tokens))
        return translations
