"""Training the model of one target language."""

import random
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from rapidfuzz import fuzz

from kge.data import load_data
from kge.languages.codes import LANGUAGES
from kge.terms import Entity
from kge.transliteration.affixes import AffixSplitter
from kge.transliteration.decoder import GraphoneDecoder
from kge.transliteration.generic_words import GenericWordExample, train_generic_words
from kge.transliteration.language_pair import LanguagePairParameters
from kge.transliteration.model_files import ModelParameters
from kge.transliteration.orthography import train_orthography
from kge.transliteration.pair_training import AlignedName, train_language_pair
from kge.transliteration.source_names import (
    MIN_SOURCE_WEIGHT,
    SourceName,
    convert_to_training_variant,
    create_source_name,
    get_source,
    get_source_labels,
    is_in_primary_script,
)
from kge.transliteration.tokenization import TokenizedName, WordPair, clean_label, tokenize_name
from kge.transliteration.training_data import TrainingData
from kge.transliteration.word_alignment import (
    align_words,
    get_phonetic_name_key,
    merge_source_words,
)

_DATA = load_data("transliteration")
_MAX_SIMILARITY_EXAMPLES = 1000
# The labels that a script takes from one entity, and from all entities at a source weight of 1.
_MAX_LABELS_PER_SCRIPT = 2
_MAX_NAMES_PER_SCRIPT = 24_000
# The fraction of the entities below which a script gets no model, and a language counts as rare.
_MIN_SOURCE_SHARE = 0.1
_MIN_ENGLISH_WEIGHT = 0.6
_SUFFICIENT_NAME_COUNT = 1000
_PREFERRED_SCRIPTS = {"Latn", "Cyrl"}  # Nearly every entity has a label in one of them.
_MAX_TARGET_NAMES = 30_000
_MAX_PIVOT_PAIRS = 15_000
_MIN_PIVOT_RATIO = 3  # Of the size of a pivot glossary to that of the target's own.
_MIN_PIVOT_PROBABILITY = 0.5
_PSEUDOCOUNT = 3


class _Example(NamedTuple):
    entity: Entity
    labels: dict[str, str]  # The source labels.
    target_name: TokenizedName


def train_model(data: TrainingData, max_script_count: int = 12) -> ModelParameters:
    """Train from English, the glossary languages and the `max_script_count` best scripts."""
    target = data.language
    examples = _create_examples(data.labeled_entities, target)
    weights = _compute_weights(examples[:_MAX_SIMILARITY_EXAMPLES], data.target_word_pairs)
    names_by_source = _select_source_names(
        examples, weights, {"en", *data.target_word_pairs}, target, max_script_count
    )
    parameters_by_source: dict[str, LanguagePairParameters] = {}
    generic_word_examples = []
    # English is last, because its glossary may need the model of a pivot.
    for source in sorted({*names_by_source, *data.target_word_pairs}, key=lambda s: (s == "en", s)):
        pairs = names_by_source.get(source, [])
        alignments = align_words([_get_name_pair(*pair, target) for pair in pairs])
        names = list(map(AlignedName, (name for name, _ in pairs), alignments, strict=True))
        word_pairs = [
            (word, convert_to_training_variant(target_word, target))
            for word, target_word in data.target_word_pairs.get(source, ())
        ]
        word_pairs += _pivot_glossary(source, data, parameters_by_source)
        parameters_by_source[source] = train_language_pair(names, word_pairs, source, target)
        if source == "en":
            generic_word_examples = [
                GenericWordExample(entity, labels, alignment)
                for (_, (entity, labels, _)), alignment in zip(pairs, alignments, strict=True)
                if not entity.is_human
            ]
    target_names = [example.target_name for example in examples]
    english_label_rate, copy_rates = _compute_copy_rates(data.labeled_entities, target)
    return ModelParameters(
        language=target,
        weights_by_source_language=weights,
        copy_rates=copy_rates,
        parameters_by_source=parameters_by_source,
        orthography=train_orthography(target_names, english_label_rate),
        generic_words=train_generic_words(generic_word_examples),
        target_names=sorted(name.text.lower() for name in target_names[:_MAX_TARGET_NAMES]),
        training_entity_ids=data.entity_ids,
    )


def _create_examples(entities: Sequence[Entity], target: str) -> list[_Example]:
    examples = []
    for entity in entities:
        label = convert_to_training_variant(entity.labels[target], target)
        # Bots add English labels, which would train a language such as Latvian not to respell.
        is_copy = LANGUAGES[target].respells_names and label == entity.labels.get("en")
        is_usable = is_in_primary_script(label, target) and not (is_copy and label.isascii())
        if is_usable and (name := tokenize_name(clean_label(label, entity))):
            examples.append(_Example(entity, get_source_labels(entity, target), name))
    min_affix_length = _DATA["unspaced_scripts"].get(LANGUAGES[target].primary_script)
    return _split_affixes(examples, min_affix_length) if min_affix_length else examples


def _split_affixes(examples: list[_Example], min_length: int) -> list[_Example]:
    pairs_by_index = {
        index: (english, target_name)
        for index, (entity, labels, target_name) in enumerate(examples)
        if not entity.is_human and (english := tokenize_name(labels.get("en", "")))
    }
    splitter = AffixSplitter(list(pairs_by_index.values()), min_length)
    for index, pair in pairs_by_index.items():
        examples[index] = examples[index]._replace(target_name=splitter.split_name(*pair))
    return examples


