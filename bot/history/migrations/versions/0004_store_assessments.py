"""Store the verdict on each cause."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    whole_number = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "assessments",
        sa.Column("repo_id", whole_number, primary_key=True),
        sa.Column("sha", sa.Text(), primary_key=True),
        sa.Column("pull", whole_number, primary_key=True),
        sa.Column("branch", sa.Text(), primary_key=True),
        sa.Column("fingerprint", sa.Text(), primary_key=True),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("assessment", sa.Text(), nullable=False),
    )
    op.create_index("assessments_by_fingerprint", "assessments", ["repo_id", "fingerprint", "at"])
