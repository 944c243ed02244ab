"""Explains a proposal to a speaker of its language, in sentences built from its evidence.

Source names are configurable, so a vote is recognized by its family and its evidence keys. A vote
that has none of the known keys, such as a plug-in's, is explained by its source and origin.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from kge.data import load_data
from kge.languages.codes import LANGUAGES, MUL, get_base_code
from kge.languages.text import get_match_key
from kge.terms import Entity, Proposal, Record

_DATA = load_data("explanations")
_MAX_LISTED_LANGUAGES = 3
_LEARNED_PHRASES_BY_METHOD = {
    "keeping": "Kept unchanged from ",
    "like items": "Worded as on other items that are described like ",
}


class Quotation(Record, frozen=True):
    """A term within a sentence, which needs its own language tag and text direction."""

    text: str
    language: str


Sentence = list[str | Quotation]
_Vote = dict[str, Any]  # An entry of `Proposal.evidence`. Plug-ins may store any type under a key.


def format_confidence(confidence: float | None) -> str:
    """Round down to two decimals, so that a row shown as 0.95 passes a threshold of 0.95."""
    return "" if confidence is None else f"{math.floor(confidence * 100 + 1e-9) / 100:.2f}"


def format_sentence(sentence: Sentence) -> str:
    return "".join([part if isinstance(part, str) else f"“{part.text}”" for part in sentence])


def explain_proposal(proposal: Proposal, entity: Entity) -> list[Sentence]:
    """Return the proposal's own reasons, and then a sentence per source and method."""
    sentences: list[Sentence] = [[_capitalize(reason)] for reason in proposal.reasons]
    votes_by_method: dict[object, list[_Vote]] = {}
    for vote in proposal.evidence:
        method = vote.get("source"), vote.get("by") == "keeping", vote.get("reason")
        votes_by_method.setdefault(method, []).append(vote)
    for votes in votes_by_method.values():
        if "value" in votes[0] or "score" not in votes[0]:
            sentences.append(_explain_votes(votes, entity, proposal))
        elif sentence := _explain_score(votes[0]):
            sentences.append(sentence)
    for sentence in sentences:
        if not (isinstance(sentence[-1], str) and sentence[-1].endswith((".", "?", "!"))):
            sentence.append(".")
    return sentences


def _explain_votes(votes: Sequence[_Vote], entity: Entity, proposal: Proposal) -> Sentence:
    """Explain the votes of one source, and give its wording if that differs from the proposal."""
    sentence = _describe_method(votes, entity, proposal.language)
    values = [str(value) for vote in votes if (value := vote.get("value"))]
    if not values or (proposal.better or proposal.value) in values:
        return sentence
    shown_keys = {get_match_key(proposal.better or proposal.value)}
    shown_keys.update(get_match_key(part.text) for part in sentence if isinstance(part, Quotation))
    if shown_keys.isdisjoint(map(get_match_key, values)):
        sentence += [" (as ", Quotation(values[0], proposal.language), ")"]
    return sentence


def _describe_method(votes: Sequence[_Vote], entity: Entity, language: str) -> Sentence:
    vote = votes[0]
    family, source = vote.get("family"), vote.get("source", "a source")
    if isinstance(reason := vote.get("reason"), str):
        return [_capitalize(reason)]
    if family == "graph" and (sentence := _describe_graph_evidence(vote, language)):
        return sentence
    origins, has_text = _list_origins(votes, entity), isinstance(vote.get("text"), str)
    if has_text and isinstance(origin := vote.get("from"), str) and _are_variants(origin, language):
        return ["Converted from ", *origins]
    match family:
        case "graph" if origins and has_text:
            return [f"Listed in {source} for ", *origins]
        case "learned" if origins and isinstance(method := vote.get("by"), str):
            return [_LEARNED_PHRASES_BY_METHOD.get(method, "Derived from "), *origins]
        case "mt" if origins:
            return [f"Machine-translated ({source}) from ", *origins]
        case "search" if isinstance(count := vote.get("mentions"), int):
            return [f"Found in {count} web search {'result' if count == 1 else 'results'}"]
        case "search":
            return [f"Found by a web search ({source})"]
    author = f"a language model ({source})" if family == "llm" else source
    return [f"Suggested by {author}", *([" from ", *origins] if origins else [])]


