"""Translation speed on NLLB-600M's shape, with RANDOM WEIGHTS and FORCED LENGTHS.

Random weights never generate a marker, so each system is forced to decode as many tokens as it
would with real weights: 22 for a whole sentence, 7 up to the closing marker. Sources are real
sentences of 14 to 26 tokens. The vocabulary is xlm-roberta-base's, which is about NLLB's size.
This measures speed only.
"""

import asyncio
import json
import os
import shutil
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import chain, islice
from types import SimpleNamespace
from unittest.mock import patch

import ctranslate2
import tokenizers
from common import (
    WORK_DIRECTORY,
    get_data_path,
    measure_seconds,
    open_scratch_directory,
    print_table,
)

import kge
from kge.languages.codes import LANGUAGES
from kge.models import hub, tokenization, vocabulary_filter
from kge.models.translator import TranslationRequest, Translator, TranslatorSettings

TRANSFORMERS_DIRECTORY = WORK_DIRECTORY / "nllb-600m-shape"
MODEL_DIRECTORY = WORK_DIRECTORY / "nllb-600m-shape-xlm-r"
TOKENIZER = "FacebookAI/xlm-roberta-base"
VOCABULARY_SIZE = 256_206
SENTENCE_TOKEN_COUNT, SPAN_TOKEN_COUNT = 22, 7
PAPER_LANGUAGES = ["ar", "de", "es", "fr", "it", "ja", "ko", "ru", "zh"]


def create_transformers_model():
    """Save random weights with a placeholder vocabulary, which the converter requires."""
    import transformers

    special = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    tokens = [*special.values(), *(f"w{index}" for index in range(VOCABULARY_SIZE - len(special)))]
    tokenizer = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({token: index for index, token in enumerate(tokens)}, "<unk>")
    )
    config = transformers.M2M100Config(
        vocab_size=VOCABULARY_SIZE, encoder_layerdrop=0, decoder_layerdrop=0
    )
    transformers.M2M100ForConditionalGeneration(config).save_pretrained(TRANSFORMERS_DIRECTORY)
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special).save_pretrained(
        TRANSFORMERS_DIRECTORY
    )


def create_model():
    """Write the CTranslate2 model to MODEL_DIRECTORY, unless it exists."""
    if not TRANSFORMERS_DIRECTORY.exists():
        create_transformers_model()
    if (MODEL_DIRECTORY / "tokenizer.json").exists():
        return
    converted_directory = hub.get_converted_model(
        TRANSFORMERS_DIRECTORY, "int8", hub.convert_transformers
    )
    shutil.copytree(converted_directory, MODEL_DIRECTORY, dirs_exist_ok=True)
    tokenizer_path = hub.fetch_model(TOKENIZER, with_weights=False) / "tokenizer.json"
    tokens = [token for token, _ in json.loads(tokenizer_path.read_bytes())["model"]["vocab"]]
    tokens += sorted({language.nllb_code for language in LANGUAGES.values() if language.nllb_code})
    # These count as Latin, which understates the vocabulary filter's gain.
    tokens += [f"<unused{index}>" for index in range(VOCABULARY_SIZE - len(tokens))]
    (MODEL_DIRECTORY / "shared_vocabulary.json").write_text(json.dumps(tokens))
    shutil.copyfile(tokenizer_path, MODEL_DIRECTORY / "tokenizer.json")


@cache
def load_sentences():
    """Return (text, tokens) pairs, with the same number of each length."""
    tokenize = tokenization.load_tokenizer(MODEL_DIRECTORY)
    sentences_by_length = {length: [] for length in range(14, 27)}
    for entity in kge.read(get_data_path("labels/classes.jsonl.gz")):
        if "en" in entity.labels and "en" in entity.descriptions:
            text = f"[{entity.labels['en']}] is a {entity.descriptions['en']}."
            tokens = ["eng_Latn", *tokenize([text])[0], tokenization.END_TOKEN]
            sentences_by_length.get(len(tokens), []).append((text, tokens))
    return list(chain.from_iterable(zip(*sentences_by_length.values(), strict=False)))


def build_jobs(sentence_count, languages):
    """Return distinct (text, tokens, language) tuples, pairing each text with every language."""
    pairs = ((*sentence, language) for sentence in load_sentences() for language in languages)
    jobs = list(islice(pairs, sentence_count))
    assert len(jobs) == sentence_count, f"{len(jobs)} jobs exist, expected {sentence_count}"
    return jobs


def build_engine_inputs(sentence_count, languages):
    """Return the `source` and `target_prefix` arguments of `translate_batch`."""
    _, sources, targets = zip(*build_jobs(sentence_count, languages), strict=True)
    return sources, [[LANGUAGES[language].nllb_code] for language in targets]


def build_length_options(token_count):
    # CTranslate2 counts the language token too.
    return {"min_decoding_length": token_count + 1, "max_decoding_length": token_count + 1}


