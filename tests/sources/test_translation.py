import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kge
from kge.errors import SourceUnavailableError
from kge.models import hub
from kge.models.prompt_formats import MadladFormat
from kge.models.translator import TranslationRequest, Translator, TranslatorSettings
from kge.sources.base import Context
from kge.sources.translation import TranslationSettings, TranslationSource
from kge.terms import Entity, Gap, Request
from tests.helpers import SAMPLE, get_proposal_values, make_item, run_cli, write_items
from tests.tiny_models import (
    NLLB_CODES,
    TARGET_LANGUAGES,
    TRAINING_ENTITIES,
    TRAINING_ITEMS,
    get_translated_spans,
    make_translation_config,
)


def generate_spans_with_transformers(model_directory):
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    model = AutoModelForSeq2SeqLM.from_pretrained(model_directory)
    tokenizer = AutoTokenizer.from_pretrained(model_directory, src_lang="eng_Latn")
    is_nllb = model.config.model_type == "m2m_100"
    for entity in TRAINING_ENTITIES:
        sentence = entity.build_sentence("en")
        for target in TARGET_LANGUAGES:
            prompt = sentence if is_nllb else f"<2{target}> {sentence}"
            target_id = tokenizer.convert_tokens_to_ids(NLLB_CODES[target]) if is_nllb else None
            (output_ids,) = model.generate(
                **tokenizer(prompt, return_tensors="pt"),
                forced_bos_token_id=target_id,
                max_new_tokens=40,
            )
            yield re.search(r"\[(.+)\]", tokenizer.decode(output_ids))[1]


def test_spans_match_transformers(tiny_model):
    run = kge.enhance(TRAINING_ITEMS, TARGET_LANGUAGES, config=make_translation_config(tiny_model))
    spans = get_translated_spans(run)
    assert spans == list(generate_spans_with_transformers(tiny_model))
    # The description tells the fruit from the company.
    assert spans[-8:-4] == ["Apfel", "リンゴ", "Яблоко", "苹果"]
    assert spans[-4:] == ["Apple", "アップル", "Эппл", "苹果公司"]
    evidence = next(run.proposals()).evidence[0]
    assert evidence.items() >= {"translation": "[München]", "from": "en", "family": "mt"}.items()
    assert -0.5 < evidence["score"] <= 0


def test_each_source_language_is_a_voter(tiny_nllb):
    vienna = make_item("Q1", {"en": "Vienna", "de": "Wien"}, {"en": "city", "de": "Ort"})
    config = make_translation_config(tiny_nllb, **{"from": ["en", "de"]})
    (proposal,) = kge.enhance(vienna, "ru", config=config).proposals()
    assert (proposal.value, proposal.agreement) == ("Вена", 2)
    assert [vote["from"] for vote in proposal.evidence] == ["en", "de"]


def test_missing_english_label_falls_back_to_another_language_or_mul(tiny_nllb):
    items = [
        make_item("Q1", {"de": "Wien"}, {"de": "Ort"}),
        make_item("Q2", {"mul": "Moscow"}, {"en": "city"}),
    ]
    run = kge.enhance(items, "ru", config=make_translation_config(tiny_nllb))
    assert get_proposal_values(run) == ["Вена", "Москва"]


def test_unusable_output_is_retried_with_other_markers_and_then_unmarked(tiny_nllb):
    names = ["Rome", "Paris", "Wien [1]", "Ωmega", "Milan", "Łódź–1"]
    items = [
        make_item(f"Q{index}", {"en": name}, {"en": "city"}) for index, name in enumerate(names)
    ]
    run = kge.enhance(items, "de", config=make_translation_config(tiny_nllb))
    assert get_proposal_values(run) == ["Rom", "Wien [1]", "Mailand", "Łódź–1"]
    assert run.summary.sources["mt"].rejected == {"lost markers": 4, "unknown token": 2}
    assert run.summary.sources["mt"].effort["calls"] == 1


