"""Keep the names that repositories have had, and index the jobs that failed tracked branches."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"

_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "repo_names",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("repo_id", _INTEGER, nullable=False),
    )
    op.execute("INSERT INTO repo_names SELECT lower(name), max(id) FROM repos GROUP BY lower(name)")
    fails = sa.text("branch IS NOT NULL AND outcome = 'failed' AND NOT (tolerated OR soft_failed)")
    op.create_index(
        "jobs_failing_a_branch",
        "jobs",
        ["repo_id", "at"],
        sqlite_where=fails,
        postgresql_where=fails,
    )
