"""Reads a repository's source files, without any I/O."""
