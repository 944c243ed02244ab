"""The immutable records that kge's packages and plug-in sources exchange.

Field names are serialized in runs, caches and `proposals.jsonl`. To rename a field, keep its
serialized name with `msgspec.field(name=...)`.
"""

import operator
from typing import Literal, get_args

import msgspec

Field = Literal["label", "alias", "description"]
FIELDS: tuple[Field, ...] = get_args(Field)
# The method that a source uses. Sources of the same family tend to make the same errors.
Family = Literal["graph", "learned", "mt", "llm", "search"]
# Identifies the built-in graph and learned sources. All others, plug-ins included, are "generic".
SourceKind = Literal[
    "sitelink",
    "native_name",
    "variant",
    "consensus",
    "transliteration",
    "similarity",
    "statements",
    "generic",
]
# Source-specific details of a vote or score, which are shown to reviewers.
Evidence = dict[str, str | int | float | None]

HUMAN_CLASS_ID = "Q5"
INSTANCE_OF = "P31"
MAX_TERM_LENGTH = 250  # Wikidata's limit, in code points.


class Record(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """Base class for records. They contain no cycles, so the garbage collector ignores them."""


class NativeName(Record, frozen=True):
    """A name from a statement such as "native label" or "title"."""

    language: str
    text: str
    property: str  # The statement's property ID, such as "P1705".


class WordForm(Record, frozen=True):
    """A grammatical form of a label, from a statement such as "demonym" or "female form"."""

    language: str
    text: str
    property: str  # The statement's property ID, such as "P1549".
    features: tuple[str, ...] = ()  # The item IDs of its qualifiers, such as that of "feminine".


class Entity(Record, frozen=True):
    """An item or property: its terms by language code, and the statements that kge uses."""

    id: str
    labels: dict[str, str] = {}
    descriptions: dict[str, str] = {}
    aliases: dict[str, tuple[str, ...]] = {}
    sitelinks: dict[str, str] = {}  # Page titles by site ID, such as "dewiki".
    redirected_sites: tuple[str, ...] = ()  # The IDs of sites whose sitelink is a redirect.
    classes: tuple[str, ...] = ()  # The item IDs of "instance of" (P31).
    native_names: tuple[NativeName, ...] = ()  # The current names of the best rank per language.
    gender: Literal["female", "male", "other"] | None = None
    born: int | None = None  # The year of birth.
    died: int | None = None  # The year of death.
    published: tuple[int, ...] = ()  # The years of publication.
    revision: int | None = None  # The revision ID at which the entity was read.
    is_property: bool = False
    taxon_name: str | None = None  # The scientific name (P225).
    # The current item IDs of the best rank, by the ID of a property that descriptions use.
    statements: dict[str, tuple[str, ...]] = {}
    # The values of those properties and of P31 that have ended, or that a preferred one outranks.
    secondary_statements: dict[str, tuple[str, ...]] = {}
    word_forms: tuple[WordForm, ...] = ()
    # The items that `value_ids` names, with labels in a few languages. It is filled only in a job
    # that requests descriptions, and omits the items that the job could not find.
    values_by_id: dict[str, Entity] = {}

    @property
    def is_human(self) -> bool:
        return HUMAN_CLASS_ID in self.classes

    @property
    def english_label(self) -> str:
        """The English label, else the `mul` label, else an empty string."""
        return self.labels.get("en") or self.labels.get("mul", "")

    @property
    def countries(self) -> tuple[str, ...]:
        """The item IDs of the countries of citizenship, location and origin, in that order."""
        country_ids = (
            item_id
            for property_id in ("P27", "P17", "P495")
            for item_id in self.get_values(property_id)
        )
        return tuple(dict.fromkeys(country_ids))

    @property
    def value_ids(self) -> tuple[str, ...]:
        """The distinct item IDs of the classes and statements, without the entity's own ID."""
        groups = (self.classes, *self.statements.values(), *self.secondary_statements.values())
        item_ids = (item_id for group in groups for item_id in group if item_id != self.id)
        return tuple(dict.fromkeys(item_ids))

    def get_values(self, property_id: str) -> tuple[str, ...]:
        """Return the current item IDs of the best rank for `property_id`, which may be P31."""
        if property_id != INSTANCE_OF:
            return self.statements.get(property_id, ())
        secondary_ids = self.secondary_statements.get(INSTANCE_OF, ())
        return tuple(class_id for class_id in self.classes if class_id not in secondary_ids)

    def terms(self, language: str, field: Field) -> tuple[str, ...]:
        """Return the values of `field` under the code `language`, without any fallback."""
        if field == "alias":
            return self.aliases.get(language, ())
        term = (self.labels if field == "label" else self.descriptions).get(language)
        return (term,) if term else ()

    def names(self, language: str) -> tuple[str, ...]:
        """Return the label, if any, followed by the aliases under the code `language`."""
        return self.terms(language, "label") + self.terms(language, "alias")


class Term(Record, frozen=True):
    """A label, alias or description in one language."""

    language: str
    field: Field
    value: str


class Gap(Record, frozen=True):
    """The fields to request from sources in one target language."""

    language: str
    fields: tuple[Field, ...]


class Request(Record, frozen=True):
    """The input to a source for one entity."""

    entity: Entity  # Masked: it has no terms in the languages of `gaps`.
    gaps: tuple[Gap, ...]  # A single gap, unless the source sets `multilingual`.
    classes: tuple[Entity, ...] = ()  # The entity's classes, if the source sets `needs_classes`.
    candidates: tuple[Term, ...] = ()  # The terms to score, if the source sets `is_judge`.


class Vote(Term, frozen=True):
    """A term that a source suggests. A voter is a pair of a source and an `origin`."""

    origin: str | None = None  # The code of the language from which the term was derived.
    strength: float = 1.0  # The source's confidence, from 0 to 1.
    evidence: Evidence = {}


class Score(Term, frozen=True):
    """A judge's rating of a candidate term."""

    score: float  # From 0 to 1.
    evidence: Evidence = {}
    # A description that is equivalent to `value`. If it is set, `score` is their similarity.
    similar_to: str | None = None


class Usage(Record, frozen=True):
    """The resources consumed by calls to an external service. Instances can be added."""

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0  # In the currency of the configured prices.

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            *map(
                operator.add,
                msgspec.structs.astuple(self),
                msgspec.structs.astuple(other),
                strict=True,
            )
        )

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class Answer(Record, frozen=True):
    """A source's response to one question. An answer without votes or scores is an abstention."""

    votes: tuple[Vote, ...] = ()
    scores: tuple[Score, ...] = ()
    rejected: tuple[str, ...] = ()  # A short reason for each output that the source discarded.
    usage: Usage | None = None


