"""Keep quarantines, our checks, jobs' steps, and when each pull request closed."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"

_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("issues", sa.Column("quarantine", sa.Text(), nullable=True))
    op.add_column("issues", sa.Column("quarantined_until", sa.DateTime(), nullable=True))
    op.add_column("jobs", sa.Column("steps", sa.Text(), nullable=True))
    op.add_column("pulls", sa.Column("closed_at", sa.DateTime(), nullable=True))
    op.create_table(
        "checks",
        sa.Column("repo_id", _INTEGER, primary_key=True, autoincrement=False),
        sa.Column("sha", sa.Text(), primary_key=True),
        sa.Column("pull", _INTEGER, nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("in_queue", sa.Boolean(), nullable=False),
        sa.Column("dequeued", sa.Boolean(), nullable=False),
        sa.Column("outcome", sa.String(32), nullable=True),
        sa.Column("digest", sa.Text(), nullable=True),
    )
    op.create_index("checks_by_pull", "checks", ["repo_id", "pull"])
