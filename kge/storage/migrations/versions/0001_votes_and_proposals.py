"""Create the tables for the run state, entities, votes and proposals."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    position_type = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table("run", sa.Column("state", sa.Text, nullable=False))
    op.create_table(
        "entities",
        sa.Column("position", position_type, primary_key=True, autoincrement=False),
        sa.Column("id", sa.Text, nullable=False, unique=True),
    )
    op.create_table(
        "cases",
        sa.Column("position", position_type, primary_key=True, autoincrement=False),
        sa.Column("entity", sa.LargeBinary, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("gaps", "reports")),
        sa.Column("failed", sa.Boolean, nullable=False, index=True),
    )
    text_columns = ("entity", "language", "field", "action", "value")
    op.create_table(
        "proposals",
        sa.Column("position", position_type, primary_key=True),
        sa.Column("ordinal", sa.Integer, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in text_columns),
        sa.Column("confidence", sa.Float),
        sa.Column("pair", sa.BigInteger),
        sa.Column("clash", sa.Boolean, nullable=False),
        sa.Column("line", sa.Text, nullable=False),
    )
    op.create_table(
        "existing_pairs", sa.Column("digest", sa.BigInteger, nullable=False, index=True)
    )
