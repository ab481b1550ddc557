"""Catches up with what was done since a backup, when the database turns out to be restored."""