def _describe_graph_evidence(vote: _Vote, language: str) -> Sentence:
    match vote:
        case {"languages": str(codes), "agreeing": int(count)} if codes.strip():
            verb = "has" if count == 1 else "have"
            return [_capitalize(f"{_join_languages(codes, count)} {verb} the same name")]
        case {"site": str(), "title": str(title)}:
            return [f"The {_get_name(language)} Wikipedia article is ", Quotation(title, language)]
        case {"property": str(property_id), "text": str(text)}:
            name = _DATA["name_properties"].get(property_id, f"statement {property_id}")
            return [f"The item's {name} is ", Quotation(text, language)]
    return []


def _explain_score(score: _Vote) -> Sentence:
    match score:
        case {"reason": str(reason)}:
            return [_capitalize(reason)]
        case {"family": "search", "pages": int(count)}:
            subject = {0: "No web page uses", 1: "1 web page uses"}.get(
                count, f"{count} web pages use"
            )
            return [f"{subject} it beside the item's name"]
        case {"source": source, "score": int(rating) | float(rating)}:
            return [f"The {source} check rates it {round(10 * rating)} out of 10"]
    return []


def _list_origins(votes: Sequence[_Vote], entity: Entity) -> Sentence:
    """Return a phrase such as "English X; Russian Y agrees", or [] if no vote has an origin."""
    votes_by_code: dict[str, _Vote] = {}
    for vote in votes:
        if code := vote.get("from"):
            votes_by_code.setdefault(code, vote)
    if not votes_by_code:
        return []
    # English comes first, because more reviewers read it.
    first_code = "en" if "en" in votes_by_code else next(iter(votes_by_code))
    sentence = _quote_origin(first_code, votes_by_code.pop(first_code), entity)
    others = [_quote_origin(code, vote, entity) for code, vote in votes_by_code.items()]
    if len(others) >= _MAX_LISTED_LANGUAGES:
        others = [others[0], [f"{len(others) - 1} more languages"]]
    for index, other in enumerate(others):
        sentence += [" and " if index else "; ", *other]
    return [*sentence, " agrees" if len(others) == 1 else " agree"] if others else sentence


def _quote_origin(code: str, vote: _Vote, entity: Entity) -> Sentence:
    text = vote.get("text") or vote.get("name")
    if not text and "sentence" in vote:
        text = str(vote["sentence"]).partition("[")[2].rpartition("]")[0]
    if not text:
        terms = entity.descriptions if vote.get("as") == "description" else entity.labels
        # English falls back to `mul`, as it does for the sources.
        text = terms.get(code) or (code == "en" and terms.get(MUL))
    return [_get_name(code), " ", Quotation(str(text), code)] if text else [_get_name(code)]


@lru_cache(maxsize=1024)
def _join_languages(code_list: str, total_count: int) -> str:
    codes = dict.fromkeys(code_list.split())
    familiar_codes = filter(codes.__contains__, _DATA["familiar_languages"])
    listed_codes = list(dict.fromkeys((*familiar_codes, *codes)))[:_MAX_LISTED_LANGUAGES]
    *names, last_name = map(_get_name, listed_codes)
    if remaining_count := total_count - len(listed_codes):
        names.append(last_name)
        last_name = f"{remaining_count} more {'language' if remaining_count == 1 else 'languages'}"
    return f"{', '.join(names)} and {last_name}" if names else last_name


def _are_variants(code: str, other_code: str) -> bool:
    return get_base_code(code) == get_base_code(other_code)


@lru_cache(maxsize=1024)
def _get_name(code: str) -> str:
    if code == MUL:
        return "the default label"
    return LANGUAGES[code].name if code in LANGUAGES else code


def _capitalize(text: str) -> str:
    return text[:1].upper() + text[1:]
