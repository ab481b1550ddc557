"""Gives each cause its verdict, and keeps the stored verdicts current."""
