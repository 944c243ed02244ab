"""A real PostgreSQL on loopback, with password authentication."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests import run_helpers
from tests.servers import find_free_port

PASSWORD = "throwaway-test-password"


class PostgresServer:
    def __init__(self, bin_directory, directory):
        self._bin_directory, self._directory = bin_directory, directory
        self.port = find_free_port()
        self.url = f"postgresql://kge@127.0.0.1:{self.port}/postgres"
        self._user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        (directory / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(directory, self._user)
        # Not the C locale, so that text sorts differently than in SQLite.
        locale = ["--locale=C.UTF-8", "--locale-provider=icu", "--icu-locale=en"]
        self._run("initdb", "-N", "-U", "kge", "-A", "scram-sha-256", "--pwfile=password", *locale)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self._directory} -c fsync=off"
        self._run("pg_ctl", "-l", "log", "-o", options, "-w", "start")

    def stop(self, mode="immediate"):
        self._run("pg_ctl", "-m", mode, "-w", "stop")

    def execute(self, statement):
        import psycopg

        with psycopg.connect(self.url, password=PASSWORD, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def list_schemas(self):
        rows = self.execute("SELECT nspname FROM pg_namespace WHERE nspname LIKE 'kge%'")
        return [name for (name,) in rows]

    def _run(self, program, *arguments):
        command = [self._bin_directory / program, "-D", self._directory / "data", *arguments]
        subprocess.run(
            command, user=self._user, cwd=self._directory, check=True, capture_output=True
        )


@contextmanager
def run_postgres_server():
    if not (bin_directory := max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)):
        pytest.skip("PostgreSQL is not installed: run .ci/install-servers")
    # Not under pytest's temporary directory, which the `postgres` user cannot access.
    with tempfile.TemporaryDirectory() as directory:
        server = PostgresServer(bin_directory, Path(directory))
        server.start()
        try:
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgres():
    with run_postgres_server() as server:
        yield server


@pytest.fixture
def database(postgres, monkeypatch):
    """The URL of an empty database."""
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    for schema in postgres.list_schemas():
        postgres.execute(f"DROP SCHEMA {schema} CASCADE")
    return postgres.url


@pytest.fixture(params=["sqlite", "postgres"])
def store_backend(request, monkeypatch):
    """Runs a test twice, with the runs of `tests.run_helpers` in each kind of store."""
    if request.param == "postgres":
        monkeypatch.setitem(
            run_helpers.DEFAULT_OPTIONS, "database", request.getfixturevalue("database")
        )
