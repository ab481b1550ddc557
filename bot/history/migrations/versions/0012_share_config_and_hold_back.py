"""Keep where a config file is from, what was only observed, and pull requests' labels."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    for table, name in (
        ("repos", "config_private"),
        ("repos", "config_inherited"),
        ("repos", "observing"),
        ("pulls", "draft"),
    ):
        op.add_column(
            table, sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false())
        )
    op.add_column("repos", sa.Column("config_breakage", sa.Text(), nullable=True))
    for name in ("activated_at", "observed_until"):
        op.add_column("repos", sa.Column(name, sa.DateTime(), nullable=True))
    op.add_column("pulls", sa.Column("labels", sa.Text(), nullable=False, server_default="[]"))
    op.add_column("runs", sa.Column("observed_attempt", _INTEGER, nullable=True))
    op.create_table(
        "config_notices",
        sa.Column("installation", _INTEGER, primary_key=True, autoincrement=False),
        sa.Column("file", _INTEGER, primary_key=True, autoincrement=False),
        sa.Column("repo_id", _INTEGER, nullable=False),
        sa.Column("breakage", sa.Text(), nullable=True),
        sa.Column("issue", _INTEGER, nullable=True),
        sa.Column("marker", sa.Text(), nullable=False),
    )
