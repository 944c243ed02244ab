"""How each family of translation models is given its source and target languages."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from functools import cache
from typing import NamedTuple

from kge.data import load_data
from kge.errors import SourceUnavailableError
from kge.languages.codes import LANGUAGES
from kge.models.tokenization import END_TOKEN, Tokenizer


class Prompt(NamedTuple):
    source_tokens: tuple[str, ...]
    target_prefix: tuple[str, ...] = ()


class PromptFormat(ABC):
    overflows_float16 = True  # True of the T5 architecture, which MADLAD-400 shares.
    _source_languages: Collection[str]
    _target_languages: Collection[str]

    def supports_source(self, language: str) -> bool:
        return language in self._source_languages

    def supports_target(self, language: str) -> bool:
        return language in self._target_languages

    @abstractmethod
    def build_prompt(self, tokens: list[str], source_language: str, target_language: str) -> Prompt:
        """Return the prompt that translates `tokens` between the two languages."""


class NllbFormat(PromptFormat):
    """NLLB takes a language token, such as `deu_Latn`, at the start of its input and output."""

    overflows_float16 = False

    def __init__(self, vocabulary: frozenset[str]) -> None:
        self._tokens_by_language = {
            code: language.nllb_code
            for code, language in LANGUAGES.items()
            if language.nllb_code and language.nllb_code in vocabulary
        }
        self._target_languages = self._tokens_by_language.keys()
        self._source_languages = (
            self._tokens_by_language.keys() - load_data("translation_models")["nllb"]["target_only"]
        )

    def build_prompt(self, tokens: list[str], source_language: str, target_language: str) -> Prompt:
        return Prompt(
            (self._tokens_by_language[source_language], *tokens, END_TOKEN),
            target_prefix=(self._tokens_by_language[target_language],),
        )


class MadladFormat(PromptFormat):
    """MADLAD-400 detects the source language, and takes the target as a token such as `<2de>`."""

    def __init__(self, vocabulary: frozenset[str]) -> None:
        madlad_codes = load_data("translation_models")["madlad"]["codes"]
        self._tokens_by_language = {
            code: token
            for code, language in LANGUAGES.items()
            # A token with the script, such as `<2crh_Latn>`, overrides the one without.
            for suffix in ("", f"_{language.primary_script}")
            if (token := f"<2{madlad_codes.get(code, code)}{suffix}>") in vocabulary
        }
        self._source_languages = self._target_languages = self._tokens_by_language.keys()

    def build_prompt(self, tokens: list[str], source_language: str, target_language: str) -> Prompt:
        # In training, SentencePiece put a word boundary before the language token.
        return Prompt(("▁", self._tokens_by_language[target_language], *tokens, END_TOKEN))


class T5Format(PromptFormat):
    """T5 takes an English instruction. Its files list no languages, so the settings must."""

    def __init__(
        self, tokenize: Tokenizer, sources: tuple[str, ...], targets: tuple[str, ...]
    ) -> None:
        self._tokenize = tokenize
        self._get_instruction = cache(self._build_instruction)
        self._source_languages, self._target_languages = sources, targets

    def build_prompt(self, tokens: list[str], source_language: str, target_language: str) -> Prompt:
        return Prompt(
            (*self._get_instruction(source_language, target_language), *tokens, END_TOKEN)
        )

    def _build_instruction(self, source_language: str, target_language: str) -> list[str]:
        source, target = LANGUAGES[source_language], LANGUAGES[target_language]
        return self._tokenize([f"translate {source.name} to {target.name}:"])[0]


def detect_prompt_format(
    vocabulary: frozenset[str],
    tokenize: Tokenizer,
    t5_sources: tuple[str, ...],
    t5_targets: tuple[str, ...],
) -> PromptFormat:
    """Identify a model's family from the special tokens in its `vocabulary`."""
    if "eng_Latn" in vocabulary:
        return NllbFormat(vocabulary)
    if "<2en>" in vocabulary:
        return MadladFormat(vocabulary)
    if "<extra_id_0>" in vocabulary or "▁<extra_id_0>" in vocabulary:
        return T5Format(tokenize, t5_sources, t5_targets)
    raise SourceUnavailableError(
        "The model's vocabulary is not recognized. Set `model` to an NLLB, MADLAD-400 or T5 model."
    )
