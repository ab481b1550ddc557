"""Keeps a log no more public through us than it is at its source."""
