"""Learning of what words mean: which values they mention, and which word names a class."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from kge.descriptions.learning.alignment import COUNTRY_ROLES, Alignment, Example
from kge.descriptions.model import ClassHead
from kge.descriptions.roles import CLASS, COUNTRY, IGNORED_CLASS_IDS, LOCATION, OCCUPATION
from kge.descriptions.tokens import get_token_keys

_MIN_COUNT = 3
# Shares of a class's descriptions. A head that is not in the label must describe most instances.
_MIN_HEAD_SHARE = 0.3
_MIN_UNLABELED_HEAD_SHARE = 0.5
# Shares of the descriptions that contain a phrase, in which it is aligned with a given value.
_MIN_MENTION_PRECISION = 0.15
_MAX_AMBIGUOUS_LABEL_PRECISION = 0.03
_MIN_RELATED_COUNTRY_SHARE = 0.15
_SALIENCE_PRIOR, _SALIENCE_PRIOR_COUNT = 0.4, 3
_MAX_PHRASE_TOKENS = 4


def learn_class_heads(
    examples: Sequence[Example], labels_by_id: Mapping[str, str]
) -> dict[str, ClassHead]:
    # "Capital" before a country would claim that a provincial capital is the national one.
    ignored_texts = {labels_by_id.get(class_id, "").lower() for class_id in IGNORED_CLASS_IDS}
    heads = {}
    for class_id, (total, counts) in _count_heads(examples).items():
        label = labels_by_id.get(class_id, "").lower()
        for text, count in counts.most_common(1):
            is_in_label = text.lower() in label
            min_share = _MIN_HEAD_SHARE if is_in_label else _MIN_UNLABELED_HEAD_SHARE
            if count >= max(_MIN_COUNT, min_share * total) and text.lower() not in ignored_texts:
                heads[class_id] = ClassHead(text, is_in_label)
    return heads


def learn_mentions(
    alignment: Alignment, labels_by_id: Mapping[str, str], language: str
) -> tuple[dict[str, tuple[str, ...]], tuple[str, ...]]:
    """Return the phrases that mention each value, and the labels that are mostly other words."""
    examples = alignment.examples
    phrase_counts = Counter(
        phrase for example in examples for phrase in set(_iter_phrases(example))
    )
    span_counts = Counter(
        (span.value, example.get_span_key(span))
        for example in examples
        for span in example.spans
        if span.role in {OCCUPATION, LOCATION, *COUNTRY_ROLES}
    )
    phrases_by_id = defaultdict(
        set, {id_: {*words} for id_, words in alignment.associated_words_by_id.items()}
    )
    aligned_counts = Counter[str]()
    for (item_id, phrase), count in span_counts.items():
        aligned_counts[phrase] += count
        # A single inexact match may be a coincidence.
        is_label = phrase == " ".join(get_token_keys(labels_by_id.get(item_id, ""), language))
        if count >= max(1 if is_label else 2, _MIN_MENTION_PRECISION * phrase_counts[phrase]):
            phrases_by_id[item_id].add(phrase)
    class_phrases = set()
    for class_id, (total, counts) in _count_heads(examples).items():
        for text, count in counts.items():
            if count >= max(_MIN_COUNT, _MIN_HEAD_SHARE * total):
                phrases_by_id[class_id].add(phrase := " ".join(get_token_keys(text, language)))
                class_phrases.add(phrase)
    place_ids = {
        item_id
        for example in examples
        for role in (LOCATION, *COUNTRY_ROLES)
        for item_id in example.values_by_role.get(role, ())
    }
    ambiguous_labels = {
        phrase
        for item_id in place_ids & labels_by_id.keys()
        if phrase_counts[phrase := " ".join(get_token_keys(labels_by_id[item_id], language))] >= 30
        and aligned_counts[phrase] < _MAX_AMBIGUOUS_LABEL_PRECISION * phrase_counts[phrase]
    }
    mentions_by_id = {
        item_id: tuple(sorted(phrases - alignment.function_words))
        for item_id, phrases in phrases_by_id.items()
    }
    return mentions_by_id, tuple(sorted(ambiguous_labels - class_phrases))


def learn_related_countries(alignment: Alignment) -> dict[str, tuple[str, ...]]:
    """Return the other countries whose words describe the citizens of each country."""
    people = [example for example in alignment.examples if example.entity.is_human]
    country_ids = {id_ for example in people for id_ in example.values_by_role.get(COUNTRY, ())}
    country_ids_by_word = {
        word: item_id
        for item_id, words in alignment.associated_words_by_id.items()
        for word in words
        if item_id in country_ids
    }
    totals = Counter[str]()
    counts_by_id: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for example in people:
        if all(span.role != COUNTRY for span in example.spans):
            words = {example.tokens[index].key for index in example.get_free_indexes()}
            for country_id in example.values_by_role.get(COUNTRY, ()):
                counts_by_id[country_id].update(
                    {country_ids_by_word[word] for word in words if word in country_ids_by_word}
                )
        totals.update(example.values_by_role.get(COUNTRY, ()))
    related_ids_by_id = {
        country_id: tuple(
            sorted(
                related_id
                for related_id, count in counts.items()
                if count >= max(_MIN_COUNT, _MIN_RELATED_COUNTRY_SHARE * totals[country_id])
            )
        )
        for country_id, counts in counts_by_id.items()
    }
    return {item_id: ids for item_id, ids in related_ids_by_id.items() if ids}


def learn_salience(
    examples: Sequence[Example], mentions_by_id: Mapping[str, Sequence[str]]
) -> dict[str, float]:
    """Return the smoothed share of descriptions that mention each occupation or class."""
    totals, counts = Counter[str](), Counter[str]()
    for example in examples:
        phrases = set(_iter_phrases(example))
        aligned_ids = {span.value for span in example.spans}
        for item_id in example.values_by_role.get(
            OCCUPATION if example.entity.is_human else CLASS, ()
        ):
            totals[item_id] += 1
            counts[item_id] += item_id in aligned_ids or not phrases.isdisjoint(
                mentions_by_id.get(item_id, ())
            )
    prior_count = _SALIENCE_PRIOR * _SALIENCE_PRIOR_COUNT
    return {
        item_id: round((counts[item_id] + prior_count) / (total + _SALIENCE_PRIOR_COUNT), 2)
        for item_id, total in totals.items()
        if total >= _MIN_COUNT
    }


def _count_heads(examples: Sequence[Example]) -> dict[str, tuple[int, Counter[str]]]:
    """Return each class's number of descriptions, and the counts of their first heads."""
    totals = Counter[str]()
    counts_by_id: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for example in examples:
        heads = [example.get_span_text(span) for span in example.spans if span.role == CLASS]
        for class_id in example.values_by_role.get(CLASS, ()):
            totals[class_id] += 1
            counts_by_id[class_id].update(heads[:1])
    return {class_id: (total, counts_by_id[class_id]) for class_id, total in totals.items()}


def _iter_phrases(example: Example) -> Iterator[str]:
    keys = [token.key for token in example.tokens]
    for start in range(len(keys)):
        for end in range(start + 1, min(len(keys), start + _MAX_PHRASE_TOKENS) + 1):
            yield " ".join(keys[start:end])
