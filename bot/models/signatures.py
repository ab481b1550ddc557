"""A repository's own one-line signature."""

from dataclasses import dataclass

from bot.models.findings import Kind, Role


@dataclass(frozen=True, kw_only=True)
class CustomSignature:
    name: str
    pattern: str
    """The pattern is untrusted, so it must run only on RE2."""
    kind: Kind
    role: Role = Role.CAUSE
    advice: str | None = None
