"""The plug-in interface: the base classes of a source and of its settings."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self, cast

from pydantic import NonNegativeInt

from kge.io.retry import CallLimits
from kge.terms import Answer, Entity, Family, Field, Gap, Request, SourceKind, Usage, Vote

FINAL_STAGE = 99  # For judges that must follow every proposer.
PROBE_TIMEOUT_SECONDS = 5  # A service that is slow to answer the start-up probe may still work.
TRUNCATED_REASON = "cut off"


class SourceSettings(CallLimits):
    """A `[sources.NAME]` table. Subclass it to add keys or change the default call limits.

    Attributes:
        type: The name of a built-in source or of a `kge.sources` entry point.
        stage: When the source is queried; lower stages come first. None selects the default
            stage of the source's family.
        trusted: Whether the source's terms outrank those of all other sources.
        operational: Keys that affect throughput or cost but not the answers. They are excluded
            from `identity`, so they may change when a run is resumed.
        path_keys: Keys whose value may be a path. In a configuration file, such a value is
            resolved against the file's directory if the resulting path exists.
    """

    type: str
    stage: NonNegativeInt | None = None
    trusted: bool = False

    operational: ClassVar[frozenset[str]] = frozenset({*CallLimits.model_fields, "trusted"})
    path_keys: ClassVar[frozenset[str]] = frozenset(
        {"calibration", "classes", "model", "prompts", "tokenizer"}
    )

    @classmethod
    def get_inherited_values(
        cls, name: str, tables_by_source: Mapping[str, Mapping[str, Any]]
    ) -> dict[str, Any]:
        """Return default values that this source takes from the tables of other sources.

        Args:
            name: The name of this source in the configuration.
            tables_by_source: The unvalidated table of every enabled source, by name.

        Returns:
            Values by key, which the source's own table overrides. Empty by default.
        """
        return {}

    def identity(self) -> dict[str, Any]:
        """Return the settings that determine the answers.

        Returns:
            The JSON values of all keys that are neither `operational` nor at their default.
            They are part of the cache key, and must be equal for a run to be resumed.
        """
        return self.model_dump(mode="json", exclude=set(self.operational), exclude_defaults=True)

    def get_model_fingerprint(self) -> str:
        """Return a version of the source's model that is known without constructing the source.

        Returns:
            A string whose change invalidates stored calibrations. Empty by default.
        """
        return ""

    def limit_threads(self, thread_count: int) -> Self:
        """Return the settings for a worker that shares its machine with other workers.

        Args:
            thread_count: The number of CPU cores available to the worker.

        Returns:
            By default, a copy with `threads` set to `thread_count` if the settings have an
            `operational` key of that name whose value is None, and otherwise `self`.
        """
        if "threads" in self.operational and getattr(self, "threads", 0) is None:
            return self.model_copy(update={"threads": thread_count})
        return self


@dataclass(frozen=True)
class Context:
    """The top-level settings that a source may need.

    Attributes:
        prompts: A directory whose files override the packaged prompts.
        contact: The user's contact address, for the User-Agent header.
    """

    prompts: Path | None = None
    contact: str | None = None


class Source[SettingsT: SourceSettings, QuestionT](ABC):
    """A proposer or judge of terms. A subclass must set `family` and implement `answer`.

    Attributes:
        family: The group of correlated sources that this one belongs to. It selects the
            default stage, and early stopping skips only the mt, llm and search families.
        kind: Identifies a built-in source to the ranker. Plug-ins leave it at "generic".
        settings_type: The class that validates the source's configuration table.
        is_judge: Whether the source scores `Request.candidates` instead of proposing terms.
            A judge is queried after the proposers of its stage.
        cached: Whether answers are stored in the answer cache.
        needs_classes: Whether the source reads `Request.classes`. Collecting class labels
            takes two extra passes over the input.
        needs_statements: Whether a `cached` source reads `Entity.statements`, `values_by_id` or
            `taxon_name`. Otherwise they are removed, so that they are not part of a cache key.
        is_remote: Whether the source calls an external service. Such a source is included in
            a dry run, and is called only by the driver process, never by a worker.
        shares_model: Whether one instance answers for all workers, so that its model is loaded
            once. A worker constructs the source to call `questions`, but does not start it.
        only_for: A field that must be requested. Otherwise the source is not constructed, so
            its model is not downloaded.
        only_beside_generators: Whether the source is omitted unless a source of the mt, llm or
            search family is configured.
        batch_size: The maximum number of questions per call of `answer`.
        multilingual: Whether a request may contain gaps in several languages.
        fingerprint: Everything besides the settings that affects the answers, such as a model
            version. Set it in `__init__`. A change invalidates cached answers and prevents a
            run from being resumed.
    """

    family: ClassVar[Family]
    kind: ClassVar[SourceKind] = "generic"
    settings_type: ClassVar[type[SourceSettings]] = SourceSettings
    is_judge: ClassVar[bool] = False
    cached: ClassVar[bool] = True
    needs_classes: ClassVar[bool] = False
    needs_statements: ClassVar[bool] = False
    is_remote: ClassVar[bool] = False
    shares_model: ClassVar[bool] = False
    only_for: ClassVar[Field | None] = None
    only_beside_generators: ClassVar[bool] = False
    batch_size = 1
    multilingual = False
    fingerprint = ""

    def __init__(self, settings: SettingsT, context: Context) -> None:
        """Check that the source is usable. Slow loading belongs in `start`.

        Args:
            settings: The validated `[sources.NAME]` table.
            context: The top-level settings.

        Raises:
            SourceUnavailableError: A model, file or API key is missing.
        """
        self.settings = settings
        self.context = context

    @classmethod
    def has_local_model(cls) -> bool:
        """Return whether the source runs a model that occupies a GPU or every CPU core.

        Returns:
            True to give each Ray worker a GPU or a whole machine and, unless `shares_model` is
            set, to disable automatic worker processes. By default, True for a source that is
            `cached` and not `is_remote`.
        """
        return cls.cached and not cls.is_remote

    @classmethod
    def is_precalibrated(cls, settings: SettingsT, languages: Sequence[str]) -> bool:
        """Return whether the shipped confidence model was fitted to this source's votes.

        Args:
            settings: The source's settings.
            languages: The codes of the target languages.

        Returns:
            False by default, so that confidence counts as uncalibrated until `kge calibrate`
            has been run.
        """
        return False

    async def start(self) -> None:  # noqa: B027
        """Load the model or connect to the service. Not called by dry runs or re-ranking.

        Raises:
            SourceUnavailableError: The source cannot start, which stops the run.
        """

    async def close(self) -> None:  # noqa: B027
        """Release what `start` acquired. Not called if `start` raised, which must clean up."""

    def serves(self, language: str) -> bool:
        """Return whether the source supports a target language.

        Args:
            language: A Wikidata language code.

        Returns:
            False to receive no requests for `language`. True by default.
        """
        return True

    def describe_unserved_language(self, language: str) -> str | None:
        """Return advice about a target language for which `serves` returns False.

        Args:
            language: A Wikidata language code.

        Returns:
            A message that is logged unless an mt, llm or search source is configured.
            None, the default, logs nothing.
        """
        return None

    def questions(self, request: Request) -> Sequence[QuestionT]:
        """Convert a request into the questions that are passed to `answer`.

        Args:
            request: The masked entity and its gaps.

        Returns:
            JSON-serializable questions, by default `[request]`. For a `cached` source, a
            question's JSON is its cache key, and equal questions are answered only once.
        """
        return [cast(QuestionT, request)]

    def voter(self, question: QuestionT) -> str | None:
        """Identify the voter of a question, for a source that has several.

        Args:
            question: A question returned by `questions`.

        Returns:
            The voter's name. Early stopping queries the voters one after another. By default
            None, which sends all questions of a request together.
        """
        return None

    def cache_identity(self) -> object:
        """Return everything besides the question that determines an answer.

        Returns:
            A JSON-serializable part of every cache key. By default, the settings' `identity`
            and the `fingerprint`.
        """
        return self.settings.identity(), self.fingerprint

    def estimate(self, question: QuestionT, *, at_most: bool = False) -> Usage | None:
        """Estimate the cost of answering a question.

        Args:
            question: A question returned by `questions`.
            at_most: Whether to return an upper bound, which the budget reserves, instead of
                the expected cost, which a dry run reports.

        Returns:
            The usage, or None if the question is free. By default, one request if `is_remote`.
        """
        return Usage(requests=1) if self.is_remote else None

    @abstractmethod
    async def answer(self, questions: Sequence[QuestionT]) -> Sequence[Answer]:
        """Answer a batch of questions.

        Args:
            questions: At most `batch_size` questions.

        Returns:
            One answer per question, in the same order. An empty `Answer` abstains.

        Raises:
            CallError: The whole batch failed. It is retried if the error is transient.
        """

    async def run_self_test(self, name: str, languages: Sequence[str]) -> str | None:
        """Run additional checks for `kge doctor`, between `start` and `close`.

        Args:
            name: The name of this source in the configuration, for use in messages.
            languages: The target languages that the source serves.

        Returns:
            A sentence to append to the diagnosis, or None, the default.

        Raises:
            KgeError: A check failed. The message is shown as the diagnosis.
        """
        return None


class GraphSource(Source[SourceSettings, Request]):
    """A source that derives its votes from the entity alone, faster than a cache lookup."""

    family = "graph"
    cached = False
    batch_size = 4096

    @classmethod
    def is_precalibrated(cls, settings: SourceSettings, languages: Sequence[str]) -> bool:
        """Return True for the built-in graph sources, each of which has its own `kind`."""
        return cls.kind != "generic"

    async def answer(self, questions: Sequence[Request]) -> list[Answer]:
        return [Answer(tuple(self.votes(request.entity, request.gaps[0]))) for request in questions]

    @abstractmethod
    def votes(self, entity: Entity, gap: Gap) -> Iterator[Vote]:
        """Generate the votes for one gap.

        Args:
            entity: The masked entity.
            gap: The target language and the requested fields.

        Yields:
            At most one vote per name.
        """
