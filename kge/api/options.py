"""The keyword options of the public functions, and their conversion to a configuration."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypedDict

from kge.config.loading import ConfigLike, load_config
from kge.config.schema import Config
from kge.errors import ConfigError
from kge.graph.format_detection import Inputs, open_inputs
from kge.graph.inputs import Input
from kge.graph.wikibase import WikibaseClient
from kge.io.files import PathLike
from kge.settings import StringList, check_limit


class Options(TypedDict, total=False):
    """Options of every function. One that is omitted or None comes from the configuration."""

    config: ConfigLike  # A preset name, a TOML file or a dictionary.
    settings: Mapping[str, Any]  # Configuration keys that override `config`.
    contact: str | None
    wikibase: str | None


class InputOptions(Options, total=False):
    """Options of functions that read entities."""

    sparql: str | None  # A query, or the path of a query file.
    limit: int | None
    encoding: str | None  # The code page of text files that are not Unicode.
    columns: Mapping[str, str] | None  # A table's heading for each role, such as "id" or "de".
    input_language: str | None  # The language of terms that do not state one.
    endpoint: str | None  # The URL of a SPARQL endpoint to read.


class SourceOptions(InputOptions, total=False):
    """Options of functions that query sources and rank their votes."""

    rho: int | None
    classes: PathLike | None
    glossary: PathLike | None  # The file of a `glossary` source to add.
    database: str | None  # A PostgreSQL URL, for the run store and the answer cache.


class JobOptions(SourceOptions, total=False):
    """Options of `enhance` and `estimate`."""

    fields: StringList | None
    audit: bool | None
    min_confidence: float | None
    workers: int | None
    ray: str | None  # The address of a running Ray cluster, or "auto".


class PreparedJob(NamedTuple):
    inputs: list[Input]
    config: Config
    limit: int | None


def check_options(options: Mapping[str, Any], supported: Any) -> None:
    """Raise `TypeError` for a keyword that the `supported` TypedDict does not declare."""
    if unsupported := options.keys() - supported.__optional_keys__:
        raise TypeError(f"Unsupported option: {', '.join(sorted(unsupported))}")


def build_config(to: StringList | None, options: Mapping[str, Any]) -> Config:
    top_level_keys = ("fields", "audit", "classes", "contact", "database")
    overrides = {key: options.get(key) for key in top_level_keys} | {
        "to": to,
        "input": {key: options.get(key) for key in ("encoding", "columns", "endpoint")}
        | {"language": options.get("input_language")},
        "workers": {"count": options.get("workers"), "ray": options.get("ray")},
        "wikibase": {"url": options.get("wikibase")},
        "ranking": {key: options.get(key) for key in ("rho", "min_confidence")},
    }
    if glossary := options.get("glossary"):
        overrides["sources"] = {"glossary": {"file": glossary, "encoding": options.get("encoding")}}
    return load_config(options.get("config", "laptop"), options.get("settings", {}), overrides)


def prepare_job(inputs: Inputs, to: StringList | None, options: Mapping[str, Any]) -> PreparedJob:
    """Build the configuration and open the inputs."""
    config = build_config(to, options)
    if not config.to:
        raise ConfigError("`to` is empty: specify the target languages, such as --to de,ja.")
    limit = options.get("limit")
    check_limit(limit)
    wikibase = WikibaseClient(config.wikibase, config.contact)
    opened_inputs = open_inputs(inputs, wikibase, options.get("sparql"), config.input)
    return PreparedJob(opened_inputs, config, limit)
