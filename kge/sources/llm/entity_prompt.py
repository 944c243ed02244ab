"""The default prompt: one request per entity for all languages and fields, with a JSON schema."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from kge.data import load_data
from kge.descriptions.gender import get_gender
from kge.descriptions.summary import summarize_statements
from kge.errors import CallError
from kge.io.files import encode_json
from kge.languages.codes import LANGUAGES
from kge.sources.base import TRUNCATED_REASON
from kge.sources.glossary import GlossaryRow, Terminology
from kge.sources.llm.chat import ChatRequest
from kge.sources.llm.term_parsing import check_for_error_message, parse_term
from kge.sources.markers import InvalidTermError
from kge.sources.templates import read_template
from kge.terms import FIELDS, MAX_TERM_LENGTH, Answer, Entity, Field, Record, Request, Vote

_LanguagesByField = dict[Field, tuple[str, ...]]

_JSON_KEYS: dict[Field, str] = {"label": "label", "alias": "aliases", "description": "description"}
_EXPECTED_TOKENS_PER_LANGUAGE: dict[Field, int] = {"label": 12, "alias": 20, "description": 20}
# The schema's limit. A server truncates a longer term, so one of this length is rejected.
_MAX_OUTPUT_TERM_LENGTH = 150
_MAX_OUTPUT_ALIASES = 4
_MAX_CONTEXT_ALIASES = 8
_MAX_GLOSSARY_ROWS = 20
_MIN_ERROR_MESSAGE_WORDS = 4  # A shorter term, such as "Sorry", may be a translated title.
_WRONG_KEYS_REASON = "wrong language keys"
_SCHEMA_HINT = 'The server ignores JSON schemas. Upgrade it, or set prompt = "paper".'
_LANGUAGE_DATA = load_data("llm_languages")


class EntityQuestion(Record, frozen=True):
    chat: ChatRequest
    languages_by_field: _LanguagesByField = msgspec.field(name="wanted")
    source_names: tuple[str, ...] = msgspec.field(name="names")


class EntityPrompt:
    def __init__(
        self,
        prompts_directory: Path | None,
        max_context_labels: int,
        terminologies: Sequence[Terminology],
    ) -> None:
        self._instructions = read_template("llm_entity.txt", prompts_directory)
        self._max_context_labels = max_context_labels
        self._terminologies = terminologies

    def build_questions(self, request: Request) -> list[EntityQuestion]:
        entity = request.entity
        if not entity.labels:
            return []
        languages_by_field = {
            field: languages
            for field in FIELDS
            if (languages := tuple(gap.language for gap in request.gaps if field in gap.fields))
        }
        labels = _select_terms(entity.labels, self._max_context_labels)
        aliases = _select_aliases(entity) if "alias" in languages_by_field else []
        needs_description = "description" in languages_by_field
        statements = summarize_statements(entity) if needs_description else {}
        facts = {
            "names": labels,
            "aliases": aliases,
            "descriptions": _select_terms(
                entity.descriptions, max_count=3 if needs_description else 1
            ),
            "class": [
                label
                for entity_class in request.classes[:2]
                for label in _select_terms(entity_class.labels, max_count=1).values()
            ],
            "gender": get_gender(entity) if needs_description else entity.gender,
            "statements": statements,
        }
        # JSON quoting keeps the entity's text from being read as instructions.
        entity_json = encode_json({key: fact for key, fact in facts.items() if fact})
        task = "\n".join(
            f"{_JSON_KEYS[field]}: {', '.join(map(_format_language, languages))}"
            for field, languages in languages_by_field.items()
        )
        if statements:
            task += "\nIn a description, state only facts from the statements or descriptions."
        if glossary_rows := self._find_glossary_rows(request):
            task += f"\nUse this terminology, inflected as needed: {encode_json(glossary_rows)}"
        # The constant text comes first, so that the server's prefix cache applies.
        messages = (
            {"role": "system", "content": self._instructions},
            {"role": "user", "content": f"{task}\nEntity: {entity_json}"},
        )
        expected_output_tokens = sum(
            4 + _EXPECTED_TOKENS_PER_LANGUAGE[field] * len(languages)
            for field, languages in languages_by_field.items()
        )
        chat = ChatRequest(messages, _build_schema(languages_by_field), expected_output_tokens)
        return [EntityQuestion(chat, languages_by_field, (*labels.values(), *aliases))]

    def _find_glossary_rows(self, request: Request) -> list[GlossaryRow]:
        languages = [gap.language for gap in request.gaps]
        return [
            {language: term[:MAX_TERM_LENGTH] for language, term in row.items()}
            for terminology in self._terminologies
            for row in terminology.find_terms(request.entity, languages)
        ][:_MAX_GLOSSARY_ROWS]

    def parse_answer(self, question: EntityQuestion, text: str) -> Answer:
        try:
            terms = list(_decode_terms(text, question.languages_by_field))
        except msgspec.DecodeError, RecursionError:
            check_for_error_message(text, question.source_names)
            # The server ignored the schema, which is a failed call rather than the model's answer.
            raise CallError("malformed answer", about_question=True, hint=_SCHEMA_HINT) from None
        term, *other_terms = {term for *_, term in terms} or {""}
        if not other_terms and len(term.split()) >= _MIN_ERROR_MESSAGE_WORDS:
            # A server that enforces the schema wraps an apology in it.
            check_for_error_message(term, question.source_names)
        votes_by_key: dict[tuple[str, str], Vote] = {}
        rejections = []
        for language, field, term in terms:
            source_names = () if field == "description" else question.source_names
            try:
                if len(term) >= _MAX_OUTPUT_TERM_LENGTH:
                    raise InvalidTermError(TRUNCATED_REASON)
                if term.strip().lower() == language:
                    raise InvalidTermError("echo of the language code")
                if value := parse_term(term, source_names):
                    votes_by_key.setdefault((language, value.lower()), Vote(language, field, value))
            except InvalidTermError as error:
                rejections.append(str(error))
        return Answer(tuple(votes_by_key.values()), rejected=tuple(rejections))


def _decode_terms(
    text: str, languages_by_field: _LanguagesByField
) -> Iterator[tuple[str, Field, str]]:
    """Yield each requested (language, field, term) in `text`, which may have text around its JSON.

    Raises:
        msgspec.DecodeError: `text` has no JSON object with a requested field.
        CallError: The object has none of the requested languages, or others in their place.
    """
    document = msgspec.json.decode(text[text.find("{") : text.rfind("}") + 1], type=dict[str, Any])
    values_by_field = {
        field: msgspec.convert(document[key], dict[str, str | list[str] | None] | None)
        for field in languages_by_field
        if (key := _JSON_KEYS[field]) in document
    }
    if not values_by_field:
        raise msgspec.ValidationError
    has_answer = False
    for field, values_by_language in values_by_field.items():
        languages = languages_by_field[field]
        if values_by_language is None:  # Null for a whole field abstains in every language.
            values_by_language = dict.fromkeys(languages)
        if values_by_language.keys() - languages and languages - values_by_language.keys():
            raise CallError(_WRONG_KEYS_REASON, about_question=True, hint=_SCHEMA_HINT)
        has_answer |= bool(values_by_language)
        max_count = _MAX_OUTPUT_ALIASES if field == "alias" else 1
        for language in languages:
            value = values_by_language.get(language) or []
            for term in [value] if isinstance(value, str) else value[:max_count]:
                yield language, field, term
    if not has_answer:
        raise CallError(_WRONG_KEYS_REASON, about_question=True, hint=_SCHEMA_HINT)


def _build_schema(languages_by_field: _LanguagesByField) -> dict[str, Any]:
    term = {"type": "string", "maxLength": _MAX_OUTPUT_TERM_LENGTH}
    optional_term = {"anyOf": [term, {"type": "null"}]}
    term_list = {"type": "array", "items": term, "maxItems": _MAX_OUTPUT_ALIASES}
    return _build_object_schema(
        {
            _JSON_KEYS[field]: _build_object_schema(
                dict.fromkeys(languages, term_list if field == "alias" else optional_term)
            )
            for field, languages in languages_by_field.items()
        }
    )


def _build_object_schema(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _format_language(code: str) -> str:
    return (
        code if code in _LANGUAGE_DATA["well_known_codes"] else f"{code} ({LANGUAGES[code].name})"
    )


def _sort_by_priority(languages: Collection[str]) -> list[str]:
    preferred = [code for code in _LANGUAGE_DATA["context_priority"] if code in languages]
    return preferred + sorted(set(languages).difference(preferred))


def _select_terms(terms_by_language: dict[str, str], max_count: int) -> dict[str, str]:
    """Return up to `max_count` distinct terms, from the languages with the highest priority."""
    selected: dict[str, str] = {}
    for language in _sort_by_priority(terms_by_language):
        if len(selected) < max_count and terms_by_language[language] not in selected.values():
            selected[language] = terms_by_language[language][:MAX_TERM_LENGTH]
    return selected


def _select_aliases(entity: Entity) -> list[str]:
    aliases = (
        alias[:MAX_TERM_LENGTH]
        for language in _sort_by_priority(entity.aliases)
        for alias in entity.aliases[language]
    )
    return list(dict.fromkeys(aliases))[:_MAX_CONTEXT_ALIASES]
