"""A description as a template and the texts of its slots."""

from collections.abc import Collection, Iterator, Mapping
from typing import Literal, NamedTuple

import regex

from kge.data import load_data
from kge.descriptions.facts import Fact
from kge.descriptions.roles import SLOT
from kge.descriptions.tokens import tokenize_text
from kge.languages.codes import get_base_code

START_CONTEXT = "^"


class Wording(NamedTuple):
    template: str  # Such as "{class} in {country}".
    texts_by_slot: dict[str, str]
    facts: tuple[Fact, ...]  # The head comes first.
    method: Literal["learned", "forms", "pattern"]

    @property
    def text(self) -> str:
        return SLOT.sub(lambda match: self.texts_by_slot[match[1]], self.template)


def iter_slot_contexts(template: str, function_words: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yield the name and the context of each slot of `template`."""
    parts = SLOT.split(template)  # Literals alternate with slot names.
    for index in range(1, len(parts), 2):
        yield parts[index], get_slot_context(parts[index - 1], function_words, is_first=index == 1)


def apply_euphony(template: str, texts_by_slot: Mapping[str, str], language: str) -> str:
    """Return `template` with the words adapted that depend on the sound of the next word."""
    for rule in load_data("description_style")["euphony"].get(get_base_code(language), ()):
        for slot, text in texts_by_slot.items():
            if regex.match(rule["before"], text):
                template = template.replace(
                    f" {rule['word']} {{{slot}}}", f" {rule['becomes']} {{{slot}}}"
                )
    return template


def get_slot_context(literal: str, function_words: Collection[str], *, is_first: bool) -> str:
    """Return the end of the `literal` before a slot, which determines the form of its value.

    That is its final function words, else its last word, else its punctuation.
    """
    keys = [token.key for token in tokenize_text(literal)]
    if not keys:
        return START_CONTEXT if is_first else literal.strip()
    start = len(keys)
    while start and keys[start - 1] in function_words:
        start -= 1
    return " ".join(keys[start:] or keys[-1:])
