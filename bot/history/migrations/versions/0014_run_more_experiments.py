"""Keep each experiment's kind, subject and minutes, and the issues that a pull request fixes."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"

_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    for column in (
        sa.Column("kind", sa.String(32), nullable=False, server_default="sanitize"),
        sa.Column("workflow", sa.Text(), nullable=True),
        sa.Column("fingerprint", sa.Text(), nullable=True),
        sa.Column("tool", sa.Text(), nullable=True),
        sa.Column("before_sha", sa.Text(), nullable=True),
        sa.Column("fork", sa.Boolean(), nullable=False, server_default=sa.false()),
        sa.Column("asked_at", sa.DateTime(), nullable=True),
        sa.Column("minutes", _INTEGER, nullable=False, server_default="0"),
    ):
        op.add_column("experiments", column)
    op.execute(
        "UPDATE experiments SET fork = TRUE WHERE pull IS NOT NULL AND NOT EXISTS ("
        "SELECT 1 FROM pulls WHERE pulls.repo_id = experiments.repo_id"
        " AND pulls.number = experiments.pull AND NOT pulls.fork)"
    )
    op.add_column("pulls", sa.Column("fixes", sa.Text(), nullable=False, server_default="[]"))
