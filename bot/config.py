"""The keys of a repository's `.github/warpwatch.yml`, their defaults and what they mean."""

import re
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

from bot.models.config import Mode
from bot.models.findings import Kind, Role
from bot.models.patterns import compile_untrusted, matches_any
from bot.models.signatures import CustomSignature

CONFIG_PATH = ".github/warpwatch.yml"
MAX_SIGNATURES = 50
"""Each signature costs time, because every log is searched for all of them."""
MAX_QUARANTINE_DAYS = 3650

SUMMARY_JOBS = ("pr-builder*", "*all-green*", "*alls-green*")
"""These default gates are named after actions that do nothing but sum up other jobs."""

_LONG_SANITIZERS = ("*sanitiz*", "*memcheck*", "*racecheck*", "*initcheck*", "*synccheck*")
_SHORT_SANITIZERS = ("*asan*", "*tsan*", "*ubsan*")
# This finds the short names as words: in `NightlyASan`, but not in `Asana` or `TestsAndLint`.
_SHORT_SANITIZER_WORD = re.compile(
    r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:(?:hw|k)?asan|tsan|ubsan)(?![a-z])"
)


def _listed(value: object) -> object:
    """Accept a single name in place of a list, as GitHub's own workflow files do."""
    return [value] if isinstance(value, str) else value


def _runnable(pattern: str) -> str:
    compile_untrusted(pattern)
    return pattern


_AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=255)]
_Names = Annotated[tuple[_Name, ...], BeforeValidator(_listed)]
_Count = Annotated[int, Field(ge=0, le=1_000_000)]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _blank_means_default(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        known = cls.model_fields
        return {key: value for key, value in data.items() if value is not None or key not in known}


class Rerun(_Section):
    auto: bool = True
    probe: bool = True
    per_commit: _Count = 2
    per_day: _Count = 50
    max_failed_jobs: _Count = 5
    allow_authors: bool = False


class Issues(_Section):
    enabled: bool = True
    labels: _Names = ("warpwatch",)
    per_day: _Count = 10
    mention_owners: bool = False


class PullRequests(_Section):
    drafts: bool = True
    ignore_label: _Name = "no-warpwatch"


class Signature(_Section):
    name: _Name
    pattern: Annotated[str, AfterValidator(_runnable)]
    kind: Annotated[Kind, _AnyCase]
    role: Annotated[Role, _AnyCase] = Role.CAUSE
    advice: Annotated[str, StringConstraints(strip_whitespace=True, max_length=1000)] | None = None


class Slack(_Section):
    channel: _Name | None = None
    users: dict[_Name, _Name] = Field(default_factory=dict)
    """Maps a Slack user's id to a GitHub login."""


class Commands(_Section):
    aliases: bool = True


class Sanitize(_Section):
    workflow: _Name | None = None


def _workflow_file(name: str) -> str:
    name = name.removeprefix(".github/workflows/")
    if "/" in name or not name.endswith((".yml", ".yaml")):
        raise ValueError("expected a workflow's file name, such as warpwatch-experiments.yml")
    return name


class Experiments(_Section):
    workflow: Annotated[_Name, AfterValidator(_workflow_file)] | None = None
    minutes_per_day: _Count = 240


class Check(_Section):
    enabled: bool = False
    wait_for: _Names | None = None
    """With None, the check waits for the workflows that ran on each recent pull request."""


class Quarantine(_Section):
    days: Annotated[int, Field(ge=1, le=MAX_QUARANTINE_DAYS)] = 30


def _distinct(signatures: tuple[Signature, ...]) -> tuple[Signature, ...]:
    names = [signature.name for signature in signatures]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"two signatures are named {name!r}")
    return signatures


class Config(_Section):
    """A repository's settings. A repository without the file gets `Config()`."""

    model_config = ConfigDict(serialize_by_alias=True)

    mode: Annotated[Mode, _AnyCase] = Mode.ACTIVE
    branches: _Names = ("release/*", "branch-*")
    workflows: _Names = ("*",)
    ignore_jobs: _Names = ()
    gate_jobs: _Names = (*SUMMARY_JOBS, "*gate", "ci")
    optional_jobs: _Names = ()
    backfill_days: _Count = 14
    read_passing_jobs: _Names = (*_LONG_SANITIZERS, *_SHORT_SANITIZERS, "*valgrind*")
    rerun: Rerun = Rerun()
    issues: Issues = Issues()
    pull_requests: PullRequests = PullRequests()
    signature_entries: Annotated[tuple[Signature, ...], AfterValidator(_distinct)] = Field(
        default=(), alias="signatures", max_length=MAX_SIGNATURES
    )
    slack: Slack = Slack()
    commands: Commands = Commands()
    sanitize: Sanitize = Sanitize()
    experiments: Experiments = Experiments()
    check: Check = Check()
    quarantine: Quarantine = Quarantine()

    @property
    def signatures(self) -> tuple[CustomSignature, ...]:
        return tuple(CustomSignature(**dict(entry)) for entry in self.signature_entries)

    def tracks(self, branch: str) -> bool:
        """Whether `branches` matches a branch. The default branch is tracked regardless."""
        return matches_any(branch, self.branches)

    @property
    def names_its_branches(self) -> bool:
        return "branches" in self.model_fields_set

    def watches(self, *workflow_names: str | None) -> bool:
        """Whether `workflows` matches any of a workflow's names: its title or its file name."""
        return any(matches_any(name, self.workflows) for name in workflow_names if name is not None)

    def ignores(self, job: str) -> bool:
        return matches_any(job, self.ignore_jobs)

    def is_gate(self, job: str) -> bool:
        return matches_any(job, self.gate_jobs)

    @property
    def names_its_gates(self) -> bool:
        return "gate_jobs" in self.model_fields_set

    def is_optional(self, job: str) -> bool:
        return matches_any(job, self.optional_jobs)

    def requires(self, job: str) -> bool:
        """Whether a job or a commit status is neither ignored nor optional."""
        return not (self.ignores(job) or self.is_optional(job))

    def reads_passing(self, job: str, *workflow_names: str | None) -> bool:
        """Whether `read_passing_jobs` matches a job, or its workflow's title or file name."""
        workflows = filter(None, workflow_names)
        return matches_any(job, self.read_passing_jobs) or any(map(self._reads_all_of, workflows))

    def _reads_all_of(self, workflow: str) -> bool:
        """Match a workflow. A chance match costs all its logs, so short defaults must be words."""
        globs = self.read_passing_jobs
        if "read_passing_jobs" in self.model_fields_set:
            return matches_any(workflow, globs)
        long_globs = (glob for glob in globs if glob not in _SHORT_SANITIZERS)
        return matches_any(workflow, long_globs) or bool(_SHORT_SANITIZER_WORD.search(workflow))
