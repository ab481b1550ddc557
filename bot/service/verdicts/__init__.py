"""Giving each cause its verdict, and keeping the stored verdicts current."""
