"""Findings with chosen parts, for the tests of what a new fingerprint inherits."""

from bot.logs.fingerprints import fingerprint
from bot.models.findings import Finding, Kind, Role


def finding(kind, excerpt, *, outer=None, count=1, **parts):
    made_of = (("kind", kind), *parts.items())
    return Finding(
        role=Role.CAUSE,
        kind=Kind(kind),
        fingerprint=fingerprint(made_of),
        parts=made_of,
        outer_parts=(outer.parts,) if outer else (),
        title=parts.get("reason", kind),
        test=parts.get("test"),
        excerpt=excerpt,
        count=count,
    )
