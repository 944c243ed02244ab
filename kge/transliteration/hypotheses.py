"""Generating the hypotheses for an entity's name, which the reranker then scores."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from kge.languages.codes import LANGUAGES
from kge.transliteration import name_kinds
from kge.transliteration.adapted_words import find_adapted_words, find_translated_words
from kge.transliteration.decoder import ProbabilityByText, select_most_probable
from kge.transliteration.generic_words import TemplateEvidence, predict_generic_words
from kge.transliteration.model_files import TransliterationModel
from kge.transliteration.rendering import LabelRenderer, compute_support
from kge.transliteration.source_labels import MAX_SOURCE_LABELS, AnalyzedEntity
from kge.transliteration.source_names import get_script, is_in_primary_script, keeps_latin_names
from kge.transliteration.tokenization import clean_label, get_name_key

_MAX_RENDERED_HYPOTHESES = 10
_MAX_GENERIC_WORD_HYPOTHESES = 5
_MAX_BEST_RENDERINGS = 6
# The lowest scores, relative to the best one, at which the reranker still sees a hypothesis.
_MIN_RENDERED_RATIO = 0.01
_MIN_GENERIC_WORD_RATIO = 0.05
_MAX_COPIES = 4
_MAX_CORES = 4
_MIN_KNOWN_SHARE = 0.8


@dataclass(slots=True)
class NameHypothesis:
    """A target name, with the evidence from each way of generating it."""

    text: str = ""
    text_score: float = 0  # That of `text`, among the forms that differ in case or punctuation.
    # By index in `AnalyzedEntity.source_labels`.
    probabilities_by_label: list[float] = field(default_factory=([0.0] * MAX_SOURCE_LABELS).copy)
    mean_probability: float = 0  # Their weighted mean, over all source labels.
    template_probability: float = 0  # The highest that came from a label's template.
    core_probability: float = 0  # That of the English core, if generic words were added to it.
    generic_word_score: float = 0
    copied_languages: list[str] = field(default_factory=list)  # Those that have it as their label.
    known_share: float = 0  # The share of its letters in words that the training data attests.
    is_guess: bool = False  # Whether it spells out an ordinary word or a title.

    def offer_text(self, text: str, score: float) -> None:
        if score > self.text_score or not self.text:
            self.text, self.text_score = text, score


class HypothesisSet(NamedTuple):
    analysis: AnalyzedEntity
    hypotheses_by_key: dict[str, NameHypothesis]  # By `get_name_key`.
    templates: list[TemplateEvidence]
    # By index of a source label, the probabilities of the keys of its best renderings.
    best_renderings: dict[int, ProbabilityByText]


def generate_hypotheses(model: TransliterationModel, analysis: AnalyzedEntity) -> HypothesisSet:
    labels = analysis.source_labels
    supports = [compute_support(label) for label in labels]
    renderers = [
        LabelRenderer(label, supports[:index] + supports[index + 1 :], model.orthography)
        for index, label in enumerate(labels)
    ]
    hypotheses = defaultdict[str, NameHypothesis](NameHypothesis)
    best_renderings = _add_renderings(hypotheses, analysis, renderers)
    mean_probabilities = {key: value.mean_probability for key, value in hypotheses.items()}
    keys = list(
        select_most_probable(mean_probabilities, _MAX_RENDERED_HYPOTHESES, _MIN_RENDERED_RATIO)
    )
    templates: list[TemplateEvidence] = []
    adapted_words: set[str] = set()
    if labels and labels[0].source_name.language == "en":
        english, is_person = labels[0].source_name.name, analysis.entity.is_human
        adapted_words = find_adapted_words(labels[0], is_person=is_person)
        if not is_person:
            start, end, templates = predict_generic_words(
                model.generic_words, analysis.entity, analysis.labels, english
            )
            render_core = partial(renderers[0].render_slot, start, end)
            keys += _add_generic_words(hypotheses, render_core, templates)
            generic_words = english.words[:start] + english.words[end:]
            adapted_words |= find_translated_words(generic_words, templates)
    keys += _add_copies(hypotheses, analysis, model)
    if keeps_latin_names(model.language):
        keys = [key for key in keys if adapted_words.isdisjoint(hypotheses[key].text.split())]
    attested_texts = {
        text for label in labels for word in label.word_predictions for text in word.attested_texts
    }
    is_common_noun = name_kinds.is_common_noun(analysis.entity)
    is_title = name_kinds.is_creative_work(analysis.entity)
    keys = list(dict.fromkeys(keys))
    for key in keys:
        hypothesis = hypotheses[key]
        known_length = sum([len(text) for text in attested_texts if text in key])
        hypothesis.known_share = min(1, known_length / len(key))
        is_unknown_noun = is_common_noun and hypothesis.known_share < _MIN_KNOWN_SHARE
        hypothesis.is_guess = (is_title or is_unknown_noun) and not hypothesis.copied_languages
    selected = {
        key: hypotheses[key] for key in keys if _is_supported(hypotheses[key], analysis, model)
    }
    return HypothesisSet(analysis, selected, templates, best_renderings)


def _add_renderings(
    hypotheses: defaultdict[str, NameHypothesis],
    analysis: AnalyzedEntity,
    renderers: list[LabelRenderer],
) -> dict[int, ProbabilityByText]:
    """Add each label's names, word by word and by template. Return the best of each."""
    entity, labels, best_renderings = analysis.entity, analysis.source_labels, {}
    total_weight = sum(label.weight for label in labels)
    for index, (label, renderer) in enumerate(zip(labels, renderers, strict=True)):
        templated = list(
            renderer.iter_templated_names(is_person=entity.is_human or not entity.classes)
        )
        probabilities: dict[str, float] = {}
        for position, (text, probability) in enumerate(
            [*templated, *renderer.render_words().items()]
        ):
            hypothesis = hypotheses[key := get_name_key(text)]
            hypothesis.offer_text(text, label.weight * probability)
            probabilities[key] = max(probability, probabilities.get(key, 0))
            if position < len(templated):
                hypothesis.template_probability = max(probability, hypothesis.template_probability)
        for key, probability in probabilities.items():
            hypotheses[key].probabilities_by_label[index] = probability
            hypotheses[key].mean_probability += probability * label.weight / total_weight
        if probabilities:
            best_renderings[index] = select_most_probable(probabilities, _MAX_BEST_RENDERINGS)
    return best_renderings