def _compute_weights(
    examples: Sequence[_Example], glossary_languages: Collection[str]
) -> dict[str, float]:
    """Return weights in descending order: 1 with a glossary, otherwise by phonetic similarity."""
    similarities = defaultdict(list)
    for _, labels, target_name in examples:
        target_key = get_phonetic_name_key(target_name.text)
        for code, label in labels.items():
            if code == "en" or label != labels.get("en"):
                # A high power, because only a nearly identical name is transliterated exactly.
                ratio = fuzz.ratio(get_phonetic_name_key(label), target_key) / 100
                similarities[code].append(ratio**6)
    means = {
        code: sum(values) / (len(values) + _PSEUDOCOUNT) for code, values in similarities.items()
    }
    # A rare language has only famous entities, so its mean is no reference for the others.
    min_count = _MIN_SOURCE_SHARE * len(examples)
    reference_means = (means[code] for code in means if len(similarities[code]) >= min_count)
    max_mean = max(reference_means, default=0) or 1
    weights = {
        code: round(min(1, max(MIN_SOURCE_WEIGHT, (mean / max_mean) ** 2)), 2)
        for code, mean in means.items()
    }
    weights["en"] = max(weights.get("en", 0), _MIN_ENGLISH_WEIGHT)
    weights |= dict.fromkeys(glossary_languages, 1.0)
    return dict(sorted(weights.items(), key=lambda item: (-item[1], item[0])))


def _select_source_names(
    examples: Sequence[_Example],
    weights: Mapping[str, float],
    source_languages: Collection[str],
    target: str,
    max_script_count: int,
) -> dict[str, list[tuple[SourceName, _Example]]]:
    """Take all names in `source_languages`, and for each script a sample that grows with weight."""
    pairs_by_source = defaultdict(list)
    costs_by_source = defaultdict[str, float](float)
    reads_han = LANGUAGES[target].primary_script in {"Hani", "Hang"}
    generator = random.Random(0)
    for example in examples:
        entity, labels, _ = example
        other_codes = sorted(labels.keys() - {*source_languages})
        generator.shuffle(other_codes)
        label_counts, used_labels = Counter[str](), set()
        for code in (*sorted(labels.keys() & {*source_languages}), *other_codes):
            label = labels[code]
            source = label not in used_labels and get_source(label, code, source_languages)
            if not source or (source == "Hani" and not reads_han):
                continue
            if code in source_languages or (
                label_counts[source] < _MAX_LABELS_PER_SCRIPT
                and costs_by_source[source] < _MAX_NAMES_PER_SCRIPT
            ):
                used_labels.add(label)
                if name := create_source_name(entity, label, code, source):
                    pairs_by_source[source].append((name, example))
                    label_counts[source] += 1
                    costs_by_source[source] += 1 / weights.get(code, MIN_SOURCE_WEIGHT)
    min_count = min(_MIN_SOURCE_SHARE * len(examples), _SUFFICIENT_NAME_COUNT)
    scripts = sorted(
        (
            s
            for s, pairs in pairs_by_source.items()
            if len(pairs) >= min_count and s not in source_languages
        ),
        key=lambda script: (script not in _PREFERRED_SCRIPTS, -len(pairs_by_source[script])),
    )
    selected = {*source_languages, *scripts[:max_script_count]}
    return {source: pairs for source, pairs in pairs_by_source.items() if source in selected}


def _get_name_pair(
    source_name: SourceName, example: _Example, target: str
) -> tuple[TokenizedName, TokenizedName]:
    name, target_name = source_name.name, example.target_name
    is_unspaced = LANGUAGES[target].primary_script in _DATA["unspaced_scripts"]
    may_merge = is_unspaced and not example.entity.is_human
    return merge_source_words(name, target_name) if may_merge else name, target_name


def _pivot_glossary(
    source: str, data: TrainingData, parameters_by_source: Mapping[str, LanguagePairParameters]
) -> list[WordPair]:
    """Derive word pairs from a glossary between `source` and a language in the target's script.

    For example, transliterating the Russian side of English-Russian gives English-Ukrainian.
    """
    min_size = _MIN_PIVOT_RATIO * len(data.target_word_pairs.get(source, ()))
    for (glossary_source, pivot), pairs in data.word_pairs_by_languages.items():
        parameters = parameters_by_source.get(LANGUAGES[pivot].primary_script)
        if glossary_source == source and parameters and len(pairs) > min_size:
            queries = [(word, (pivot_word, pivot)) for word, pivot_word in pairs[:_MAX_PIVOT_PAIRS]]
            decoder = GraphoneDecoder(parameters.transliterations)
            options = decoder.transliterate_words([query for _, query in queries])
            return [
                (word, target_word)
                for word, query in queries
                for target_word, probability in options[query].items()
                if probability > _MIN_PIVOT_PROBABILITY
            ]
    return []


def _compute_copy_rates(entities: Sequence[Entity], target: str) -> tuple[float, dict[str, float]]:
    """Return how often the English label is the target's, and `ModelParameters.copy_rates`."""
    matches_by_language = defaultdict(list)
    for entity in entities:
        english_label, target_label = entity.labels.get("en"), entity.labels[target]
        for code, label in entity.labels.items():
            if code == "en" or label != english_label:
                matches_by_language[code].append(label == target_label)
    rates = {
        code: round(sum(matches) / (len(matches) + _PSEUDOCOUNT), 2)
        for code, matches in sorted(matches_by_language.items())
        if code not in {"en", target}
    }
    english_rate = fmean(matches_by_language["en"] or [0])
    return english_rate, {code: rate for code, rate in rates.items() if rate}
