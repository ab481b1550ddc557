"""Experiments that run real tests in a checkout, with no database, GitHub or server."""
