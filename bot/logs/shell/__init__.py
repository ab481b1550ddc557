"""The job's own shell commands: finding them in a log, reading them, and writing them again."""
