"""Record which fingerprints a rerun probes."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("reruns", sa.Column("probes", sa.Text(), nullable=True))