def _add_generic_words(
    hypotheses: defaultdict[str, NameHypothesis],
    render_core: Callable[[str], ProbabilityByText],
    templates: list[TemplateEvidence],
) -> list[str]:
    """Add the core of the name in each of `templates`, and return the keys of the best."""
    scores = {}
    for template in templates:
        cores = select_most_probable(render_core(template.suffix), _MAX_CORES)
        for core, probability in cores.items():
            text = template.prefix + core + template.suffix
            hypothesis = hypotheses[key := get_name_key(text)]
            score = probability * (template.max_probability + template.mean_probability) / 2
            if score > hypothesis.generic_word_score:
                hypothesis.offer_text(text, score / 2)
                hypothesis.core_probability = probability
                hypothesis.generic_word_score = scores[key] = score
    return list(select_most_probable(scores, _MAX_GENERIC_WORD_HYPOTHESES, _MIN_GENERIC_WORD_RATIO))


def _add_copies(
    hypotheses: defaultdict[str, NameHypothesis],
    analysis: AnalyzedEntity,
    model: TransliterationModel,
) -> list[str]:
    """Add the labels that the target language may keep, and return the keys of the best."""
    entity, languages_by_label = analysis.entity, defaultdict(list)
    for code, label in analysis.labels.items():
        languages_by_label[label].append(code)
    # A brand or a title may stay in Latin letters in any script.
    keeps_latin = not (entity.is_human or name_kinds.is_common_noun(entity))
    # Bots copy foreign people's names into Latvian too, but those labels are errors.
    is_respelled = (
        entity.is_human
        and LANGUAGES[model.language].respells_names
        and name_kinds.get_native_language(entity) != model.language
    )
    scores: dict[str, float] = {}
    for label, codes in languages_by_label.items():
        score = sum([1 if code == "en" else model.copy_rates.get(code, 0) for code in codes])
        if is_respelled and label.isascii():
            continue
        if score and (
            is_in_primary_script(label, model.language) or (keeps_latin and get_script(label, "en"))
        ):
            text = clean_label(label, entity)
            hypothesis = hypotheses[key := get_name_key(text)]
            hypothesis.offer_text(text, score / 2)
            hypothesis.copied_languages += codes
            scores[key] = scores.get(key, 0) + score
    return [key for key in select_most_probable(scores, _MAX_COPIES) if key]


def _is_supported(
    hypothesis: NameHypothesis, analysis: AnalyzedEntity, model: TransliterationModel
) -> bool:
    """Reject another script, and a guess from a single Latin label."""
    if hypothesis.copied_languages:
        return True
    if not is_in_primary_script(hypothesis.text, model.language):
        return False
    if not hypothesis.is_guess or analysis.is_international:
        return True
    languages = [
        label.source_name.language
        for label, probability in zip(
            analysis.source_labels, hypothesis.probabilities_by_label, strict=False
        )
        if probability
    ]
    return len(languages) > 1 or any(LANGUAGES[code].primary_script != "Latn" for code in languages)
