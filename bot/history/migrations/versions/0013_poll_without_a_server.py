"""Keep what `sync` has seen, and the work that it has left for its next pass."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    whole_number = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "polls",
        sa.Column("repo_id", whole_number, primary_key=True, autoincrement=False),
        sa.Column("cursors", sa.Text(), nullable=False),
        sa.Column("recalled", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
    )
    op.create_table(
        "polled_states",
        sa.Column("repo_id", whole_number, primary_key=True, autoincrement=False),
        sa.Column("kind", sa.Text(), primary_key=True),
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
    )
    op.create_table(
        "pass_work",
        sa.Column("id", whole_number, primary_key=True),
        sa.Column("repo_id", whole_number, nullable=False, index=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("work", sa.Text(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=False),
    )
