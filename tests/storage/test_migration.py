import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from kge.errors import RunError
from kge.storage.location import open_store
from kge.storage.run_directory import open_exclusive_store
from tests.helpers import ROOT


def describe_schema(directory):
    """Return the store's revision, and the columns and options of every table and index."""
    with closing(sqlite3.connect(directory / "store.sqlite")) as connection:

        def fetch_rows(query):
            return connection.execute(query).fetchall()

        description = {"revision": fetch_rows("SELECT * FROM alembic_version")}
        for kind, name, sql in fetch_rows("SELECT type, name, sql FROM sqlite_master"):
            if kind == "table":
                options = fetch_rows(f"PRAGMA table_list({name})")
                description[name] = fetch_rows(f"PRAGMA table_xinfo({name})"), options
            else:
                description[name] = fetch_rows(f"PRAGMA index_xinfo({name})"), sql
        return description


@pytest.fixture
def new_run():
    (directory := Path("new")).mkdir()
    with open_store(directory):
        return directory


def test_new_store_equals_migrated_released_store(new_run):
    released_run = shutil.copytree(ROOT / "tests/released/f5138c1/run", Path("released"))
    with open_store(released_run):
        pass
    assert describe_schema(new_run) == describe_schema(released_run)


def test_new_and_current_stores_are_opened_without_slow_imports():
    script = """
import sys, pathlib
from kge.storage.location import open_store
for _ in range(2):
    with open_store(pathlib.Path()):
        assert not {"alembic", "sqlalchemy.dialects.postgresql"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_postgres_store_has_partial_indexes(database):
    query = (
        "SELECT count(*) FROM pg_indexes WHERE schemaname = current_schema AND indexdef ~ 'WHERE'"
    )
    with open_exclusive_store(Path("run"), database) as store, store.engine.connect() as connection:
        assert connection.exec_driver_sql(query).scalar() == 3


def test_store_of_unknown_revision_is_rejected(new_run):
    with closing(sqlite3.connect(new_run / "store.sqlite")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(RunError, match="9999 was written by a newer kge"), open_store(new_run):
        pass
