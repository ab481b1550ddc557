"""Learns just enough of a repository's past to judge one pull request."""
