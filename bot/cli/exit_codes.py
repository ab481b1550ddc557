"""The exit statuses that mean the same for every command. Each command says what 0 and 1 mean."""

CANNOT_RUN = 2
"""The command could not do its job, as with a bad option or setting, and has printed why."""
INTERRUPTED = 130
"""A shell gives this status to a command that Ctrl-C stops."""