class FixedLengthTranslator(ctranslate2.Translator):
    """Decodes SPAN_TOKEN_COUNT tokens, then returns the source's marked span as the output."""

    def translate_batch(self, sources, prefixes=None, **options):
        if prefixes is None:  # The trial batch that runs when a model loads on a GPU.
            return super().translate_batch(sources, **options)
        super().translate_batch(
            sources, prefixes, **options | build_length_options(SPAN_TOKEN_COUNT)
        )
        end_tokens = set(options["end_token"])
        end_indexes = (
            next(index for index, token in enumerate(source) if token in end_tokens)
            for source in sources
        )
        return [
            SimpleNamespace(hypotheses=[source[: end_index + 1]], scores=[-0.1])
            for source, end_index in zip(sources, end_indexes, strict=True)
        ]


def measure_transformers_rate(sentence_count):
    """Float32, greedy, length-sorted batches of 32. The token IDs do not affect the time."""
    import torch
    import transformers

    model = transformers.M2M100ForConditionalGeneration.from_pretrained(TRANSFORMERS_DIRECTORY)
    sources, _ = build_engine_inputs(sentence_count, ["de"])
    lengths = torch.tensor(sorted(map(len, sources)))

    def translate_all():
        for batch_lengths in lengths.split(32):
            mask = torch.arange(batch_lengths.max()) < batch_lengths[:, None]
            with torch.inference_mode():
                model.generate(
                    torch.where(mask, 100, model.config.pad_token_id),
                    attention_mask=mask,
                    num_beams=1,
                    min_new_tokens=SENTENCE_TOKEN_COUNT + 1,
                    max_new_tokens=SENTENCE_TOKEN_COUNT + 1,
                )

    return sentence_count / measure_seconds(translate_all)


def measure_recipe_rate(sources, prefixes, device):
    """As CTranslate2's guide shows, plus int8 and batches of 32: beam 2, the whole sentence."""
    engine = ctranslate2.Translator(
        str(MODEL_DIRECTORY), device, compute_type="int8", intra_threads=os.process_cpu_count()
    )
    options = build_length_options(SENTENCE_TOKEN_COUNT)
    translate_all = partial(engine.translate_batch, sources, prefixes, max_batch_size=32, **options)
    repeat_count = 1 if device == "cpu" else 2  # The first call initializes CUDA.
    return len(sources) / measure_seconds(translate_all, repeat_count)


def measure_baseline_rate(sentence_count):
    return measure_recipe_rate(*build_engine_inputs(sentence_count, PAPER_LANGUAGES), "cpu")


def measure_translator_rate(sentence_count, languages, **settings):
    """Time kge's Translator from text to text, excluding model loading."""

    async def time_translation():
        translator = Translator(
            TranslatorSettings(model=str(MODEL_DIRECTORY), device="cpu", **settings)
        )
        await translator.start()
        jobs = build_jobs(sentence_count, languages)
        start_time = time.perf_counter()
        await translator.translate(
            [
                TranslationRequest(
                    text, "en", language, "]", translator.can_filter_vocabulary(language)
                )
                for text, _, language in jobs
            ]
        )
        seconds = time.perf_counter() - start_time
        await translator.close()
        return seconds

    with patch("ctranslate2.Translator", FixedLengthTranslator):
        return sentence_count / asyncio.run(time_translation())


SYSTEMS = {
    "Transformers, float32, greedy": partial(measure_transformers_rate, 64),
    "CTranslate2 baseline": partial(measure_baseline_rate, 288),
    "kge, 20 names into nine languages": partial(measure_translator_rate, 180, PAPER_LANGUAGES),
    "kge, 200 names into nine languages": partial(measure_translator_rate, 1800, PAPER_LANGUAGES),
    "The same, without the vocabulary filter": partial(
        measure_translator_rate, 1800, PAPER_LANGUAGES, cut_vocabulary=False
    ),
    "kge, 1,000 names into German": partial(measure_translator_rate, 1000, ["de"]),
}


def run_in_subprocess(function, *arguments):
    """Call `function` in a new process, so that it inherits no memory from other measurements."""
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        return pool.submit(function, *arguments).result()


def compare_systems(systems):
    rates = {name: run_in_subprocess(measure_rate) for name, measure_rate in systems.items()}
    baseline_rate = rates["CTranslate2 baseline"]
    print_table(
        ["", "Sentences/s", "Speedup"],
        [[name, f"{rate:.1f}", f"{rate / baseline_rate:.1f}"] for name, rate in rates.items()],
    )


if __name__ == "__main__":
    with open_scratch_directory():
        create_model()
    token_count = len(
        vocabulary_filter.select_latin_tokens(tokenization.read_vocabulary(MODEL_DIRECTORY))
    )
    print(
        "NLLB-600M's shape, random weights, forced lengths; "
        f"the vocabulary filter keeps {token_count:,} tokens"
    )
    compare_systems(SYSTEMS)
