"""Experiments on a repository's own runners: starting them, and reporting what they found."""
