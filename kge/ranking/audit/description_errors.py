"""Findings for existing descriptions."""

from collections.abc import Iterator, Sequence
from statistics import median

import regex

from kge.data import load_data
from kge.languages.characters import find_text_violation
from kge.languages.codes import LANGUAGES
from kge.languages.scripts import is_in_script
from kge.languages.text import get_text_width
from kge.languages.variants import convert_to_variant, is_wrong_variant
from kge.ranking.audit.findings import Finding
from kge.ranking.descriptions import extract_term_numbers
from kge.terms import Entity

_YEAR_RANGE = regex.compile(r"(?<!\d)(\d{4})\s?[-–—~]\s?(\d{4})?(?=\s?[)）]|$)")
_BIRTH_YEAR = regex.compile(
    rf"(?:\b(?:{'|'.join(load_data('description_style')['birth_year_prefixes'])})|\*)"
    r"\s?(\d{4})(?!\d)"
)
# A year that is not part of a range or a decade.
_SINGLE_YEAR = regex.compile(r"(?<![\d–-])(?:1[89]|20)\d\d(?![\ds–-])")


def find_description_errors(
    description: str, entity: Entity, language: str, replacements: Sequence[str]
) -> Iterator[Finding]:
    """Yield a finding for each error in `description`.

    Args:
        description: The existing description.
        entity: The entity without its terms in `language`.
        language: The code of the description's language.
        replacements: The valid descriptions that sources gave, the best first.
    """
    language_name = LANGUAGES[language].name
    if violation := find_text_violation(description):
        yield Finding(
            violation.code, f"{violation.code}: {violation.message}", violation.replacement
        )
    elif not is_in_script(description, language):
        reason = f"wrong script for {language_name}"
        yield Finding("description in the wrong script", reason, next(iter(replacements), None))
    elif is_wrong_variant(description, language):
        reason = f"wrong variant for {language_name}"
        yield Finding("wrong variant", reason, convert_to_variant(description, language))
    yield from _find_life_year_errors(description, entity)
    yield from _find_publication_year_errors(description, entity)
    yield from _find_specificity_errors(description, entity, replacements)


def _find_life_year_errors(description: str, entity: Entity) -> Iterator[Finding]:
    born, died = entity.born, entity.died
    match = _YEAR_RANGE.search(description) or _BIRTH_YEAR.search(description)
    if not match or not born or born < 1000:
        return
    is_range, start_year = match.re is _YEAR_RANGE, int(match[1])
    end_year = int(match[2]) if is_range and match[2] else None
    # A range that starts long after the birth is a reign or a term of office.
    if is_range and start_year - born > 5:
        return
    if start_year != born or (is_range and died and end_year != died):
        corrected = (
            f"{born}–{died or end_year or ''}"
            if is_range
            else match[0].replace(match[1], str(born))
        )
        reason = f"stale: the statements say born {born}" + (f", died {died}" if died else "")
        yield Finding("stale life years", reason, description.replace(match[0], corrected))


def _find_publication_year_errors(description: str, entity: Entity) -> Iterator[Finding]:
    """Yield a finding if the only year is near the first publication year and is unsupported."""
    years = _SINGLE_YEAR.findall(description)
    if len(years) == 1 and entity.published:
        year, first_year = int(years[0]), entity.published[0]
        if (
            year not in entity.published
            and abs(year - first_year) <= 10
            and year not in extract_term_numbers(entity)
        ):
            yield Finding(
                "stale publication year",
                f"stale: the statements say published {first_year}",
                description.replace(years[0], str(first_year)),
            )


def _find_specificity_errors(
    description: str, entity: Entity, replacements: Sequence[str]
) -> Iterator[Finding]:
    """Yield a finding for one or two words with at most a quarter of the median width.

    A short description is better than none, so it is reported only with a longer replacement.
    """
    width = get_text_width(description)
    other_widths = [get_text_width(text) for text in set(entity.descriptions.values())]
    if len(other_widths) < 3 or len(description.split()) > 2 or 4 * width > median(other_widths):
        return
    if replacement := next(
        (text for text in replacements if get_text_width(text) > 2 * width), None
    ):
        yield Finding("far less specific", "far less specific than in other languages", replacement)
