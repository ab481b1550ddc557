"""Runners, pools of runners, and the jobs that they ran."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal


@dataclass(frozen=True)
class Machines:
    scope: Literal["pool", "runner"]
    name: str

    @property
    def key(self) -> str:
        return f"{self.scope}:{self.name}"


@dataclass(frozen=True, kw_only=True)
class Shift:
    """One job that a machine ran."""

    at: datetime
    change: str
    """The pull request or, off one, the commit."""
    fault: bool
    repo: int
    job: str
    url: str
