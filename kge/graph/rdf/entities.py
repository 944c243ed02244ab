"""Conversion of quads to entities. A subject's triples may occur anywhere in the input."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import unquote

from msgspec.structs import replace
from pyoxigraph import Literal, NamedNode, Quad

from kge.data import load_data
from kge.errors import InputError
from kge.graph.language_tags import LanguageTags
from kge.graph.notices import Notice
from kge.graph.rdf.wikidata import WikidataStatements
from kge.graph.settings import InputSettings, expand_iris
from kge.io.lines import MAX_IN_MEMORY_BYTES
from kge.languages.text import normalize_text
from kge.terms import FIELDS, HUMAN_CLASS_ID, Entity

_GENERIC_TYPES = frozenset(expand_iris(load_data("rdf")["generic_types"]))
_PERSON_TYPES = frozenset(expand_iris(load_data("rdf")["person_types"]))
_WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|[-_]")

_Terms = dict[str, dict[str, str]]  # By subject IRI, then by language code.


class EntityCollector:
    def __init__(self, input_name: str, settings: InputSettings) -> None:
        self.language_tags = LanguageTags(input_name)
        self.wikidata = WikidataStatements()
        self.triple_count = 0
        self.notices_by_key: dict[str, Notice] = {}  # One example of each kind of skipped term.
        self._input_name = input_name
        self._settings = settings
        # The first value of each label and description predicate.
        self._terms_by_predicate: dict[str, _Terms] = {
            predicate: {}
            for predicate in (*settings.predicates.label, *settings.predicates.description)
        }
        self._aliases_by_subject: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self._classes_by_subject: dict[str, list[tuple[int, str]]] = defaultdict(list)

    def add_quads(self, quads: Iterable[Quad]) -> None:
        predicates = self._settings.predicates
        roles = {iri: role for role in ("context", *FIELDS) for iri in getattr(predicates, role)}
        codes_by_tag, terms_by_predicate = self.language_tags.codes_by_tag, self._terms_by_predicate
        triple_count = character_count = 0
        # This loop runs once per triple, so it avoids calls for a typical label.
        for quad in quads:
            triple_count += 1
            predicate = quad.predicate.value
            if (role := roles.get(predicate)) is None or role == "context":
                character_count += self._add_statement(quad, predicate, role)
            elif type(literal := quad.object) is Literal:
                subject, text = quad.subject, normalize_text(literal.value)
                code = codes_by_tag.get(literal.language or "") or self._resolve_code(literal)
                if type(subject) is not NamedNode:
                    self._add_notice("blank node", f"{text[:80]!r} has no IRI to attach terms to")
                elif code and text:
                    iri = subject.value
                    character_count += len(iri) + len(text)
                    if role == "alias":
                        self._aliases_by_subject[iri].append((code, text))
                    elif (terms := terms_by_predicate[predicate].get(iri)) is None:
                        terms_by_predicate[predicate][iri] = {code: text}
                    elif terms.setdefault(code, text) != text and role == "label":
                        self._aliases_by_subject[iri].append((code, text))
            if character_count > MAX_IN_MEMORY_BYTES:
                raise InputError(
                    f"{self._input_name} is over the limit of {MAX_IN_MEMORY_BYTES >> 20} MB of "
                    "terms and their subjects. Split it."
                )
        self.triple_count += triple_count

    def build_entities(self) -> dict[str, Entity]:
        """Return the entities by IRI. Any further label in a language is read as an alias."""
        entities: dict[str, Entity] = {}
        for predicate in self._settings.predicates.label:
            for iri, labels in self._terms_by_predicate[predicate].items():
                if (entity := entities.get(iri)) is None:
                    entities[iri] = Entity(iri, labels)
                    continue
                for code, text in labels.items():
                    if entity.labels.setdefault(code, text) != text:
                        self._aliases_by_subject[iri].append((code, text))
        for iri, pairs in self._aliases_by_subject.items():
            aliases_by_code = defaultdict(list)
            for code, text in dict.fromkeys(pairs):
                aliases_by_code[code].append(text)
            entities.setdefault(iri, Entity(iri)).aliases.update(
                (code, tuple(aliases)) for code, aliases in aliases_by_code.items()
            )
        for predicate in self._settings.predicates.description:
            for iri, descriptions in self._terms_by_predicate[predicate].items():
                if entity := entities.get(iri):
                    entity.descriptions.update(descriptions | entity.descriptions)
        return entities

    def attach_classes(self, entities_by_iri: dict[str, Entity]) -> list[Entity]:
        """Set `Entity.classes` from the context predicates, and return the labelled classes."""
        classes_by_id: dict[str, Entity] = {}
        for iri, ranked_iris in self._classes_by_subject.items():
            if entity := entities_by_iri.get(iri):
                class_iris = [class_iri for _, class_iri in sorted(ranked_iris)]
                classes = {
                    item.id: item for item in self._iter_classes(class_iris, entities_by_iri)
                }
                entities_by_iri[iri] = replace(entity, classes=tuple(classes))
                classes_by_id |= classes
        return list(classes_by_id.values())

    def _iter_classes(
        self, iris: list[str], entities_by_iri: dict[str, Entity]
    ) -> Iterator[Entity]:
        for iri in iris:
            local_name = unquote(re.split("[/#:]", iri)[-1])
            if iri in _PERSON_TYPES:
                yield Entity(HUMAN_CLASS_ID, {"en": "person"})
            elif iri in entities_by_iri:
                yield Entity(iri, entities_by_iri[iri].labels)
            elif (name := _WORD_BOUNDARY.sub(" ", local_name)).replace(" ", "").isalpha():
                yield Entity(iri, {"en": name.lower()})  # "ex:PowerTool" is a "power tool".

    def _add_statement(self, quad: Quad, predicate: str, role: str | None) -> int:
        """Keep `quad` if it gives context, and return the number of characters kept."""
        character_count = self.wikidata.add_quad(quad, predicate)
        if role and type(value := quad.object) is NamedNode and value.value not in _GENERIC_TYPES:
            rank, subject = self._settings.predicates.context.index(predicate), quad.subject
            if type(subject) is NamedNode:
                self._classes_by_subject[subject.value].append((rank, value.value))
                character_count += len(subject.value) + len(value.value)
        return character_count

    def get_language_code(self, literal: Literal) -> str | None:
        """Return the code of the language of `literal`, or None if it has no known language."""
        with suppress(ValueError):
            tag = literal.language
            return self.language_tags.resolve_code(tag) if tag else self._settings.language
        return None

    def _resolve_code(self, literal: Literal) -> str | None:
        if not (code := self.get_language_code(literal)):
            if literal.language:
                self._add_notice("unknown language", f"the terms tagged @{literal.language}")
            else:
                self._add_notice(
                    "no language",
                    f"terms without a language tag, such as {literal.value[:80]!r}. "
                    "Pass their language, as in --input-language en",
                )
        return code

    def _add_notice(self, kind: str, detail: str) -> None:
        key = detail if kind == "unknown language" else kind
        self.notices_by_key.setdefault(key, Notice(kind, f"{self._input_name}: {detail}"))
