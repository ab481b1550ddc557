"""A repository's health, for the dashboard, chat commands and the backfill's summary."""
