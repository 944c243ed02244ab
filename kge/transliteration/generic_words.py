"""Predicting the generic words around a name, such as "Kisiwa cha" for an island.

The evidence is a set of cues: the class, the country, the generic words of the English label,
and the first and last words of the other labels.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import regex
from msgspec import field

from kge.terms import Entity, Record
from kge.transliteration.patterns import EMPTY_TEMPLATE_KEY, NameTemplate, select_frequent
from kge.transliteration.tokenization import TokenizedName
from kge.transliteration.word_alignment import WordAlignment

_MIN_GENERIC_WORD_COUNT = 5
_MIN_CUE_COUNT = 3
_MAX_CUE_LABELS = 8
_MAX_TEMPLATES = 6
# The last character of an East Asian name, the start of a Thai one, or a first or last word.
_CUE_WORD = regex.compile(
    r"(?<=..)[\p{Han}\p{Hangul}]$|^\p{Thai}{3}|^[\p{L}\p{M}]+(?=[ :])|(?<=[ -])[\p{L}\p{M}]+$"
)


class GenericWordParameters(Record, frozen=True):
    # Of the frequent lowercase words of English labels.
    word_counts: dict[str, int] = field(default_factory=dict)
    templates_by_cue: dict[str, list[NameTemplate]] = field(default_factory=dict)


class TemplateEvidence(NamedTuple):
    """A template's probabilities, given single cues."""

    prefix: str
    suffix: str
    max_probability: float
    mean_probability: float
    english_probability: float  # Given the generic words of the English label.


class GenericWordPrediction(NamedTuple):
    core_start: int  # The range of English words that a template surrounds.
    core_end: int
    templates: list[TemplateEvidence]  # The best first.


class GenericWordExample(NamedTuple):
    entity: Entity
    labels: Mapping[str, str]  # The source labels.
    alignment: WordAlignment  # Of the English label.


def predict_generic_words(
    parameters: GenericWordParameters,
    entity: Entity,
    labels: Mapping[str, str],
    english: TokenizedName,
) -> GenericWordPrediction:
    start, end = _find_core(english, parameters.word_counts)
    if _get_context_cue(english, start, end) not in parameters.templates_by_cue:
        start, end = 0, len(english.words)
    context_cue = _get_context_cue(english, start, end)
    probabilities: defaultdict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    cues = [
        cue for cue in _get_cues(entity, labels, context_cue) if cue in parameters.templates_by_cue
    ]
    for cue in cues:
        for template in parameters.templates_by_cue[cue]:
            probabilities[template.prefix, template.suffix][cue] = template.probability
    templates = [
        TemplateEvidence(
            *context,
            max_probability=max(by_cue.values()),
            mean_probability=sum(by_cue.values()) / len(cues),
            english_probability=by_cue.get(context_cue, 0),
        )
        for context, by_cue in probabilities.items()
    ]
    templates.sort(key=lambda template: -template.max_probability - template.mean_probability)
    return GenericWordPrediction(start, end, templates[:_MAX_TEMPLATES])


def train_generic_words(examples: Sequence[GenericWordExample]) -> GenericWordParameters:
    all_counts = Counter(
        word.lower() for example in examples for word in example.alignment.source.words
    )
    word_counts = {
        word: count
        for word, count in sorted(all_counts.items())
        if count >= _MIN_GENERIC_WORD_COUNT and not word.isdecimal()
    }
    cores = [_find_core(example.alignment.source, word_counts) for example in examples]
    context_counts = Counter(
        _get_context_cue(example.alignment.source, *core)
        for example, core in zip(examples, cores, strict=True)
    )
    cue_counts = Counter[str]()
    template_counts = defaultdict[str, Counter[tuple[str, str]]](Counter)
    cased_forms: dict[str, tuple[str, str]] = {}  # "Province of" and "province of" count as one.
    for (entity, labels, alignment), (start, end) in zip(examples, cores, strict=True):
        english = alignment.source
        if context_counts[_get_context_cue(english, start, end)] < _MIN_CUE_COUNT:
            start, end = 0, len(english.words)
        cues = _get_cues(entity, labels, _get_context_cue(english, start, end))
        cue_counts.update(cues)
        if context := alignment.get_target_context(start, end):
            context = cased_forms.setdefault("\t".join(context).lower(), context)
            for cue in cues:
                template_counts[cue][context] += 1
    templates_by_cue = {
        cue: [NameTemplate(*context, probability) for context, probability in frequent]
        for cue, count in sorted(cue_counts.items())
        if count >= _MIN_CUE_COUNT and (frequent := select_frequent(template_counts[cue], count))
    }
    return GenericWordParameters(word_counts, templates_by_cue)


def _find_core(name: TokenizedName, word_counts: Mapping[str, int]) -> tuple[int, int]:
    """Return the range from the first to the last of the rarest words."""
    counts = [word_counts.get(word.lower(), 0) for word in name.words]
    return counts.index(min(counts)), len(counts) - counts[::-1].index(min(counts))


def _get_context_cue(name: TokenizedName, start: int, end: int) -> str:
    slot = "\t0" if name.words[start].isdecimal() else EMPTY_TEMPLATE_KEY
    return slot.join(name.get_context(start, end)).lower()


def _get_cues(entity: Entity, labels: Mapping[str, str], context_cue: str) -> list[str]:
    other_labels = dict.fromkeys(label for label in labels.values() if label != labels["en"])
    words = (
        word.lower()
        for label in list(other_labels)[:_MAX_CUE_LABELS]
        for word in _CUE_WORD.findall(label)
    )
    qualifiers = (*entity.classes[:2], *entity.countries[:1])
    cues = context_cue, *(f"{context_cue}\n{item_id}" for item_id in qualifiers)
    return list(dict.fromkeys((*cues, *entity.classes[:2], *words)))
