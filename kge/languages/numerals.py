"""Comparison of the numbers in a name with those in the entity's labels."""

from collections import Counter
from functools import lru_cache
from itertools import chain, product

import regex

from kge.languages.text import extract_numbers, get_match_key
from kge.terms import Entity

# Up to 89. A single letter counts only after a capitalized word, and not if it may be an initial.
_ROMAN_NUMERAL = regex.compile(
    r"\b(?=[IVXL]{2})(?:XL|L?X{0,3})(?:IX|IV|V?I{0,3})(?<=[IVXL])\b"
    r"|(?<=\p{Lu}\p{Ll}+ )[IV](?=\.?$|,| \p{Ll})"
)
_DIGITS = regex.compile(r"\d+")
_ROMAN_DIGITS = {"I": 1, "V": 5, "X": 10, "L": 50}
_NUMBER_HINT = regex.compile(r"[\dIVXL](?!\p{Ll})|\d")
# The differences between the Gregorian year and the Buddhist, Persian and Minguo years.
_CALENDAR_OFFSETS = (543, -621, -622, -1911)


def find_changed_number(name: str, entity: Entity) -> tuple[int, int] | None:
    """Return a number that only `name` has and one that it lacks although most labels have it."""
    if not (numbers := _extract_name_numbers(name)):
        return None
    majority, known = _index_label_numbers(tuple(entity.labels.values()))
    missing = {number for number in majority if numbers.isdisjoint(_get_equivalents(number))}
    # One language may name an election by its year, and another by its ordinal.
    pairs = (
        (added, expected)
        for added, expected in product(numbers - known, missing)
        if _is_year(added) == _is_year(expected)
    )
    return min(pairs, default=None)


def find_added_number(name: str, entity: Entity) -> int | None:
    """Return the number that is all that `name` adds to a label, unless the entity mentions it."""
    if not _DIGITS.search(name):
        return None
    numbers = extract_numbers(name)
    labels = entity.labels.values()
    if get_match_key(_DIGITS.sub("", name)) not in map(get_match_key, labels):
        return None
    texts = chain(labels, entity.sitelinks.values(), *entity.aliases.values())
    return min(numbers.difference(*map(_extract_name_numbers, texts)), default=None)


@lru_cache(maxsize=1024)
def _index_label_numbers(labels: tuple[str, ...]) -> tuple[frozenset[int], frozenset[int]]:
    """Return the numbers that most `labels` have, and all forms of those that any has."""
    label_counts = Counter(number for label in labels for number in _extract_name_numbers(label))
    return (
        frozenset(number for number, count in label_counts.items() if 2 * count > len(labels)),
        frozenset(chain.from_iterable(map(_get_equivalents, label_counts))),
    )


def _is_year(number: int) -> bool:
    return 1000 <= number < 3000


def _extract_name_numbers(name: str) -> set[int]:
    if not _NUMBER_HINT.search(name):
        return set()
    return extract_numbers(name) | set(map(_parse_roman_numeral, _ROMAN_NUMERAL.findall(name)))


def _parse_roman_numeral(numeral: str) -> int:
    values = [_ROMAN_DIGITS[digit] for digit in numeral]
    next_values = [*values[1:], 0]
    return sum(
        -value if value < next_value else value
        for value, next_value in zip(values, next_values, strict=True)
    )


def _get_equivalents(number: int) -> set[int]:
    """Return the forms of `number`: a year may lose or gain its century, or change its calendar."""
    if _is_year(number):
        return {number, number % 100, *(number + offset for offset in _CALENDAR_OFFSETS)}
    return {number, number + 1900, number + 2000} if number < 100 else {number}
