"""Punctuation, articles and separators that a sentence or a model leaves around a name."""

from functools import cache, lru_cache
from typing import NamedTuple

import regex

from kge.data import load_data
from kge.languages.naming import has_personal_name
from kge.languages.orthography import get_orthography
from kge.languages.text import compile_pattern, get_match_key
from kge.terms import Entity

# Latin, CJK, Devanagari and Urdu.
_PERIODS = (".", "。", "।", "۔")
# A final period that belongs to an abbreviation, an initial or an ordinal number.
_ABBREVIATION_PERIOD = regex.compile(
    r"(?:\.\s?\S*|\b\p{L}|\d|\b[IVX]+|-\p{L}{1,3}|\b[A-Z][b-df-hj-np-tv-xz]{1,3}"
    rf"|\b(?:{'|'.join(load_data('orthography')['abbreviations'])}))\.$"
)
# Opening marks, each with its closing marks. Languages pair the curved quotes in several ways.
_CLOSING_MARKS = {"(（": ")）", "[": "]", "«": "»", "「": "」", "《": "》", "¿": "?", "¡": "!"}
_DOUBLE_QUOTES = '"“”„'
# Hebrew abbreviations have a quote inside the word, and 12" is a length.
_LITERAL_QUOTE = regex.compile(r'(?<=\d|\p{Hebrew})"(?=\p{Hebrew})|(?<=^[^"]*\d)"')
_QUOTED = regex.compile(r"[\"“„«»「《]\s?([^\"“”„«»「」《》]+?)\s?[\"”“»«」》]")
_LEADING_SEPARATORS, _TRAILING_SEPARATORS = ",;:.•·–—-،、，", ",;:–—،؛、，："
_EXCLAMATION_MARKS = "¿¡?!؟？！"
_PUNCTUATION = regex.compile(r"\p{P}")


class _PeriodIndex(NamedTuple):
    period_surplus: int  # The number of names with a final period, minus the number without.
    endings: frozenset[str]  # All suffixes of the last word in the keys of those with a period.


def strip_final_period(name: str, entity: Entity) -> str:
    """Remove a period that a model added, but not that of "Apple Inc." or "Heinrich VIII."."""
    if not name.endswith(_PERIODS) or _ABBREVIATION_PERIOD.search(name):
        return name
    groups = list(map(_index_periods, (tuple(entity.labels.values()), *entity.aliases.values())))
    last_word = get_match_key(name.rpartition(" ")[2])
    is_part_of_name = sum(group.period_surplus for group in groups) > 0 or any(
        last_word in group.endings for group in groups
    )
    return name if is_part_of_name else name[:-1].rstrip()


def find_unpaired_marks(name: str, entity: Entity) -> str:
    """Return the brackets and quotes that lack a partner, unless most labels have such marks."""
    if not (marks := _find_unpaired_marks(name)):
        return ""
    label_count = sum(bool(_find_unpaired_marks(label)) for label in entity.labels.values())
    return "" if 2 * label_count >= len(entity.labels) > 0 else marks


def strip_stray_punctuation(name: str, entity: Entity) -> str:
    """Remove the punctuation at either end of `name` that the entity's labels do not explain."""
    if not (_PUNCTUATION.match(name) or _PUNCTUATION.match(name[-1:])):
        return name
    labels = entity.labels.values()
    if (match := _QUOTED.fullmatch(name)) and not _is_majority_quoted(entity):
        name = match[1]
    unpaired_marks = find_unpaired_marks(name, entity)
    leading = [mark for mark in _LEADING_SEPARATORS if not any(mark == text[0] for text in labels)]
    trailing = [
        mark for mark in _TRAILING_SEPARATORS if not any(mark == text[-1] for text in labels)
    ]
    stripped = name.lstrip(f"{unpaired_marks} {''.join(leading)}" if labels else unpaired_marks)
    stripped = stripped.rstrip(f"{unpaired_marks} {''.join(trailing)}")
    # A translated title may gain a question mark, but a name that is copied may not.
    bare_name = stripped.strip(_EXCLAMATION_MARKS)
    is_exclaimed = any(mark in label for label in labels for mark in _EXCLAMATION_MARKS)
    if not is_exclaimed and (entity.is_human or bare_name in labels):
        stripped = bare_name
    return stripped or name


def strip_article(name: str, entity: Entity, language: str) -> str:
    """Remove the article of "L'Allemagne", but keep it if any label has one, as "La Paz" does."""
    article = _compile_article(language)
    if not (article and entity.labels) or not (match := article.match(name)):
        return name
    is_part_of_name = any(
        pattern and pattern.match(label)
        for code, label in entity.labels.items()
        for pattern in (article, _compile_article(code) or _compile_article("en"))
    )
    return name if is_part_of_name else name[match.end() :]


def normalize_separators(name: str, entity: Entity, language: str) -> str:
    """Apply the language's separators between name parts: "ジョン スミス" to "ジョン・スミス"."""
    orthography = get_orthography(language)
    rules = orthography.separators
    if orthography.person_separators and has_personal_name(entity):
        rules += orthography.person_separators
    for pattern, replacement in rules:
        name = compile_pattern(pattern).sub(replacement, name)
    return name


@lru_cache(maxsize=1024)  # More than there are languages, so an entity's aliases are read once.
def _index_periods(names: tuple[str, ...]) -> _PeriodIndex:
    keys = [get_match_key(name) for name in names if name.endswith((".", "。"))]
    last_words = (key.rpartition(" ")[2] for key in keys)
    endings = frozenset(word[start:] for word in last_words for start in range(len(word) + 1))
    return _PeriodIndex(2 * len(keys) - len(names), endings)


def _find_unpaired_marks(text: str) -> str:
    if not _PUNCTUATION.search(text):
        return ""
    marks = ""
    for opening, closing in _CLOSING_MARKS.items():
        balance = sum(map(text.count, opening)) - sum(map(text.count, closing))
        if balance > 0:
            marks += opening
        elif balance < 0 and closing not in "?!":
            marks += closing
    quote_count = sum(map(_LITERAL_QUOTE.sub("", text).count, _DOUBLE_QUOTES))
    marks += _DOUBLE_QUOTES * (quote_count % 2)
    return "".join(mark for mark in marks if mark in text)


def _is_majority_quoted(entity: Entity) -> bool:
    """Return whether quotes are part of the name, as they are of the album "Heroes"."""
    labels = entity.labels.values()
    return 2 * sum(bool(_QUOTED.fullmatch(label)) for label in labels) > len(labels)


@cache
def _compile_article(language: str) -> regex.Pattern[str] | None:
    articles = get_orthography(language).articles
    return regex.compile("|".join(articles), regex.IGNORECASE) if articles else None
