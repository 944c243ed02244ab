"""The names of the files in a run directory."""

from fnmatch import fnmatch
from pathlib import Path

STORE_FILE = "store.sqlite"
POINTER_FILE = "store.json"  # Replaces `STORE_FILE` if the store is in PostgreSQL.
LOCK_FILE = ".lock"
CONFIG_FILE = "config.toml"
SUMMARY_FILE = "summary.json"
PROPOSALS_FILE = "proposals.jsonl"
REPORT_FILE = "report.html"
CLASSES_FILE = "classes.sqlite"
QUERY_RESULT_FILE = "query-{checksum}.txt"
RESULT_FILES = (CONFIG_FILE, SUMMARY_FILE, PROPOSALS_FILE, REPORT_FILE, CLASSES_FILE)

_FILE_PATTERNS = (
    *RESULT_FILES,
    POINTER_FILE,
    LOCK_FILE,
    f"{STORE_FILE}*",  # SQLite keeps its logs beside a database.
    f"{CLASSES_FILE}*",
    "classes.json",  # Written by version 0.1.
    QUERY_RESULT_FILE.format(checksum="*"),
)


def has_store(directory: Path) -> bool:
    return (directory / STORE_FILE).exists() or (directory / POINTER_FILE).exists()


def is_run_file(path: Path) -> bool:
    """Return whether `path` is in a run directory, and has a name that the run may write."""
    is_match = any(fnmatch(path.name.lower(), pattern) for pattern in _FILE_PATTERNS)
    return is_match and has_store(path.parent)