class SourceResult(Record, frozen=True):
    """The combined answers of one source for one entity in one language."""

    source: str  # The source's name in the configuration.
    family: Family
    language: str
    votes: tuple[Vote, ...] = ()
    scores: tuple[Score, ...] = ()
    rejected: tuple[str, ...] = ()
    # The error, if a call failed. A failure is not disagreement, and it is retried on resume.
    failure: str | None = None
    kind: SourceKind = "generic"
    # Whether the label was already settled, so that the source was queried only for other fields.
    is_after_settlement: bool = False


class WorkItem(Record, frozen=True):
    """An entity, its gaps, and the results that sources have returned for them."""

    entity: Entity
    gaps: tuple[Gap, ...]
    results: tuple[SourceResult, ...] = ()

    @property
    def has_failure(self) -> bool:
        return any(result.failure for result in self.results)


class Proposal(msgspec.Struct, frozen=True, gc=False):
    """A term to add, or an existing term flagged as wrong: one line of `proposals.jsonl`."""

    entity: str  # The entity ID.
    language: str
    field: Field
    action: Literal["add", "flag"]
    value: str
    agreement: int  # The number of votes that match `value`.
    # The probability that an addition is correct, or that a flagged term is wrong.
    confidence: float | None
    reasons: tuple[str, ...]  # Why the term is flagged, or how an alias was derived.
    evidence: tuple[Evidence, ...]  # One entry per vote or score.
    # Whether `confidence` was fitted to the configured sources. If not, it is only a sort key.
    calibrated: bool = False
    better: str | None = None  # For a flag, the suggested replacement.
    alternatives: tuple[str, ...] = ()  # The lower-ranked labels or descriptions, best first.
