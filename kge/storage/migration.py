"""Creates a run store at the latest schema revision, or upgrades it to that revision."""

import threading

import sqlalchemy as sa

from kge.errors import RunError
from kge.storage import schema

_ALEMBIC_LOCK = threading.Lock()  # Alembic keeps its state in module globals.
# Alembic's own table. Importing Alembic takes longer than most commands take to run.
_versions = sa.Table(
    "alembic_version",
    sa.MetaData(),
    sa.Column("version_num", sa.String(32)),
    sa.PrimaryKeyConstraint("version_num", name="alembic_version_pkc"),
)


def upgrade_schema(connection: sa.Connection, location: str) -> None:
    if not sa.inspect(connection).has_table(_versions.name):
        schema.metadata.create_all(connection, checkfirst=False)
        _versions.create(connection)
        connection.execute(_versions.insert(), {"version_num": schema.REVISION})
    elif (revision := connection.scalar(sa.select(_versions))) != schema.REVISION:
        _run_migrations(connection, location, revision)


def _run_migrations(connection: sa.Connection, location: str, revision: str | None) -> None:
    from alembic import command, config, util

    alembic_config = config.Config(attributes={"connection": connection})
    alembic_config.set_main_option("script_location", "kge.storage:migrations")
    try:
        with _ALEMBIC_LOCK:
            command.upgrade(alembic_config, "head")
    except util.CommandError as error:
        raise RunError(
            f"Cannot open {location}: its schema revision {revision} was written by a newer kge. "
            "Upgrade kge."
        ) from error
