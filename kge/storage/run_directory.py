"""The run directory: its files, its lock, and the public `Run` class."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import msgspec
import tomli_w
from filelock import FileLock, Timeout

from kge.config.schema import Config
from kge.errors import ConfigError, RunError
from kge.graph.wikibase import WikibaseClient, WikibaseSettings
from kge.io.contact import remember_contact
from kge.io.files import PathLike, open_atomic, write_json
from kge.io.run_files import (
    CONFIG_FILE,
    LOCK_FILE,
    PROPOSALS_FILE,
    RESULT_FILES,
    STORE_FILE,
    SUMMARY_FILE,
    has_store,
)
from kge.settings import parse_language_codes, read_toml
from kge.sources.budget import BudgetSettings
from kge.storage.location import initialize_store_location, open_store
from kge.storage.rows import decode_proposal
from kge.storage.run_store import RunStore, create_lock_error
from kge.storage.summary import Summary
from kge.terms import Proposal

DEFAULT_RUNS_DIRECTORY = Path("runs")


class Run:
    """A run directory whose results have been written.

    Attributes:
        folder: The path of the run directory.
        summary: The contents of its `summary.json`.

    Raises:
        RunError: If `folder` has no readable `summary.json`.
    """

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        try:
            self.summary = msgspec.json.decode(
                (self.folder / SUMMARY_FILE).read_bytes(), type=Summary
            )
        except (OSError, msgspec.DecodeError) as error:
            raise RunError(
                f"{folder} contains no results: it has no readable {SUMMARY_FILE}. "
                "If the run was interrupted, repeat its command to resume it."
            ) from error

    def proposals(self) -> Iterator[Proposal]:
        """Yield the proposals in input order, then by language and field, best first."""
        with (self.folder / PROPOSALS_FILE).open("rb") as lines:
            yield from map(decode_proposal, lines)

    def select_languages(self, requested: str | Iterable[str] | None = None) -> list[str]:
        """Return the `requested` language codes, by default all of the run's target languages."""
        codes = parse_language_codes(requested or ())
        if unknown_codes := [code for code in codes if code not in self.summary.languages]:
            raise ConfigError(
                f"This run is for {', '.join(self.summary.languages)}, not for {unknown_codes[0]}."
            )
        return codes or list(self.summary.languages)

    def create_wikibase_client(self, contact: str | None = None) -> WikibaseClient:
        """Create a client for the run's graph.

        Only the `wikibase` table is validated: files that other settings name may no longer exist.
        """
        config_path = self.folder / CONFIG_FILE
        config = read_toml(config_path)
        settings = WikibaseSettings.parse(config.get("wikibase", {}), str(config_path))
        return WikibaseClient(settings, contact or config.get("contact"))

    def open_store(self) -> AbstractContextManager[RunStore]:
        """Open the store without locking the directory, so a resume or re-rank can run as well."""
        if not has_store(self.folder):
            raise RunError(f"The store of {self.folder} is missing: {STORE_FILE} does not exist.")
        return open_store(self.folder)

    def __repr__(self) -> str:
        return (
            f"<Run {self.folder}: {self.summary.entities} entities, "
            f"{self.summary.proposal_count} proposals>"
        )


RunLike = Run | PathLike


def open_run(run: RunLike) -> Run:
    """Return a newly loaded `Run`, because a re-rank may have changed the summary of `run`."""
    return Run(run.folder if isinstance(run, Run) else run)


@contextmanager
def open_exclusive_store(directory: Path, database: str | None = None) -> Iterator[RunStore]:
    """Open or create the store of `directory`, and lock it against other kge commands."""
    existing_files = [name for name in RESULT_FILES if (directory / name).exists()]
    if existing_files and not has_store(directory):
        raise RunError(
            f"{directory} is not a run directory, and its {existing_files[0]} would be "
            "overwritten. Choose another directory with --run."
        )
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock = FileLock(directory / LOCK_FILE, timeout=0).acquire()
    except Timeout as error:
        raise create_lock_error(directory) from error
    except OSError as error:
        raise RunError(f"Cannot write to {directory}: {error.strerror}.") from error
    with lock:
        initialize_store_location(directory, database)
        with open_store(directory) as store:
            store.acquire_write_lock()
            yield store


def write_config(directory: Path, config: Config) -> None:
    """Store `config` without its keys. The contact is remembered outside `directory` instead."""
    with open_atomic(directory / CONFIG_FILE) as file:
        file.write(tomli_w.dumps(config.to_stored_table()))
    remember_contact(config.contact)


def read_budget(directory: Path) -> BudgetSettings:
    """Return the limits that the run in `directory` was last started with, if any."""
    path = directory / CONFIG_FILE
    table = read_toml(path).get("budget", {}) if path.is_file() else {}
    return BudgetSettings.parse(table, str(path), ("budget",))


def write_results(directory: Path, store: RunStore, summary: Summary) -> Run:
    with open_atomic(directory / PROPOSALS_FILE) as file:
        file.writelines(store.iter_proposal_text())
    write_json(directory / SUMMARY_FILE, summary)
    return Run(directory)
