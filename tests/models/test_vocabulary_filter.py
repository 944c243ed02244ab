import shutil
from pathlib import Path

import pytest

import kge
from kge.languages.codes import LANGUAGES
from kge.models import hub, vocabulary_filter
from kge.models.translator import TranslationRequest, Translator, TranslatorSettings
from tests.tiny_models import (
    TARGET_LANGUAGES,
    TRAINING_ENTITIES,
    TRAINING_ITEMS,
    get_translated_spans,
    make_translation_config,
)


def test_filter_applies_only_to_languages_that_models_write_in_latin():
    codes = set(filter(vocabulary_filter.is_written_in_latin, LANGUAGES))
    assert {"de", "sw", "vi", "pt-br"} <= codes
    assert codes.isdisjoint({"ru", "ja", "sr", "sr-el", "ku-arab"})
    assert all((LANGUAGES[code].nllb_code or "Latn").endswith("Latn") for code in codes)


def test_filter_changes_neither_spans_nor_model_directory(tiny_model):
    shutil.copytree(hub.get_converted_model(tiny_model, "int8", hub.convert_transformers), "model")
    files = sorted(Path("model").iterdir())
    filtered_run, unfiltered_run = (
        kge.enhance(
            TRAINING_ITEMS,
            TARGET_LANGUAGES,
            config=make_translation_config("model", tokenizer=str(tiny_model), **settings),
        )
        for settings in ({}, {"cut_vocabulary": False})
    )
    assert get_translated_spans(filtered_run) == get_translated_spans(unfiltered_run)
    # Only the five German names were filtered, so the others are cache hits.
    assert unfiltered_run.summary.sources["mt"].effort["questions"] == 5
    assert sorted(Path("model").iterdir()) == files


async def test_replica_alternates_between_filtered_and_full_vocabulary(tiny_model):
    translator = Translator(TranslatorSettings(model=str(tiny_model), threads=1))
    await translator.start()
    sentences = [entity.build_sentence("en") for entity in TRAINING_ENTITIES]
    jobs = [(sentence, target) for sentence in sentences for target in ("de", "ru")]
    requests = [
        TranslationRequest(sentence, "en", target, "]", translator.can_filter_vocabulary(target))
        for sentence, target in [*jobs, ("[Москва] is a city.", "de")]
    ]
    sequential = [(await translator.translate([request]))[0] for request in requests]
    assert await translator.translate(requests) == sequential
    texts = [translation.text for translation in sequential]
    assert texts[:4] == ["[München]", "[Мюнхен]", "[Moskau]", "[Москва]"]
    unfiltered = await translator.translate(
        [request._replace(filter_vocabulary=False) for request in requests]
    )
    # The filter removes competing tokens from the softmax, which raises the score.
    assert unfiltered[0].score < sequential[0].score
    # A name in another script bypasses the filter, so that it can be copied.
    assert texts[-1] == "[Москва]"
    assert unfiltered[-1] == sequential[-1]
    await translator.close()


@pytest.fixture
def memorized_sentences_only(monkeypatch):
    """Translate a training sentence in place of each sentence that `kge.doctor` sends."""
    original_translate = Translator.translate

    def translate_munich(translator, requests):
        requests = [request._replace(text="[Munich] is a city.") for request in requests]
        return original_translate(translator, requests)

    monkeypatch.setattr(Translator, "translate", translate_munich)


@pytest.mark.usefixtures("memorized_sentences_only")
def test_doctor_passes_filter_that_changes_no_name(tiny_nllb):
    (diagnosis,) = kge.doctor("de", config=make_translation_config(tiny_nllb))
    assert diagnosis.ok, diagnosis.detail
    assert "Munich in de: München" in diagnosis.detail
    assert "changes none of 12 names" in diagnosis.detail


@pytest.mark.usefixtures("memorized_sentences_only")
def test_doctor_fails_filter_that_excludes_a_needed_token(tiny_nllb, monkeypatch):
    monkeypatch.setattr(
        vocabulary_filter,
        "select_latin_tokens",
        lambda vocabulary: frozenset(token for token in vocabulary if "ü" not in token),
    )
    (diagnosis,) = kge.doctor("de", config=make_translation_config(tiny_nllb))
    assert not diagnosis.ok
    assert "for München" in diagnosis.detail
    assert "--set sources.mt.cut_vocabulary=false" in diagnosis.detail
