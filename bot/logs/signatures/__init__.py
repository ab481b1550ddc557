"""Failures that one line shows: ours in the TOML files here, a repository's in its config."""
