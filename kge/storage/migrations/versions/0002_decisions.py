"""Add the decisions table, and the indexes for paging through the review queue."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column(
        "proposals", sa.Column("calibrated", sa.Boolean, nullable=False, server_default="0")
    )
    op.execute("UPDATE proposals SET calibrated = 1 WHERE json_extract(line, '$.calibrated')")
    op.execute("UPDATE proposals SET confidence = 0 WHERE confidence IS NULL")
    by_confidence = sa.text("confidence DESC")
    op.create_index(
        "ix_proposals_queue",
        "proposals",
        ["language", by_confidence, "position", "field", "action", "value", "entity", "clash"],
    )
    op.create_index(
        "ix_proposals_descriptions",
        "proposals",
        ["language", "value", by_confidence, "position", "field", "action", "entity", "clash"],
        sqlite_where=sa.text("field = 'description'"),
    )
    key_columns = ("entity", "language", "field", "action", "value")
    op.create_table(
        "decisions",
        *(sa.Column(name, sa.Text, primary_key=True) for name in key_columns),
        sa.Column("accepted", sa.Boolean, nullable=False),
        sa.Column("result", sa.Text),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("confidence", sa.Float, nullable=False),
        sa.Column("pair", sa.BigInteger),
        sa.Column("step", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index(
        "ix_decisions_pair", "decisions", ["pair"], sqlite_where=sa.text("pair IS NOT NULL")
    )