@pytest.mark.parametrize("class_source", ["classes file", "input file", "stdin"])
def test_class_label_replaces_missing_description(tiny_nllb, class_source, monkeypatch):
    apple = make_item("Q1", {"en": "Apple"}, classes=["Q2"])
    fruit = make_item("Q2", {"en": "fruit", "de": "Obst"})
    has_class_file = class_source == "classes file"
    input_file = write_items("in.jsonl", [apple] if has_class_file else [apple, fruit])
    read_descriptor, write_descriptor = os.pipe()
    os.write(write_descriptor, input_file.read_bytes())
    os.close(write_descriptor)
    with os.fdopen(read_descriptor) as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        run = kge.enhance(
            "-" if class_source == "stdin" else input_file,
            "de",
            config=make_translation_config(tiny_nllb),
            classes=write_items("classes", [fruit]) if has_class_file else None,
        )
    assert next(run.proposals()).evidence[-1]["sentence"] == "[Apple] is a fruit."


def test_duplicate_sentences_are_translated_once_and_cached(tiny_nllb):
    items = [make_item(f"Q{index}", {"en": "Munich"}, {"en": "city"}) for index in range(300)]
    runs = [
        kge.enhance(items, "de", config=make_translation_config(tiny_nllb, **settings), run=name)
        for name, settings in {"first": {}, "repeated": {}, "beam": {"beam_size": 2}}.items()
    ]
    assert [run.summary.sources["mt"].effort.get("calls", 0) for run in runs] == [1, 0, 1]
    assert get_proposal_values(runs[0]) == get_proposal_values(runs[1]) == ["München"] * 300


def test_ctranslate2_model_needs_a_tokenizer_but_not_torch(tiny_madlad):
    shutil.copytree(hub.get_converted_model(tiny_madlad, "int8", hub.convert_transformers), "model")
    config = make_translation_config("model")
    with pytest.raises(SourceUnavailableError, match="Set the source's `tokenizer`"):
        kge.enhance(TRAINING_ITEMS, "de", config=config)
    shutil.copy(tiny_madlad / "spiece.model", "model")
    program = (
        "import sys; sys.modules['torch'] = sys.modules['transformers'] = None; import kge;"
        f"print(next(kge.enhance({TRAINING_ITEMS!r}, 'de', config={config!r}).proposals()).value)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "München\n"


def test_missing_model_fails_before_run_directory_is_created():
    result = run_cli("enhance", SAMPLE, "--to", "de", "--set", "sources.nllb.model=./missing")
    assert result.returncode == 2
    assert "model directory ./missing does not exist" in result.stderr
    assert "--config offline" in result.stderr
    assert not Path("runs").exists()


def test_t5_small_translates_real_names(t5_small):
    # Each token of these translations leads by over 2 logits. CPU kernels differ by about 0.3.
    item = make_item("Q258", {"en": "South Africa"}, {"en": "country"})
    run = kge.enhance(item, "de,fr", config=make_translation_config(t5_small["model"]))
    assert get_proposal_values(run) == ["Südafrika", "Afrique du Sud"]


async def test_translation_is_independent_of_its_batch(t5_small):
    requests = [
        TranslationRequest(
            f"[{entity.labels['en']}] is a {entity.descriptions['en']}.", "en", "de", "]"
        )
        for entity in kge.read(SAMPLE)
        if "en" in entity.labels
    ]
    translator = Translator(TranslatorSettings(model=t5_small["model"], device="cpu"))
    await translator.start()
    batched = await translator.translate(requests)
    sequential = [(await translator.translate([request]))[0] for request in requests]
    await translator.close()
    assert batched == sequential


async def test_unknown_characters_are_replaced_in_the_whole_sentence(t5_small):
    source = TranslationSource(TranslationSettings(**t5_small), Context())
    entity = Entity("Q1", {"en": "Łomża"}, {"en": "town with the paper 《Głos》"})
    await source.start()
    (answer,) = await source.answer(source.questions(Request(entity, (Gap("de", ("label",)),))))
    await source.close()
    assert answer.votes[0].evidence["sentence"] == '[Lomza] is a town with the paper "Glos".'
    assert answer.votes[0].value == "Łomża"


def test_madlad_token_with_the_script_is_preferred():
    prompt_format = MadladFormat(frozenset({"<2crh>", "<2crh_Latn>", "<2ru>", "<2ru_Latn>"}))
    tokens = [prompt_format.build_prompt([], "en", code).source_tokens[1] for code in ("crh", "ru")]
    assert tokens == ["<2crh_Latn>", "<2ru>"]
