"""`python -m bot.history.migrations ID "What changes."` drafts a revision from the tables."""

import sys

import sqlalchemy as sa
from alembic import command

from bot.history.schema import alembic_config

revision, message = sys.argv[1:]
with sa.create_engine("sqlite://").begin() as connection:
    config = alembic_config(connection)
    command.upgrade(config, "head")
    command.revision(config, message=message, rev_id=revision, autogenerate=True)
