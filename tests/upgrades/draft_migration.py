"""Drafts a revision from how the tables differ from the first release's migrated database.

python -m tests.upgrades.draft_migration ID "What changes."
"""

import sys

import sqlalchemy as sa
from alembic import command

from bot.history.schema import alembic_config
from tests.upgrades.world import saved_by

if __name__ == "__main__":
    revision, message = sys.argv[1:]
    with sa.create_engine("sqlite://").begin() as connection:
        connection.connection.executescript(saved_by("0.1.0", "sqlite")["sql"])
        config = alembic_config(connection)
        command.upgrade(config, "head")
        command.revision(config, message=message, rev_id=revision, autogenerate=True)
