"""Alignment of the words of existing descriptions with the values of their items' statements."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kge.descriptions.roles import CLASS, COUNTRY, OCCUPATION, ORIGIN, YEAR, get_values_by_role
from kge.descriptions.shipped import get_value_label
from kge.descriptions.tokens import (
    Token,
    get_token_keys,
    is_derivation,
    is_inflection,
    iter_phrase_starts,
    tokenize_text,
    unify_script,
)
from kge.terms import Entity

COUNTRY_ROLES = (COUNTRY, ORIGIN)
# A word denotes a value if it occurs this often, mostly with the value, and more than by chance.
_MIN_COOCCURRENCES = 3
_MIN_PRECISION = 0.5
_MIN_RECALL = 0.02
_MIN_LIFT = 2
# The precision at which the word for one occupation also denotes another: "author" for a writer.
_MIN_SYNONYM_PRECISION = 0.7
_MIN_WORD_LENGTH = 3
# A function word is short, and occurs without a value in this share of the descriptions.
_MAX_FUNCTION_WORD_LENGTH = 3
_MIN_FUNCTION_WORD_SHARE = 0.004
_MAX_HEAD_TOKENS = 3


class Span(NamedTuple):
    start: int  # Token indexes.
    end: int
    role: str
    value: str  # An item ID or a year. Empty for a head that matches no label.
    is_label: bool = True  # Whether the words resemble the label, or only occur with the value.


@dataclass
class Example:
    """A description, and the spans of its words that were aligned so far."""

    entity: Entity
    text: str
    tokens: list[Token]
    values_by_role: dict[str, tuple[str, ...]]
    spans: list[Span] = field(default_factory=list)

    def get_span_text(self, span: Span) -> str:
        return self.text[self.tokens[span.start].start : self.tokens[span.end - 1].end]

    def get_span_key(self, span: Span) -> str:
        return " ".join(token.key for token in self.tokens[span.start : span.end])

    def get_free_indexes(self) -> list[int]:
        aligned = {index for span in self.spans for index in range(span.start, span.end)}
        return [index for index in range(len(self.tokens)) if index not in aligned]


class Alignment(NamedTuple):
    examples: list[Example]  # With their spans in order.
    function_words: frozenset[str]
    associated_words_by_id: dict[str, set[str]]


def align_descriptions(entities: Sequence[Entity], language: str) -> Alignment:
    """Align by resemblance to labels, and then by co-occurrence, which finds "Dutch"."""
    examples = []
    for entity in entities:
        text = unify_script(entity.descriptions[language], language)
        example = Example(entity, text, tokenize_text(text), get_values_by_role(entity))
        _align_labels(example, language)
        examples.append(example)
    words_by_id = _find_associated_words(examples)
    for example in examples:
        _align_associated_words(example, words_by_id)
    function_words = _find_function_words(examples)
    for example in examples:
        if not example.entity.is_human and all(span.role != CLASS for span in example.spans):
            example.spans += _find_unlabeled_head(example, function_words)
        example.spans.sort()
    return Alignment(examples, function_words, words_by_id)


def _align_labels(example: Example, language: str) -> None:
    keys = [token.key for token in example.tokens]
    matches = [
        (-1, 0, Span(index, index + 1, YEAR, key))
        for index, key in enumerate(keys)
        if key in map(str, example.entity.published)
    ]
    for role, item_ids in example.values_by_role.items():
        is_similar = is_derivation if role in COUNTRY_ROLES else is_inflection
        for item_id in item_ids:
            if label := get_value_label(example.entity, item_id, language):
                label_keys = get_token_keys(label, language)
                for start in iter_phrase_starts(keys, label_keys, is_similar):
                    end = start + len(label_keys)
                    is_inexact = tuple(keys[start:end]) != label_keys
                    matches.append((start - end, is_inexact, Span(start, end, role, item_id)))
    for *_, span in sorted(matches):  # The longest and most exact match takes its words first.
        if all(
            (span.end <= other.start or other.end <= span.start) and span.value != other.value
            for other in example.spans
        ):
            example.spans.append(span)


def _find_associated_words(examples: Sequence[Example]) -> dict[str, set[str]]:
    """Return the words that denote each country or occupation. All values compete for a word."""
    word_counts, value_counts = Counter[str](), Counter[str]()
    value_counts_by_word: defaultdict[str, Counter[str]] = defaultdict(Counter)
    roles_by_id: defaultdict[str, set[str]] = defaultdict(set)
    for example in examples:
        item_ids = {id_ for ids in example.values_by_role.values() for id_ in ids}
        value_counts.update(item_ids)
        for role, ids in example.values_by_role.items():
            for item_id in ids:
                roles_by_id[item_id].add(role)
        for word in {token.key for token in example.tokens if len(token.key) >= _MIN_WORD_LENGTH}:
            word_counts[word] += 1
            value_counts_by_word[word].update(item_ids)
    words_by_id = defaultdict(set)
    for word, word_count in word_counts.items():
        if word_count < _MIN_COOCCURRENCES or word.isdecimal():
            continue
        counts = value_counts_by_word[word]
        # By descending Dice coefficient.
        ranked_ids = sorted(
            counts, key=lambda id_: (-counts[id_] / (word_count + value_counts[id_]), id_)
        )
        for rank, item_id in enumerate(ranked_ids[:2]):
            precision = counts[item_id] / word_count
            is_synonym = all(OCCUPATION in roles_by_id[id_] for id_ in ranked_ids[:2])
            if (
                (rank == 0 or (is_synonym and precision >= _MIN_SYNONYM_PRECISION))
                and not roles_by_id[item_id].isdisjoint((OCCUPATION, *COUNTRY_ROLES))
                and counts[item_id] >= max(_MIN_COOCCURRENCES, _MIN_RECALL * value_counts[item_id])
                and precision >= _MIN_PRECISION
                and precision >= min(0.9, _MIN_LIFT * value_counts[item_id] / len(examples))
            ):
                words_by_id[item_id].add(word)
    return dict(words_by_id)


def _align_associated_words(example: Example, words_by_id: dict[str, set[str]]) -> None:
    for role in (*COUNTRY_ROLES, OCCUPATION):
        for item_id in example.values_by_role.get(role, ()):
            words = words_by_id.get(item_id)
            if not words or any(span.value == item_id for span in example.spans):
                continue
            indexes = [
                index
                for index in example.get_free_indexes()
                if (key := example.tokens[index].key) in words
                or (role != OCCUPATION and any(is_inflection(key, word) for word in words))
            ]
            if indexes:
                end = next(index + 1 for index in indexes if index + 1 not in indexes)
                example.spans.append(Span(indexes[0], end, role, item_id, is_label=False))


def _find_function_words(examples: Sequence[Example]) -> frozenset[str]:
    counts = Counter(
        key
        for example in examples
        for key in {
            token.key
            for token in map(example.tokens.__getitem__, example.get_free_indexes())
            if not example.text[token.start].isupper()
        }
        if len(key) <= _MAX_FUNCTION_WORD_LENGTH and not key.isdecimal()
    )
    min_count = max(_MIN_COOCCURRENCES, _MIN_FUNCTION_WORD_SHARE * len(examples))
    return frozenset(key for key, count in counts.items() if count >= min_count)


def _find_unlabeled_head(example: Example, function_words: Collection[str]) -> list[Span]:
    """Return the first run of unaligned content words, unless a function word precedes it."""
    indexes: list[int] = []
    for index in example.get_free_indexes():
        token = example.tokens[index]
        is_adjacent = not indexes or (
            index == indexes[-1] + 1
            and not example.text[example.tokens[index - 1].end : token.start].strip()
        )
        if token.key in function_words or token.key.isdecimal() or not is_adjacent:
            break
        indexes.append(index)
    if not 0 < len(indexes) <= _MAX_HEAD_TOKENS:
        return []
    return [Span(indexes[0], indexes[-1] + 1, CLASS, "", is_label=False)]
