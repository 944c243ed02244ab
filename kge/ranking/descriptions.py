"""Description candidates: normalization, validation, and agreement by similarity."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

import regex

from kge.data import load_data
from kge.descriptions.checks import FactChecker
from kge.descriptions.gender import get_gender, has_valid_gender
from kge.languages.casing import convert_to_lowercase
from kge.languages.characters import find_text_violation
from kge.languages.codes import get_base_code
from kge.languages.punctuation import find_unpaired_marks
from kge.languages.scripts import find_foreign_letters, is_in_script, normalize_letters
from kge.languages.text import extract_numbers, get_match_key, get_text_width, normalize_text
from kge.languages.variants import convert_to_variant, get_variant_match_key
from kge.ranking.candidates import Candidate, NormalizedVote
from kge.ranking.provenance import is_from_llm
from kge.terms import MAX_TERM_LENGTH, Entity, Family, SourceResult

_STYLE = load_data("description_style")
_LEADING_ARTICLE_BY_LANGUAGE = {
    code: regex.compile(f"^{pattern}") for code, pattern in _STYLE["leading_articles"].items()
}
# Does not match after a single letter or an abbreviation.
_FINAL_PUNCTUATION = regex.compile(
    rf"(?<!\b\p{{L}}|\b(?:{'|'.join(_STYLE['abbreviations'])}))[.!;,]+$|[。।]+$"
)
# Does not match the start of a name, such as "Lake Geneva".
_ENGLISH_COMMON_WORD = regex.compile(
    rf"(?:{'|'.join(_STYLE['english']['common_words'])})\b(?! \p{{Lu}})"
)
# Does not match a noun, as in "current in the Atlantic".
_ENGLISH_DISCOURAGED_WORD = regex.compile(
    rf"\b(?:{'|'.join(_STYLE['english']['discouraged_words'])})\b(?! (?:in|of|that)\b)"
)
# About twelve words. A longer description is a summary, and identifies the entity no better.
_IDEAL_WIDTH = 80
# The probability that a valid description is correct, given one vote of a family. These are
# estimates: only the `statements` source has data to fit on, and its strength is a probability.
_PROBABILITY_BY_FAMILY: dict[Family, float] = {
    "graph": 0.8,
    "learned": 0.8,
    "mt": 0.55,
    "llm": 0.7,
    "search": 0.4,
}
# The weight of each further vote of a family, whose errors are correlated with the first one's.
_REPEATED_VOTE_WEIGHT = 0.4


class DescriptionConfidence(NamedTuple):
    probability: float
    is_calibrated: bool


def normalize_description(text: str, entity: Entity, language: str) -> str:
    """Remove a leading article, final punctuation and an unnecessary initial capital."""
    base_code = get_base_code(language)
    text = _FINAL_PUNCTUATION.sub(
        "", convert_to_variant(normalize_letters(text, language), language)
    ).rstrip()
    if article := _LEADING_ARTICLE_BY_LANGUAGE.get(base_code):
        text = article.sub("", text)
    if _starts_with_common_word(text, entity, base_code):
        return convert_to_lowercase(text[0], language) + text[1:]
    return text


def _starts_with_common_word(text: str, entity: Entity, base_code: str) -> bool:
    """Return whether the first word of `text` should be lowercase."""
    if base_code == "en":
        return bool(_ENGLISH_COMMON_WORD.match(text))
    first_word = text.partition(" ")[0]
    if base_code not in _STYLE["lowercase_languages"] or not first_word[1:].islower():
        return False
    # A short word before a capital may be the article of a name: "El Salvador".
    if base_code in _LEADING_ARTICLE_BY_LANGUAGE and regex.match(r"\w{1,3} \p{Lu}", text):
        return False
    # The word is a proper noun if it is capitalized anywhere in a label or the English
    # description, or after the first word of another description.
    terms = (*entity.labels.values(), entity.descriptions.get("en", ""))
    contexts = (*(f" {term}" for term in terms), *entity.descriptions.values())
    return not any(f" {first_word.rstrip(',')}" in context for context in contexts)


def build_description_candidates(
    results: Sequence[SourceResult], entity: Entity, language: str
) -> list[Candidate]:
    """Return a candidate per wording, with its exact votes followed by those of similar ones."""
    votes_by_key = defaultdict(list)
    for result in results:
        for vote in result.votes:
            if vote.field == "description":
                value = normalize_description(normalize_text(vote.value), entity, language)
                votes_by_key[get_variant_match_key(value, language)].append(
                    NormalizedVote(result, vote, value)
                )
    similar_key_pairs = {
        frozenset(
            (
                get_variant_match_key(score.value, language),
                get_variant_match_key(score.similar_to, language),
            )
        )
        for result in results
        for score in result.scores
        if score.similar_to
    }
    candidates, checker = [], FactChecker(entity, language)
    for key, exact_votes in votes_by_key.items():
        spellings = sorted((vote.value for vote in exact_votes), reverse=True)
        value = max(spellings, key=spellings.count)
        similar_votes = [
            vote
            for other_key, other_votes in votes_by_key.items()
            if other_key != key and {key, other_key} in similar_key_pairs
            for vote in other_votes
        ]
        violations = tuple(_find_violations(value, exact_votes, entity, language, checker))
        candidates.append(Candidate(key, value, (*exact_votes, *similar_votes), violations))
    return candidates


def estimate_description_confidence(candidate: Candidate) -> DescriptionConfidence:
    """Return the probability that at least one vote for `candidate` is correct."""
    probabilities_by_family = defaultdict(list)
    for vote in candidate.votes:
        family = vote.result.family
        scale = 1 if vote.result.kind == "statements" else _PROBABILITY_BY_FAMILY[family]
        probabilities_by_family[family].append(scale * vote.raw.strength)
    error_probability = prod(
        1 - probability * (_REPEATED_VOTE_WEIGHT if index else 1)
        for probabilities in probabilities_by_family.values()
        for index, probability in enumerate(sorted(probabilities, reverse=True))
    )
    is_calibrated = all(vote.result.kind == "statements" for vote in candidate.votes)
    return DescriptionConfidence(1 - error_probability, is_calibrated)


def sort_descriptions(descriptions: Sequence[Candidate]) -> list[Candidate]:
    """Sort best first: valid, then by confidence, then by informativeness."""
    return sorted(
        sort_by_informativeness(descriptions),
        key=lambda candidate: (
            bool(candidate.violations),
            -round(estimate_description_confidence(candidate).probability, 3),
        ),
    )


def sort_by_informativeness(descriptions: Sequence[Candidate]) -> list[Candidate]:
    """Sort best first: valid, then with over half the maximum agreement, then by ideal width."""
    max_agreement = max(
        (candidate.agreement for candidate in descriptions if not candidate.violations), default=0
    )
    return sorted(
        descriptions,
        key=lambda candidate: (
            not candidate.violations,
            2 * candidate.agreement > max_agreement,
            -abs(get_text_width(candidate.value) - _IDEAL_WIDTH),
            candidate.agreement,
            candidate.value,
        ),
        reverse=True,
    )


def extract_term_numbers(entity: Entity) -> set[int]:
    """Return the integers in the labels and descriptions of `entity`."""
    return extract_numbers(" | ".join((*entity.labels.values(), *entity.descriptions.values())))


def _list_known_numbers(entity: Entity) -> set[int]:
    """Return the numbers in the entity's terms, its dates and the labels of its values."""
    years = {abs(year) for year in (entity.born, entity.died, *entity.published) if year}
    return years.union(*map(extract_term_numbers, (entity, *entity.values_by_id.values())))


