"""Tracking issues: one for each bug."""
