"""Note which recipe made each stored fingerprint, and which fingerprints took over from it."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    whole_number = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    # A column with a constant default is added without rewriting the table.
    for table in ("fingerprints", "sightings"):
        op.add_column(table, sa.Column("recipe", whole_number, nullable=False, server_default="1"))
    op.add_column(
        "fingerprints", sa.Column("vague", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    for column in ("predecessors", "successors"):
        op.add_column(
            "fingerprints", sa.Column(column, sa.Text(), nullable=False, server_default="[]")
        )
    op.add_column("sightings", sa.Column("original", sa.Text(), nullable=True))
