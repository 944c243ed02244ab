"""Move the review queue into its own table, and stage the hashes of existing pairs."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_INPUT_TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    _create_queue()
    op.drop_index("ix_proposals_queue", "proposals")
    op.drop_index("ix_proposals_templates", "proposals")
    op.drop_column("proposals", "decided")
    _create_partial_index("ix_proposals_conflicts", "proposals", ["position"], "clash")
    op.create_table("pending_pairs", sa.Column("digest", sa.BigInteger, nullable=False))


def _create_queue() -> None:
    op.create_table(
        "review_queue",
        sa.Column("language", sa.Text, primary_key=True),
        sa.Column("negated_confidence", sa.Float, primary_key=True),
        sa.Column("position", sa.BigInteger, primary_key=True),
        sa.Column("field", sa.Text, primary_key=True),
        sa.Column("action", sa.Text, primary_key=True),
        sa.Column("value", _INPUT_TEXT, primary_key=True),
        sa.Column("ordinal", sa.Integer, primary_key=True),
        sa.Column("entity", _INPUT_TEXT, nullable=False),
        sa.Column("calibrated", sa.Boolean, nullable=False),
        sa.Column("template", _INPUT_TEXT),
        sa.Column("pair", sa.BigInteger),
        sqlite_with_rowid=False,
    )
    op.execute(
        """INSERT INTO review_queue
        SELECT language, -confidence, position, field, action, value, ordinal,
            entity, calibrated, template, pair
        FROM proposals WHERE NOT clash AND NOT decided
        ORDER BY 1, 2, 3"""
    )
    columns = ["language", "template", "negated_confidence", "position"]
    _create_partial_index(
        "ix_review_queue_templates", "review_queue", columns, "template IS NOT NULL"
    )


def _create_partial_index(name: str, table_name: str, columns: list[str], condition: str) -> None:
    where = sa.text(condition)
    op.create_index(name, table_name, columns, sqlite_where=where, postgresql_where=where)
