"""Embeds a term in a sentence, whose context tells a model which "Apple" is meant."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import regex

from kge.data import load_data
from kge.errors import ConfigError
from kge.io.resources import PROMPTS_DIRECTORY, find_prompt_file
from kge.languages.codes import get_base_code
from kge.languages.naming import get_default_label
from kge.languages.text import normalize_text
from kge.settings import read_toml
from kge.sources.templates import SLOT_PATTERN, fill_template
from kge.terms import MAX_TERM_LENGTH, Field, Record, Request

_TEMPLATE_FILE = "sentences.toml"
_SENTENCE_CACHE_SIZE = 256  # An entity's sentences are requested once per target language.
_ARTICLE_RULES = load_data("english_articles")
_DETERMINER = regex.compile(r"\L<words>\b", regex.IGNORECASE, words=_ARTICLE_RULES["determiners"])
_VOWEL_SOUND = regex.compile(
    r"(?!\L<exceptions>)\L<prefixes>",
    regex.IGNORECASE,
    prefixes=_ARTICLE_RULES["vowel_sound_prefixes"],
    exceptions=_ARTICLE_RULES["consonant_sound_prefixes"],
)


class Sentence(Record, frozen=True):
    """A sentence, split around the `span` to mark. Its JSON is part of a cache key."""

    before: str
    span: str
    after: str

    @property
    def text(self) -> str:
        return f"{self.before}{self.span}{self.after}"


class SentenceBuilder:
    """Builds sentences from the templates in `sentences.toml`, one per source language."""

    def __init__(self, prompts_directory: Path | None) -> None:
        file = find_prompt_file(_TEMPLATE_FILE, prompts_directory)
        self._templates = read_toml(PROMPTS_DIRECTORY / _TEMPLATE_FILE) | read_toml(file)
        for language, template in self._templates.items():
            slots = sorted(slot for slot in SLOT_PATTERN.findall(str(template)) if slot != "a")
            if slots != ["description", "name"]:
                raise ConfigError(
                    f"{file}: {language} must contain {{name}} and {{description}} once each, "
                    f"but is {template!r}."
                )

    def build_for_name(self, name: str, request: Request, language: str) -> Sentence:
        """Return a sentence whose span is `name`. Without any context, it is the bare name."""
        if context := get_entity_context(request, language):
            return self._build_sentence(language, "name", name, context)
        return Sentence("", normalize_text(name), "")

    def build_for_description(self, description: str, name: str | None, language: str) -> Sentence:
        """Return a sentence whose span is `description`, with `name` as its subject if given."""
        if name:
            return self._build_sentence(language, "description", name, description)
        return Sentence("", normalize_text(description), "")

    def _build_sentence(
        self, language: str, span_slot: str, name: str, description: str
    ) -> Sentence:
        template = self._templates.get(language) or self._templates.get(
            get_base_code(language), self._templates["neutral"]
        )
        return _fill_sentence(template, span_slot, name, description)


@lru_cache(_SENTENCE_CACHE_SIZE)
def _fill_sentence(template: str, span_slot: str, name: str, description: str) -> Sentence:
    description = normalize_text(description).rstrip(".。")
    slots = {
        "name": normalize_text(name),
        "description": description,
        "a": _select_english_article(description),
    }
    before, after = template.split("{" + span_slot + "}")
    return Sentence(fill_template(before, **slots), slots[span_slot], fill_template(after, **slots))


def get_entity_context(request: Request, language: str) -> str | None:
    """Return text that disambiguates the entity: its description, else a class label.

    The whole description is kept, since shortening it changes the translated names.
    """
    class_labels = (
        entity_class.labels[language]
        for entity_class in request.classes
        if language in entity_class.labels
    )
    context = request.entity.descriptions.get(language) or next(class_labels, None)
    return context and normalize_text(context)[:MAX_TERM_LENGTH]


def iter_english_names(request: Request) -> Iterator[tuple[Field, str]]:
    """Yield the English names of the requested fields: the input of the paper's search and LLM."""
    entity, fields = request.entity, request.gaps[0].fields
    label = entity.labels.get("en") or get_default_label(entity, "en")
    if label and "label" in fields:
        yield "label", normalize_text(label)[:MAX_TERM_LENGTH]
    if "alias" in fields:
        for alias in entity.terms("en", "alias"):
            yield "alias", normalize_text(alias)[:MAX_TERM_LENGTH]


def _select_english_article(description: str) -> str:
    if _DETERMINER.match(description):
        return ""
    return "an " if _VOWEL_SOUND.match(description) else "a "
