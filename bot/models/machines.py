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
class RunnerJob:
    """One job that a machine ran."""

    at: datetime
    fault: bool
    repo: int
    run: int
    pull: int | None
    sha: str | None
    job: str
    url: str

    @property
    def change(self) -> tuple[int, int | str]:
        """Identify the change that the job tested: its pull request, or else its commit."""
        return self.repo, self.pull or self.sha or f"run {self.run}"
