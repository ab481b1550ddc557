"""Keep the failed deliveries, and how far GitHub's list of deliveries has been read."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    whole_number = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "failed_deliveries",
        sa.Column("id", whole_number, primary_key=True, autoincrement=False),
        sa.Column("guid", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("status", whole_number, nullable=False),
        sa.Column("redelivery", sa.Boolean(), nullable=False),
    )
    op.create_index("ix_failed_deliveries_guid", "failed_deliveries", ["guid"])
    op.create_table(
        "delivery_scans",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("unread", sa.Text(), nullable=False),
    )
