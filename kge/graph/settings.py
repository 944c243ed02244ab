"""The `[input]` table of the configuration."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from kge.data import load_data
from kge.io.http import Url
from kge.io.lines import validate_encoding
from kge.settings import LanguageCode, Settings, split_list

_RDF = load_data("rdf")
_ABSOLUTE_IRI = re.compile(r'(?:\w+://|urn:)[^\s<>"{}|^`\\]+')
_SCHEMA_NAMESPACES = ("http://schema.org/", "https://schema.org/")


def expand_iris(names: tuple[str, ...]) -> tuple[str, ...]:
    """Return the IRI of each prefixed name or IRI, with both forms of a schema.org term."""
    iris: list[str] = []
    for name in names:
        prefix, _, local_name = name.partition(":")
        iri = _RDF["prefixes"][prefix] + local_name if prefix in _RDF["prefixes"] else name
        if not _ABSOLUTE_IRI.fullmatch(iri := iri.strip("<>")):
            raise ValueError(
                f"expected an IRI or a name with the prefix {', '.join(_RDF['prefixes'])}, "
                f"got {name!r}"
            )
        is_schema_term = iri.startswith(_SCHEMA_NAMESPACES)
        term = iri.rpartition("/")[2]
        iris += [namespace + term for namespace in _SCHEMA_NAMESPACES] if is_schema_term else [iri]
    return tuple(dict.fromkeys(iris))


_Predicates = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda value: split_list(value) if isinstance(value, str) else value),
    AfterValidator(expand_iris),
]


class PredicateSettings(Settings):
    """The `[input.predicates]` table. An earlier predicate takes precedence over a later one."""

    label: _Predicates = expand_iris(_RDF["predicates"]["label"])
    alias: _Predicates = expand_iris(_RDF["predicates"]["alias"])
    description: _Predicates = expand_iris(_RDF["predicates"]["description"])
    context: _Predicates = expand_iris(_RDF["predicates"]["context"])  # Their objects are classes.


class InputSettings(Settings):
    """How inputs are interpreted. A run stores them, so that `export` can reread its input."""

    # The code page of text without a byte order mark. None selects UTF-8.
    encoding: Annotated[str, AfterValidator(validate_encoding)] | None = None
    # The language of RDF literals and table columns that do not state one.
    language: LanguageCode | None = None
    # A table's heading for each role, such as "id" or "label_de". "" leaves the role unused.
    columns: dict[str, str] = Field(default_factory=dict)
    sheet: str | None = None  # The name of a workbook's worksheet.
    predicates: PredicateSettings = PredicateSettings()
    endpoint: Url | None = None  # A SPARQL endpoint to read RDF from.

    def extend_fingerprint(self, fingerprint: str) -> str:
        """Return a file's `fingerprint` with the settings that change what is read from it."""
        settings = self.model_dump_json(exclude_defaults=True)
        return f"{fingerprint} {settings}" if settings != "{}" else fingerprint
