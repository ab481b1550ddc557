"""The rules of a tracking issue's life."""
