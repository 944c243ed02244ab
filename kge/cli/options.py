"""Options that several commands share."""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kge.errors import ConfigError

if TYPE_CHECKING:
    from kge.api.options import InputOptions, SourceOptions

Inputs = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="INPUT...",
        help="Wikibase JSON, item IDs or a list of them, RDF, a table (CSV, xlsx, Parquet), or -.",
    ),
]
Sparql = Annotated[
    str | None, typer.Option(metavar="QUERY|FILE", help="Read the items that a query selects.")
]
WikibaseUrl = Annotated[
    str | None, typer.Option("--wikibase", metavar="URL", help="The graph, if it is not Wikidata.")
]
Classes = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="Entities that the input's statements name, such as classes."
    ),
]
Contact = Annotated[
    str | None, typer.Option(help="Your e-mail address or user page, for the User-Agent header.")
]
TargetLanguages = Annotated[
    list[str] | None, typer.Option("--to", help="Target languages, such as de,ja.")
]
ConfigName = Annotated[
    str,
    typer.Option(
        "--config", metavar="PRESET|FILE", help="offline, laptop, gpu, open, paper, or a TOML file."
    ),
]
RunDirectory = Annotated[Path, typer.Argument(metavar="RUN", help="The run directory.")]
ReviewerLanguages = Annotated[
    str, typer.Option(help="The languages that the reviewer reads, such as en,fr.")
]
Encoding = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The code page of text that is not Unicode, such as cp1252."),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column", metavar="ROLE=HEADING", help="What a column holds, such as id=SKU or de=Titel."
    ),
]
InputLanguage = Annotated[
    str | None, typer.Option(metavar="CODE", help="The language of terms that do not state one.")
]
Endpoint = Annotated[
    str | None, typer.Option(metavar="URL", help="Read RDF from this SPARQL endpoint.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Limit = Annotated[int | None, typer.Option(min=1, help="Read only this many entities.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Change any setting, such as sources.nllb.device=cpu."
    ),
]


def parse_assignments(assignments: list[str] | None) -> dict[str, Any]:
    """Parse KEY=VALUE options into nested tables. A value that is not TOML is a string."""
    settings: dict[str, Any] = {}
    for assignment in assignments or ():
        path, equals, text = assignment.partition("=")
        *tables, key = path.strip().split(".")
        table = settings
        for name in tables:
            table = table.setdefault(name, {})
            if not isinstance(table, dict):
                raise ConfigError(f"--set {path}: {name} is not a table")
        if not equals:
            raise ConfigError(f"--set: expected KEY=VALUE, got {assignment!r}")
        try:
            table[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            table[key] = text
    return settings


def parse_columns(assignments: list[str] | None) -> dict[str, str]:
    """Parse ROLE=HEADING options."""
    parts = [assignment.partition("=") for assignment in assignments or ()]
    if invalid := [role for role, equals, _ in parts if not equals]:
        raise ConfigError(f"--column: expected ROLE=HEADING, got {invalid[0]!r}")
    return {role.strip(): heading.strip() for role, _, heading in parts}


def build_input_options(
    encoding: str | None, columns: list[str] | None, language: str | None, endpoint: str | None
) -> InputOptions:
    """Return the keyword options that say how inputs are read."""
    return {
        "encoding": encoding,
        "columns": parse_columns(columns),
        "input_language": language,
        "endpoint": endpoint,
    }


def build_source_options(
    config: str,
    limit: int | None,
    sparql: str | None,
    wikibase: str | None,
    classes: Path | None,
    contact: str | None,
    assignments: list[str] | None,
) -> SourceOptions:
    """Return the keyword options shared by the commands that query sources."""
    return {
        "config": config,
        "limit": limit,
        "sparql": sparql,
        "wikibase": wikibase,
        "classes": classes,
        "contact": contact,
        "settings": parse_assignments(assignments),
    }
