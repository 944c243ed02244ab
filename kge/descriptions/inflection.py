"""Inflection by analogy: a word changes as the known words with the same ending do."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator

from rapidfuzz.distance import Prefix

# The number of characters to remove and the suffix to append, by a word's position and ending.
# None marks an ending whose words change in different ways.
InflectionRules = dict[str, tuple[int, str] | None]

_MAX_ENDING_LENGTH = 7
_MIN_AGREEMENT = 0.85
_MIN_EXAMPLES = 3
# An ending of under two characters says little about a word, so it needs more examples.
_MIN_EXAMPLES_FOR_SHORT_ENDING = 10


def learn_rules(pairs: Iterable[tuple[str, str]]) -> InflectionRules:
    """Return the rules that turn the first text of each of `pairs` into the second."""
    counts_by_key: defaultdict[str, Counter[tuple[int, str]]] = defaultdict(Counter)
    for lemma, form in pairs:
        lemma_words, form_words = lemma.split(), form.split()
        if len(lemma_words) == len(form_words):
            for index, (word, inflected) in enumerate(zip(lemma_words, form_words, strict=True)):
                stem_length = Prefix.similarity(word, inflected)
                for key in _iter_rule_keys(lemma_words, index):
                    counts_by_key[key][len(word) - stem_length, inflected[stem_length:]] += 1
    rules: InflectionRules = {}
    for key, counts in sorted(counts_by_key.items(), key=lambda item: len(item[0])):
        ending_length = len(key) - 1
        [(change, count)], total = counts.most_common(1), counts.total()
        if total >= (_MIN_EXAMPLES if ending_length > 1 else _MIN_EXAMPLES_FOR_SHORT_ENDING):
            is_regular = count >= _MIN_AGREEMENT * total and change[0] <= ending_length
            rule = change if is_regular else None
            shorter_keys = (key[0] + key[start:] for start in range(2, len(key) + 1))
            if rule != _find_rule(rules, shorter_keys):
                rules[key] = rule
    return rules


def inflect_text(lemma: str, rules: InflectionRules) -> str | None:
    """Return `lemma` with each word inflected, or None if a word has no reliable rule."""
    words, inflected_words = lemma.split(), []
    for index, word in enumerate(words):
        if not (rule := _find_rule(rules, _iter_rule_keys(words, index))):
            return None
        removed_count, suffix = rule
        inflected_words.append(word[: len(word) - removed_count] + suffix)
    return " ".join(inflected_words)


def get_label_shape(label: str, generic_words: Collection[str]) -> str:
    """Return the generic word of `label`, such as "Kanton", or else "1" or "2+" for its length.

    Places of one shape take the same preposition and article.
    """
    words = label.split()
    if len(words) == 1:
        return "1"
    return next((word for word in words if word in generic_words), "2+")


def _iter_rule_keys(words: list[str], index: int) -> Iterator[str]:
    """Yield the word's position (only, first, last or middle) with each ending, longest first."""
    is_last = index == len(words) - 1
    position = ("o" if is_last else "f") if index == 0 else ("l" if is_last else "m")
    word = words[index].lower()
    for start in range(max(0, len(word) - _MAX_ENDING_LENGTH), len(word) + 1):
        yield position + word[start:]


def _find_rule(rules: InflectionRules, keys: Iterable[str]) -> tuple[int, str] | None:
    return next((rules[key] for key in keys if key in rules), None)
