"""The starting point. A new database is created from `bot.history.tables`, not by revisions."""

revision = "0001"
down_revision = None