def _find_violations(
    text: str, votes: list[NormalizedVote], entity: Entity, language: str, checker: FactChecker
) -> Iterator[str]:
    if not 0 < len(text) <= MAX_TERM_LENGTH:
        yield "empty or too long"
        return
    if violation := find_text_violation(text):
        yield violation.code
    if find_unpaired_marks(text, entity):
        yield "stray punctuation"
    if not is_in_script(text, language) or find_foreign_letters(text, language):
        yield "wrong script"
    if (numbers := extract_numbers(text)) and not numbers <= _list_known_numbers(entity):
        yield "changed number"
    if any(vote.result.kind == "variant" for vote in votes):
        return  # It is one of the entity's own descriptions, and the other rules detect additions.
    # A template is filled with the item's own values, in the forms for the person's gender.
    is_from_template = any(
        "template" in vote.raw.evidence and vote.result.kind == "statements" for vote in votes
    )
    for fact in checker.find_unsupported_facts(text, check_names=not is_from_template):
        yield f"unsupported {fact}"
    if is_from_template:
        return
    # Only LLM prompts state the gender.
    is_gender_aware = any(is_from_llm(vote.result) for vote in votes) and bool(get_gender(entity))
    if not has_valid_gender(text, entity, language, is_source_gender_aware=is_gender_aware):
        yield "gender"
    base_code = get_base_code(language)
    if base_code == "en" and _ENGLISH_DISCOURAGED_WORD.search(text):
        yield "promotional or short-lived"
    foreign_keys = (
        get_match_key(description)
        for code, description in entity.descriptions.items()
        if get_base_code(code) != base_code
    )
    if len(text.split()) > 2 and get_match_key(text) in foreign_keys:
        yield "not translated"
