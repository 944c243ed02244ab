"""Selecting the labels that a model reads, and predicting their words."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from kge.terms import Entity
from kge.transliteration.language_pair import WordPrediction, WordQuery
from kge.transliteration.model_files import TransliterationModel
from kge.transliteration.name_kinds import get_native_language, is_international
from kge.transliteration.patterns import NamePatterns
from kge.transliteration.source_names import (
    MIN_SOURCE_WEIGHT,
    SourceName,
    create_source_name,
    get_source,
    get_source_labels,
    is_romanized,
    keeps_latin_names,
)

MAX_SOURCE_LABELS = 5
_MIN_NATIVE_WEIGHT = 0.6
_MAX_WEAK_WEIGHT = 0.2


class SourceLabel(NamedTuple):
    """A label with a prediction for each of its words."""

    source_name: SourceName
    weight: float
    word_predictions: list[WordPrediction]
    patterns: NamePatterns


class AnalyzedEntity(NamedTuple):
    entity: Entity
    labels: dict[str, str]  # All source labels by language, the most useful first.
    source_labels: list[SourceLabel]  # Those that the model reads.
    is_international: bool  # See `name_kinds.is_international`.


def analyze_entities(
    model: TransliterationModel, entities: Sequence[Entity]
) -> list[AnalyzedEntity]:
    """Predict the words of all `entities` together, which is much faster than one at a time."""
    selections = [_select_names(model, entity) for entity in entities]
    queries_by_entity = [
        _create_queries(model, entity, weights_by_name)
        for entity, (_, weights_by_name) in zip(entities, selections, strict=True)
    ]
    queries_by_source: defaultdict[str, set[WordQuery]] = defaultdict(set)
    for queries_by_name in queries_by_entity:
        for name, queries in queries_by_name.items():
            queries_by_source[name.source].update(queries)
    predictions_by_source = {
        source: model.get_language_pair_model(source).predict_words(queries)
        for source, queries in queries_by_source.items()
    }

    def predict_word(source: str, query: WordQuery) -> WordPrediction:
        if query.word.isdecimal():
            options = model.orthography.render_number(query.word)
            return WordPrediction(options, options.keys())
        return predictions_by_source[source][query]

    analyses = []
    for entity, (labels, weights_by_name), queries_by_name in zip(
        entities, selections, queries_by_entity, strict=True
    ):
        source_labels = [
            SourceLabel(
                name,
                weight,
                [predict_word(name.source, query) for query in queries_by_name[name]],
                model.get_language_pair_model(name.source).patterns,
            )
            for name, weight in weights_by_name.items()
        ]
        analyses.append(AnalyzedEntity(entity, labels, source_labels, is_international(labels)))
    return analyses


def _create_queries(
    model: TransliterationModel, entity: Entity, weights_by_name: dict[SourceName, float]
) -> dict[SourceName, list[WordQuery]]:
    """A language that keeps Latin names respells only people from labels of a low weight."""
    decodes_all = entity.is_human or not keeps_latin_names(model.language)
    queries_by_name = {}
    for index, (name, weight) in enumerate(weights_by_name.items()):
        is_decodable = decodes_all or index == 0 or weight > _MAX_WEAK_WEIGHT
        queries_by_name[name] = [
            WordQuery(word, name.origin, name.is_personal_name, is_decodable)
            for word in name.name.words
        ]
    return queries_by_name


def _select_names(
    model: TransliterationModel, entity: Entity
) -> tuple[dict[str, str], dict[SourceName, float]]:
    """Return the sorted source labels, and the weights of the first that `model` can read."""
    labels, native_language = get_source_labels(entity, model.language), get_native_language(entity)
    weights = {
        code: max(
            model.weights_by_source_language.get(code, MIN_SOURCE_WEIGHT),
            _MIN_NATIVE_WEIGHT if code == native_language else 0,
        )
        for code in labels
    }
    codes = sorted(labels, key=lambda code: (code != "en", -weights[code], code))
    weights_by_name: dict[SourceName, float] = {}
    used_labels = set()
    for code in codes:
        label = labels[code]
        source = label.lower() not in used_labels and get_source(label, code, model.sources)
        if source and source in model.sources:
            used_labels.add(label.lower())
            if name := create_source_name(entity, label, code, source):
                weights_by_name[_infer_origin(name, labels, model)] = weights[code]
            if len(weights_by_name) == MAX_SOURCE_LABELS:
                break
    return {code: labels[code] for code in codes}, weights_by_name


def _infer_origin(
    name: SourceName, labels: dict[str, str], model: TransliterationModel
) -> SourceName:
    """Recognize a romanized name of no known country by its given name, as Yevgeny is Russian."""
    if name.origin or not (name.is_personal_name and keeps_latin_names(model.language)):
        return name
    origins = model.get_language_pair_model(name.source).find_origins(name.name.words[0])
    romanized = (origin for origin in origins if origin in labels and is_romanized(origin))
    return name._replace(origin=next(romanized, ""))
