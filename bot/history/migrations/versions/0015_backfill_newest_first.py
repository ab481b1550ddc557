"""List past runs newest first, and remember the ones that have been read."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    # An unfinished backfill lists its span again. The logs that it has read stay read.
    op.drop_table("backfill_runs")
    op.create_table(
        "backfill_runs",
        sa.Column("id", _INTEGER, primary_key=True, autoincrement=True),
        sa.Column("repo_id", _INTEGER, nullable=False),
        sa.Column("system", sa.Text(), nullable=False),
        sa.Column("locator", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("state", sa.String(32), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("run", sa.Text(), nullable=True),
    )
    op.create_index(
        "backfill_runs_by_key", "backfill_runs", ["repo_id", "system", "locator"], unique=True
    )
    op.create_index("backfill_runs_to_do", "backfill_runs", ["repo_id", "state", "created_at"])
    op.add_column("backfills", sa.Column("listed_from", sa.DateTime(), nullable=True))
    op.execute("UPDATE backfills SET listed_from = since WHERE finished")
    op.execute("UPDATE backfills SET listed_from = until, listed_until = until WHERE NOT finished")
    with op.batch_alter_table("backfills") as backfills:
        backfills.alter_column("listed_from", existing_type=sa.DateTime(), nullable=False)
