"""Hiding labels, and comparing a name with a hidden one."""

import random

import regex
from msgspec.structs import replace

from kge.evaluation.examples import keep_languages
from kge.graph.masking import mask_for_evaluation
from kge.languages.codes import get_base_code
from kge.languages.text import normalize_text
from kge.terms import Entity
from kge.transliteration.tokenization import get_name_key

_QUALIFIER = regex.compile(r"(?<=\S)(?:\s+\([^()]*\)|\s*（[^（）]*）)$")


def thin_entity(entity: Entity, target: str, other_count: int, generator: random.Random) -> Entity:
    """Keep the terms in English and in up to `other_count` random languages, and no sitelinks."""
    entity = mask_for_evaluation(entity, [target])
    others = sorted(code for code in entity.labels if get_base_code(code) != "en")
    kept = {"en", *generator.sample(others, min(other_count, len(others)))}
    return replace(keep_languages(entity, kept, target), sitelinks={})


def is_same_name(first: str, second: str) -> bool:
    """Compare, ignoring case, spaces, punctuation, a bracket and "Surname, Given" order."""
    return not _get_keys(first).isdisjoint(_get_keys(second))


def _get_keys(name: str) -> set[str]:
    name = _QUALIFIER.sub("", normalize_text(name))
    surname, _, given_name = name.partition(", ")
    return {get_name_key(name), get_name_key(given_name + surname)}
