"""Plays a project's CI for weeks, under Warpwatch and under two simple rerun policies."""
