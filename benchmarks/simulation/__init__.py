"""Plays a project's CI for 90 days, under Warpwatch and under two simple rerun policies."""
