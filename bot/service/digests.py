"""Hashes that name a thing or show that it has changed. They are stored, so never change one."""

import hashlib


def digest(*values: object) -> str:
    """Return a short hash of frozen values, for use in a key."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
