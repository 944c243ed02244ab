"""The quads that a set of changes adds to an RDF graph and removes from it."""

from collections.abc import Iterable
from functools import lru_cache, partial
from typing import NamedTuple

from pyoxigraph import DefaultGraph, Literal, NamedNode, Quad

from kge.data import load_data
from kge.edits.changes import ChangeApplier
from kge.graph.rdf.inputs import DISJOINT_PREDICATES, RdfInput
from kge.languages.text import normalize_text
from kge.storage.records import Change
from kge.terms import FIELDS, Entity, Field


class _TermQuad(NamedTuple):
    quad: Quad
    predicate: str
    tag: str | None
    language: str | None
    text: str


class RdfPatch:
    def __init__(self, rdf_input: RdfInput, applier: ChangeApplier, *, can_remove: bool) -> None:
        self.added: list[Quad] = []
        self.removed: dict[Quad, None] = {}  # An ordered set.
        self._input = rdf_input
        self._can_remove = can_remove
        self._predicates_by_field: dict[Field, tuple[str, ...]] = {
            field: getattr(rdf_input.settings.predicates, field) for field in FIELDS
        }
        self._used_predicates: frozenset[str] = frozenset()
        terms_by_id = self._collect_terms(applier.changes_by_id.keys())
        for item in rdf_input.items:
            if isinstance(item, Entity) and (terms := terms_by_id.get(item.id)):
                for change in applier.apply_changes(
                    item, partial(self._find_conflict, terms)
                ).changes:
                    self._add_change(terms, change)

    @property
    def has_named_graphs(self) -> bool:
        return any(not isinstance(quad.graph_name, DefaultGraph) for quad in self.added)

    def _collect_terms(self, entity_ids: Iterable[str]) -> dict[str, list[_TermQuad]]:
        terms_by_id: dict[str, list[_TermQuad]] = {entity_id: [] for entity_id in entity_ids}
        predicates = set(DISJOINT_PREDICATES).union(*self._predicates_by_field.values())
        for quad in self._input.read_quads():
            predicate, literal = quad.predicate.value, quad.object
            if (
                predicate in predicates
                and isinstance(literal, Literal)
                and isinstance(quad.subject, NamedNode)
            ):
                if predicate not in self._used_predicates:
                    self._used_predicates |= {predicate}
                if (
                    terms := terms_by_id.get(self._input.get_entity_id(quad.subject.value))
                ) is not None:
                    language = self._input.get_language_code(literal)
                    text = normalize_text(literal.value)
                    terms.append(_TermQuad(quad, predicate, literal.language, language, text))
        return terms_by_id

    def _find_conflict(self, terms: list[_TermQuad], change: Change) -> str | None:
        if change.old and not self._can_remove:
            return "a correction, which needs --format input or sparql-update"
        if not self._predicates_by_field[change.field]:
            return f"input.predicates.{change.field} is empty"
        is_skos_label = self._choose_predicate(terms, change.field) in DISJOINT_PREDICATES
        # An addition removes nothing, so it must not repeat an alternative or a hidden label.
        if (
            not change.old
            and is_skos_label
            and _find_terms(terms, DISJOINT_PREDICATES, change.language, change.new)
        ):
            return "already another SKOS label of the concept"
        return None

    def _add_change(self, terms: list[_TermQuad], change: Change) -> None:
        label_predicates = self._predicates_by_field["label"]
        predicates = self._predicates_by_field[change.field]
        # A second label in a language is read as an alias.
        replaced = _find_terms(terms, predicates, change.language, change.old) or _find_terms(
            terms, label_predicates, change.language, change.old
        )
        self.removed |= dict.fromkeys(term.quad for term in replaced)
        if not change.new:
            return
        label_terms = [term for term in terms if term.predicate in label_predicates]
        template = (replaced or label_terms or terms)[0].quad
        targets = [(term.predicate, term.tag) for term in replaced if term.predicate in predicates]
        for predicate, tag in targets or [
            (self._choose_predicate(terms, change.field), self._choose_tag(change.language))
        ]:
            literal = Literal(change.new, language=tag)
            self.added.append(
                Quad(template.subject, NamedNode(predicate), literal, template.graph_name)
            )
            if replaced and predicate in DISJOINT_PREDICATES:
                duplicates = _find_terms(terms, DISJOINT_PREDICATES, change.language, change.new)
                self.removed |= dict.fromkeys(term.quad for term in duplicates)

    def _choose_predicate(self, terms: list[_TermQuad], field: Field) -> str:
        own_predicates = frozenset([term.predicate for term in terms])
        return _select_predicate(
            self._predicates_by_field[field], own_predicates, self._used_predicates
        )

    def _choose_tag(self, language: str) -> str:
        tag: str = load_data("rdf")["language_tags"].get(language, language)
        return self._input.language_tags.find_tag(language) or tag


def _find_terms(
    terms: Iterable[_TermQuad], predicates: tuple[str, ...], language: str, text: str | None
) -> list[_TermQuad]:
    return [
        term
        for term in terms
        if term.predicate in predicates and (term.language, term.text) == (language, text)
    ]


@lru_cache(maxsize=256)
def _select_predicate(
    predicates: tuple[str, ...], own_predicates: frozenset[str], used_predicates: frozenset[str]
) -> str:
    """Prefer a predicate that the subject uses, then one from the vocabulary of its label."""
    own_namespaces = set(map(_get_namespace, own_predicates))
    return min(
        predicates,
        key=lambda predicate: (
            predicate not in own_predicates,
            predicate not in used_predicates,
            _get_namespace(predicate) not in own_namespaces,
        ),
        default="",
    )


def _get_namespace(iri: str) -> str:
    return iri[: max(iri.rfind("#"), iri.rfind("/"))]
