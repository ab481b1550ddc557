"""Quarantines: the failures that one covers, and the label that stands for it."""
