"""Reads what `warpwatch run` ran and decided, for that command itself and in a job's log."""
