"""The validated configuration of a run."""

import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    DirectoryPath,
    Field,
    FilePath,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    SerializeAsAny,
    field_validator,
    model_validator,
)

from kge.errors import ConfigError
from kge.graph.gaps import SpecialKind
from kge.graph.settings import InputSettings
from kge.graph.wikibase import WikibaseSettings
from kge.io.credentials import replace_with_references
from kge.ranking.settings import RankingSettings
from kge.settings import LanguageCode, Settings, split_list
from kge.sources.base import SourceSettings
from kge.sources.budget import BudgetSettings, PricedSourceSettings
from kge.terms import Field as TermField

_FIELDS_BY_OPTION: dict[str, TermField] = {
    "labels": "label",
    "aliases": "alias",
    "descriptions": "description",
}


def _validate_database_url(text: str) -> str:
    # A command that opens no run does not need SQLAlchemy, which is slow to import.
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    try:
        url = make_url(text)
    except ArgumentError, ValueError:
        url = None
    if url is None or url.get_backend_name() not in {"postgresql", "postgres"}:
        raise ValueError("expected a URL such as postgresql://user@host/database")
    # Inspect the text: an unescaped "@" or "/" moves a password into another part of `url`.
    user_info = text.partition("://")[2].rpartition("@")[0]
    if ":" in user_info or any("password" in key.lower() for key in url.query):
        raise ValueError(
            "the URL is written to the run directory, so it must not contain a password. "
            "Put the password in ~/.pgpass, or in the environment variable PGPASSWORD"
        )
    return text


class EarlyStoppingSettings(Settings):
    """The `[asking]` table: when a label is settled, so that expensive sources can skip it."""

    # Whether to disable early stopping and query every source about every gap.
    everyone: bool = False
    # A label is settled once the shipped confidence model gives it this probability.
    settled_at: float = Field(0.85, ge=0.5, le=1)
    # It is also settled at probability 0.7 with this many more votes than any other candidate.
    lead: PositiveInt = 2


class WorkerSettings(Settings):
    """The `[workers]` table: where work items are processed. It never affects the proposals."""

    count: NonNegativeInt | None = None  # None chooses automatically; 0 uses no worker.
    ray: str | None = None  # HOST:PORT of a running Ray cluster, or "auto".
    cpus: PositiveInt | None = None  # Per Ray worker.
    gpus: NonNegativeFloat | None = None  # Per Ray worker.

    @model_validator(mode="after")
    def _check_ray_settings(self) -> Self:
        if self.ray and not re.fullmatch(r"auto|[^\s/]+:[0-9]+", self.ray):
            raise ValueError('`ray` must be the HOST:PORT of a running cluster, or "auto"')
        if not self.ray and (self.cpus or self.gpus is not None):
            raise ValueError("`cpus` and `gpus` are Ray resource requests, so they require `ray`")
        if self.ray and self.count == 0:
            raise ValueError("`count` must be at least 1 when `ray` is set, got 0")
        return self


class Config(Settings):
    """The top-level table of a configuration file."""

    to: tuple[LanguageCode, ...] = ()
    fields: tuple[Literal["labels", "aliases", "descriptions"], ...] = Field(
        ("labels",), min_length=1
    )
    skip: tuple[SpecialKind, ...] = get_args(SpecialKind)
    audit: bool = False
    contact: str | None = None
    classes: FilePath | None = None
    prompts: DirectoryPath | None = None
    input: InputSettings = InputSettings()
    wikibase: WikibaseSettings = WikibaseSettings()
    ranking: RankingSettings = RankingSettings()
    asking: EarlyStoppingSettings = EarlyStoppingSettings()
    budget: BudgetSettings = BudgetSettings()
    database: Annotated[str, AfterValidator(_validate_database_url)] | None = None
    workers: WorkerSettings = WorkerSettings()
    sources: dict[str, SerializeAsAny[SourceSettings]] = Field(min_length=1)

    @field_validator("to", "fields", "skip", mode="before")
    @classmethod
    def _split_list_option(cls, value: Any) -> Any:
        if isinstance(value, str | list | tuple) and all(isinstance(part, str) for part in value):
            return [part.lower() for part in split_list(value)]
        return value

    @field_validator("to", "fields", "skip")
    @classmethod
    def _sort_and_deduplicate(cls, values: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(sorted(set(values)))

    @property
    def requested_fields(self) -> frozenset[TermField]:
        return frozenset(_FIELDS_BY_OPTION[option] for option in self.fields)

    def to_stored_table(self) -> dict[str, Any]:
        """Return the table for a run's `config.toml`, which has no contact address or API key."""
        table = self.model_dump(mode="json", exclude={"contact"}, exclude_none=True)
        return replace_with_references(table)

    def inherit_budget(self, previous_budget: BudgetSettings) -> Self:
        """Return a copy whose unset limits are those of `previous_budget`.

        Raises:
            ConfigError: A cost limit is inherited, but a source has no prices.
        """
        budget = previous_budget.model_copy(update=self.budget.model_dump(exclude_none=True))
        config = self.model_copy(update={"budget": budget})
        config.check_prices()
        return config

    def check_prices(self) -> None:
        """Raise `ConfigError` if there is a cost limit, and a source whose cost is unknown."""
        missing_keys = [
            f"sources.{name}.{key}"
            for name, settings in self.sources.items()
            if isinstance(settings, PricedSourceSettings)
            for key in settings.find_missing_prices()
        ]
        if missing_keys and "cost" in self.budget.get_limits():
            raise ConfigError(
                f"budget.cost = {self.budget.cost} cannot be enforced without prices. Set "
                f"{', '.join(missing_keys)} (0 for a free service), or budget.cost=unlimited."
            )
