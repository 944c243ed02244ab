"""SQLite and PostgreSQL engines whose transactions stay atomic if the client or server crashes."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import batched
from pathlib import Path
from typing import Any

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    Executable,
    Row,
    Table,
    create_engine,
    event,
    func,
    make_url,
    select,
)
from sqlalchemy.exc import DBAPIError
from tenacity import (
    RetryCallState,
    Retrying,
    retry,
    retry_if_exception,
    retry_if_exception_type,
    stop_after_attempt,
    stop_after_delay,
    wait_fixed,
)

from kge.errors import RunError
from kge.io.extras import import_extra

log = logging.getLogger(__name__)

SQL_BATCH_SIZE = 500  # Keeps an IN list below every database's parameter limit.
_RECONNECT_TIMEOUT_SECONDS = 120
_DEFAULT_POSTGRES_OPTIONS = {"connect_timeout": "10", "application_name": "kge"}


def open_sqlite(path: Path, page_size: int = 4096) -> Engine:
    """`page_size` is in bytes, and applies only if the database is new."""
    # The driver's implicit transactions exclude schema changes, so BEGIN is issued explicitly.
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"isolation_level": None, "timeout": 60},
    )

    @event.listens_for(engine, "connect")
    def set_pragmas(connection: Any, _record: object) -> None:
        connection.execute(f"PRAGMA page_size = {page_size}")
        connection.execute("PRAGMA journal_mode = WAL")  # A writer never blocks readers.
        connection.execute("PRAGMA synchronous = NORMAL")

    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    return engine


def open_postgres(database_url: str, schema: str, isolation_level: str) -> Engine:
    """Return an engine for the tables in `schema` that reconnects after a server restart."""
    psycopg = import_extra("psycopg", "postgres")
    url = make_url(database_url).set(drivername="postgresql+psycopg")
    url = url.set(query=_DEFAULT_POSTGRES_OPTIONS | dict(url.query) | {"client_encoding": "utf8"})
    engine = create_engine(url, isolation_level=isolation_level, pool_pre_ping=True)
    # Until the first connection succeeds, a wrong URL is more likely than a restart.
    reconnect_timeout_seconds = 0

    def log_first_retry(state: RetryCallState) -> None:
        if state.attempt_number == 1:
            log.warning(
                "%s is not responding. Retrying for %d s.", database_url, reconnect_timeout_seconds
            )

    @event.listens_for(engine, "do_connect")
    def open_connection(_dialect: object, _record: object, args: Any, kwargs: Any) -> object:
        nonlocal reconnect_timeout_seconds
        retrying = Retrying(
            retry=retry_if_exception_type(psycopg.OperationalError),
            stop=stop_after_delay(reconnect_timeout_seconds),
            wait=wait_fixed(0.5),
            before_sleep=log_first_retry,
            reraise=True,
        )
        try:
            connection = retrying(psycopg.connect, *args, **kwargs)
        except psycopg.OperationalError:
            reconnect_timeout_seconds = 0  # Otherwise each cleanup step would wait again.
            raise
        reconnect_timeout_seconds = _RECONNECT_TIMEOUT_SECONDS
        connection.execute("SELECT set_config('search_path', quote_ident(%s), false)", [schema])
        # With default keepalives, a client that loses power holds its locks for two hours.
        connection.execute("SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 5")
        connection.commit()
        return connection

    return engine


def is_postgres(database: Engine | Connection) -> bool:
    return database.dialect.name == "postgresql"


def acquire_advisory_lock(connection: Connection, function_name: str) -> Any:
    """Call the PostgreSQL advisory lock function `function_name`, keyed on the current schema."""
    lock_key = func.hashtextextended(func.current_setting("search_path"), 0)
    return connection.scalar(select(getattr(func, function_name)(lock_key)))


def insert_rows(
    connection: Connection,
    table: Table,
    rows: Sequence[tuple[Any, ...]],
    *,
    skip_duplicates: bool = False,
) -> None:
    """Insert `rows`, which have a value for each column of `table`, in order."""
    if not rows:
        return
    if is_postgres(connection):  # Its column types may convert their values.
        from sqlalchemy.dialects.postgresql import insert

        statement = insert(table).on_conflict_do_nothing() if skip_duplicates else insert(table)
        keys = table.c.keys()
        connection.execute(statement, [dict(zip(keys, row, strict=True)) for row in rows])
    else:  # Three times as fast as through SQLAlchemy's parameter processing.
        names = ", ".join(f'"{column.name}"' for column in table.c)
        placeholders = ", ".join("?" * len(table.c))
        verb = "INSERT OR IGNORE" if skip_duplicates else "INSERT"
        sql = f"{verb} INTO {table.name} ({names}) VALUES ({placeholders})"
        connection.exec_driver_sql(sql, list(rows))


def fetch_in_batches(
    connection: Connection, query: Executable, values: Iterable[object]
) -> Iterator[Row[*tuple[Any, ...]]]:
    """Yield the rows of `query`, binding `values` to its parameter "batch" in slices."""
    for batch in batched(values, SQL_BATCH_SIZE):
        yield from connection.execute(query, {"batch": batch}).all()


def execute_in_batches(
    connection: Connection, statement: Executable, values: Iterable[object], **parameters: object
) -> None:
    """Execute `statement`, binding `values` to its parameter "batch" in slices."""
    for batch in batched(values, SQL_BATCH_SIZE):
        connection.execute(statement, {"batch": batch, **parameters})


# Decorates an idempotent transaction: its first commit may have succeeded before the disconnect.
retry_on_disconnect = retry(
    retry=retry_if_exception(
        lambda error: isinstance(error, DBAPIError) and error.connection_invalidated
    ),
    stop=stop_after_attempt(5),
    reraise=True,
)


@contextmanager
def translate_database_errors(location: object) -> Iterator[None]:
    """Convert driver errors into a `RunError` that names the database at `location`."""
    try:
        yield
    except DBAPIError as error:
        cause = str(error.orig).partition("\n")[0]
        raise RunError(
            f"Cannot use {location}: {cause}. Finished work is kept; "
            "fix the error and run the same command again."
        ) from error
