"""Index the undecided proposals, and store what the review page and the report derive."""

from collections import defaultdict

import sqlalchemy as sa
from alembic import op

from kge.storage.entity_signature import encode_signature
from kge.storage.rows import decode_work_item, encode_candidate_gaps
from kge.terms import Term

revision = "0003"
down_revision = "0002"

_ROWS_PER_PAGE = 1000


def upgrade() -> None:
    _upgrade_proposals()
    _upgrade_work_items()


def _upgrade_proposals() -> None:
    op.drop_index("ix_proposals_queue", "proposals")
    op.drop_index("ix_proposals_descriptions", "proposals")
    text_type = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.add_column("proposals", sa.Column("template", text_type))
    op.add_column("proposals", sa.Column("decided", sa.Boolean, nullable=False, server_default="0"))
    op.execute(
        "UPDATE proposals SET template = value WHERE field = 'description' AND action = 'add'"
    )
    op.execute(
        """UPDATE proposals SET decided = true WHERE EXISTS (
            SELECT 1 FROM decisions AS d
            WHERE (d.entity, d.language, d.field, d.action)
                = (proposals.entity, proposals.language, proposals.field, proposals.action)
            AND (proposals.value IN (d.value, d.result) OR d.accepted AND d.field != 'alias'))"""
    )
    queue_columns = (sa.text("confidence DESC"), "position", "field", "action", "value", "entity")
    op.create_index(
        "ix_proposals_queue",
        "proposals",
        ["language", "decided", *queue_columns, "clash", "template", "calibrated"],
    )
    has_template = sa.text("template IS NOT NULL")
    op.create_index(
        "ix_proposals_templates",
        "proposals",
        ["language", "template", "decided", *queue_columns, "clash"],
        sqlite_where=has_template,
        postgresql_where=has_template,
    )


def _upgrade_work_items() -> None:
    for name in ("candidate_gaps", "signature"):
        op.add_column("cases", sa.Column(name, sa.Text, nullable=False, server_default=""))
    select_page = sa.text(
        "SELECT position, entity, gaps, reports AS results FROM cases "
        "WHERE position > :position ORDER BY position LIMIT :limit"
    )
    select_additions = sa.text(
        "SELECT position, language, field, value FROM proposals "
        "WHERE position BETWEEN :first AND :last AND action = 'add'"
    )
    update_row = sa.text(
        "UPDATE cases SET candidate_gaps = :gaps, signature = :signature WHERE position = :position"
    )
    connection, parameters = op.get_bind(), {"position": -1, "limit": _ROWS_PER_PAGE}
    while rows := connection.execute(select_page, parameters).all():
        additions_by_position = defaultdict(list)
        bounds = {"first": rows[0].position, "last": rows[-1].position}
        for position, *term in connection.execute(select_additions, bounds):
            additions_by_position[position].append(Term(*term))
        updates = [
            {
                "position": row.position,
                "gaps": encode_candidate_gaps(work_item, additions_by_position[row.position]),
                "signature": encode_signature(work_item.entity),
            }
            for row, work_item in zip(rows, map(decode_work_item, rows), strict=True)
        ]
        connection.execute(update_row, updates)
        parameters["position"] = rows[-1].position
    op.create_index("ix_cases_candidate_gaps", "cases", ["candidate_gaps"])
