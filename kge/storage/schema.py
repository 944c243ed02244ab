"""The run store's tables. Any change here needs a migration in `migrations/versions`.

Where a column has a `key`, Python code uses that key and SQL uses the column's name.
"""

from typing import Any

import sqlalchemy as sa

REVISION = "0004"  # The latest migration, which produces these tables.

metadata = sa.MetaData()


class _NulSafeText(sa.TypeDecorator[str]):
    """PostgreSQL's text type cannot contain NUL, so the noncharacter U+FDD0 replaces it."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("\0", "\ufdd0")

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("\ufdd0", "\0")


@sa.event.listens_for(metadata, "before_create")
def _copy_index_conditions(_metadata: sa.MetaData, connection: sa.Connection, **_: Any) -> None:
    """Make indexes partial in PostgreSQL too. `postgresql_where` would import its whole dialect."""
    for table in metadata.tables.values():
        for index in table.indexes:
            options = index.dialect_options
            options[connection.dialect.name]["where"] = options["sqlite"]["where"]


# Text that comes from the input. The collation "C" sorts by code point, as SQLite does.
_INPUT_TEXT = sa.Text().with_variant(_NulSafeText(collation="C"), "postgresql")
# An entity's index in the input. In SQLite, only an INTEGER key is the row ID, and it has 64 bits.
_POSITION = sa.BigInteger().with_variant(sa.Integer, "sqlite")

# A single row: the `RunState` as JSON.
run = sa.Table("run", metadata, sa.Column("state", sa.Text, nullable=False))

# Every entity that was read, so that a duplicate is processed only once.
entities = sa.Table(
    "entities",
    metadata,
    sa.Column("position", _POSITION, primary_key=True, autoincrement=False),
    sa.Column("id", _INPUT_TEXT, nullable=False, unique=True),
)

# The entities for which a source or the ranking produced any output.
work_items = sa.Table(
    "cases",
    metadata,
    sa.Column("position", _POSITION, primary_key=True, autoincrement=False),
    sa.Column("entity", sa.LargeBinary, nullable=False),  # JSON, compressed if it is long.
    sa.Column("gaps", sa.Text, nullable=False),  # JSON.
    sa.Column("reports", sa.Text, key="results", nullable=False),  # JSON: the `SourceResult`s.
    sa.Column("failed", sa.Boolean, nullable=False, index=True),
    # The gaps for which a source returned a candidate, such as "de:label ja:description".
    sa.Column("candidate_gaps", sa.Text, nullable=False, server_default="", index=True),
    # The `EntitySignature` as JSON, so that recording a decision need not decode the entity.
    sa.Column("signature", sa.Text, nullable=False, server_default=""),
)

proposals = sa.Table(
    "proposals",
    metadata,
    sa.Column("position", _POSITION, primary_key=True),
    sa.Column("ordinal", sa.Integer, primary_key=True),  # The index among the entity's proposals.
    sa.Column("entity", _INPUT_TEXT, nullable=False),
    sa.Column("language", sa.Text, nullable=False),
    sa.Column("field", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("value", _INPUT_TEXT, nullable=False),
    sa.Column("confidence", sa.Float),
    # The label-description pair that the proposal would complete.
    sa.Column("pair", sa.BigInteger, key="pair_hash"),
    # If true, the proposal is withheld because another entity has that pair.
    sa.Column("clash", sa.Boolean, key="has_pair_conflict", nullable=False),
    sa.Column("line", sa.Text, key="json", nullable=False),  # As in proposals.jsonl.
    sa.Column("calibrated", sa.Boolean, nullable=False, server_default="0"),
    sa.Column("template", _INPUT_TEXT),  # Set for added descriptions only.
    sa.Index("ix_proposals_conflicts", "position", sqlite_where=sa.text("clash")),
)

# The undecided proposals without a pair conflict, in the order of review. A decision deletes a
# short row here, so neither saving it nor paging slows down as decisions accumulate.
review_queue = sa.Table(
    "review_queue",
    metadata,
    sa.Column("language", sa.Text, primary_key=True),
    sa.Column("negated_confidence", sa.Float, primary_key=True),  # A primary key cannot descend.
    sa.Column("position", sa.BigInteger, primary_key=True),
    sa.Column("field", sa.Text, primary_key=True),
    sa.Column("action", sa.Text, primary_key=True),
    sa.Column("value", _INPUT_TEXT, primary_key=True),
    sa.Column("ordinal", sa.Integer, primary_key=True),
    sa.Column("entity", _INPUT_TEXT, nullable=False),
    sa.Column("calibrated", sa.Boolean, nullable=False),
    sa.Column("template", _INPUT_TEXT),
    sa.Column("pair", sa.BigInteger, key="pair_hash"),
    sqlite_with_rowid=False,
)
sa.Index(
    "ix_review_queue_templates",
    *review_queue.c["language", "template", "negated_confidence", "position"],
    sqlite_where=sa.text("template IS NOT NULL"),
)

# A re-rank replaces all proposals, so a decision copies its proposal's key and has no foreign key.
decisions = sa.Table(
    "decisions",
    metadata,
    *(
        sa.Column(name, _INPUT_TEXT, primary_key=True)
        for name in ("entity", "language", "field", "action", "value")
    ),
    sa.Column("accepted", sa.Boolean, nullable=False),
    sa.Column("result", _INPUT_TEXT),  # The term to write. NULL on an accepted flag is a removal.
    sa.Column("position", sa.BigInteger, nullable=False),
    sa.Column("confidence", sa.Float, nullable=False),
    sa.Column("pair", sa.BigInteger, key="pair_hash"),
    # The transaction's start time in microseconds. Its decisions are undone together.
    sa.Column("step", sa.BigInteger, key="transaction_id", nullable=False),
    sa.Index("ix_decisions_pair", "pair_hash", sqlite_where=sa.text("pair IS NOT NULL")),
    sqlite_with_rowid=False,
)

# The label-description pairs that entities in the input already have.
existing_pairs = sa.Table(
    "existing_pairs",
    metadata,
    sa.Column("digest", sa.BigInteger, key="pair_hash", nullable=False, index=True),
)

# The pairs that await one sorted insert into `existing_pairs`. Inserted chunk by chunk, each hash
# would rewrite a random page of that table's index.
pending_pairs = sa.Table(
    "pending_pairs", metadata, sa.Column("digest", sa.BigInteger, key="pair_hash", nullable=False)
)
