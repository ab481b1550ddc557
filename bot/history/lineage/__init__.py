"""Carries what was stored under an earlier recipe's fingerprints over to today's."""
