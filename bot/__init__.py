"""Warpwatch: what broke in GPU CI, whose fault it is, and whether a rerun is worth it."""
