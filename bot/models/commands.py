"""Chat commands as values. They are queued as JSON, in which `name` tells them apart."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal


class Medium(StrEnum):
    GITHUB = "github"
    SLACK = "slack"


class RerunScope(StrEnum):
    FAILED = "failed"
    ALL = "all"
    GLOB = "glob"


class MarkAs(StrEnum):
    REAL = "real"
    FLAKY = "flaky"
    INFRASTRUCTURE = "infrastructure"
    AUTO = "auto"
    """This undoes an earlier mark."""


@dataclass(frozen=True, kw_only=True)
class Rerun:
    name: Literal["rerun"] = "rerun"
    scope: RerunScope = RerunScope.FAILED
    glob: str | None = None
    """The pattern of job names. It is set if and only if the scope is `GLOB`."""
    alias: bool = False
    """The command was a bare phrase such as `/retest`, which Jenkins or another bot may obey."""


@dataclass(frozen=True, kw_only=True)
class Explain:
    name: Literal["explain"] = "explain"


@dataclass(frozen=True, kw_only=True)
class Flaky:
    name: Literal["flaky"] = "flaky"
    test: str | None = None


@dataclass(frozen=True, kw_only=True)
class Mute:
    name: Literal["mute"] = "mute"
    fingerprint: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Unmute:
    name: Literal["unmute"] = "unmute"
    fingerprint: str


@dataclass(frozen=True, kw_only=True)
class Mark:
    name: Literal["mark"] = "mark"
    fingerprint: str
    verdict: MarkAs
    reason: str
    """The reason may be empty only for `AUTO`."""


@dataclass(frozen=True, kw_only=True)
class LinkIssue:
    name: Literal["link"] = "link"
    fingerprint: str
    number: int


@dataclass(frozen=True, kw_only=True)
class StartQuarantine:
    name: Literal["quarantine"] = "quarantine"
    fingerprint: str | None = None
    reason: str


@dataclass(frozen=True, kw_only=True)
class EndQuarantine:
    name: Literal["unquarantine"] = "unquarantine"
    fingerprint: str | None = None


@dataclass(frozen=True, kw_only=True)
class Sanitize:
    name: Literal["sanitize"] = "sanitize"
    test: str


@dataclass(frozen=True, kw_only=True)
class Reproduce:
    name: Literal["reproduce"] = "reproduce"
    fingerprint: str | None = None
    """If it is None, the issue or the pull request says which failure is meant."""


@dataclass(frozen=True, kw_only=True)
class Bisect:
    name: Literal["bisect"] = "bisect"
    fingerprint: str | None = None


@dataclass(frozen=True, kw_only=True)
class Verify:
    name: Literal["verify"] = "verify"
    fingerprint: str | None = None
    issue: int | None = None


@dataclass(frozen=True, kw_only=True)
class Help:
    name: Literal["help"] = "help"


@dataclass(frozen=True, kw_only=True)
class Typo:
    name: Literal["typo"] = "typo"
    nearest: str
    """The closest command in `HELP`, or `help` itself if none is close."""


@dataclass(frozen=True, kw_only=True)
class Misuse:
    """A known command with bad arguments. Neither field holds anything that the person typed."""

    name: Literal["misuse"] = "misuse"
    problem: str
    """A sentence that says what is wrong."""
    usage: str


@dataclass(frozen=True, kw_only=True)
class TooMany:
    """Stands for all of a comment's commands after the first `limit`, which are not obeyed."""

    name: Literal["too-many"] = "too-many"
    limit: int


ExperimentCommand = Sanitize | Reproduce | Bisect | Verify
QuarantineCommand = StartQuarantine | EndQuarantine
OverrideCommand = Mute | Unmute | Mark | LinkIssue
Action = Rerun | Explain | Flaky | OverrideCommand | QuarantineCommand | ExperimentCommand | Help
Mistake = Typo | Misuse | TooMany
Command = Action | Mistake


@dataclass(frozen=True, kw_only=True)
class Target:
    """What a Slack command is about. Exactly one of `number` and `run_id` is set."""

    repo: str
    """The repository as `owner/name`, in the letter case that was typed."""
    number: int | None = None
    """The number of a pull request or an issue."""
    run_id: int | None = None
    """The id of a GitHub Actions run."""
    host: str | None = None
    """The URL's host and port. Compare it with our GitHub's, but never send a request to it."""


@dataclass(frozen=True, kw_only=True)
class SlackCommand:
    command: Command
    target: Target | None = None
    """The target may be None only for `Help` and for a mistake."""


@dataclass(frozen=True)
class HelpRow:
    usage: str
    needs: str
    does: str


# The bare aliases are left out: other bots would obey them in our own reply.
HELP: Mapping[str, HelpRow] = {
    "rerun": HelpRow(
        "/warpwatch rerun [failed|all|JOB-GLOB]",
        "write access, or the author where the repository allows it",
        "Reruns the failed jobs, all jobs, or those that match, once the run has ended",
    ),
    "explain": HelpRow(
        "/warpwatch explain",
        "anyone on GitHub; read access in Slack",
        "Refreshes the comment, with the evidence for each verdict",
    ),
    "flaky": HelpRow(
        "/warpwatch flaky [TEST]",
        "anyone on GitHub; read access in Slack",
        "Shows a test's history, or the worst offenders",
    ),
    "mute": HelpRow(
        "/warpwatch mute FINGERPRINT REASON",
        "write access",
        "Accepts a finding, such as a benign race",
    ),
    "unmute": HelpRow("/warpwatch unmute FINGERPRINT", "write access", "Takes a mute back"),
    "mark": HelpRow(
        "/warpwatch mark FINGERPRINT real|flaky|infrastructure|auto REASON",
        "write access",
        "Overrules a verdict; auto takes that back",
    ),
    "link": HelpRow(
        "/warpwatch link FINGERPRINT #N",
        "write access",
        "Makes an existing issue the finding's tracker",
    ),
    "quarantine": HelpRow(
        "/warpwatch quarantine [FINGERPRINT] REASON",
        "write access",
        "Lets merges through a known failure, while its test keeps running",
    ),
    "unquarantine": HelpRow(
        "/warpwatch unquarantine [FINGERPRINT]", "write access", "Ends a quarantine"
    ),
    "sanitize": HelpRow(
        "/warpwatch sanitize TEST",
        "write access",
        "Runs that test under the four sanitizer tools and reports back",
    ),
    "reproduce": HelpRow(
        "/warpwatch reproduce [FINGERPRINT]",
        "write access",
        "Finds the shortest command that fails, and how often it does",
    ),
    "bisect": HelpRow(
        "/warpwatch bisect [FINGERPRINT]",
        "write access",
        "Finds the commit that brought a failure",
    ),
    "verify": HelpRow(
        "/warpwatch verify [FINGERPRINT|#N]",
        "write access",
        "Tests whether a pull request fixes that failure or issue",
    ),
    "help": HelpRow("/warpwatch help", "anyone", "Lists these commands"),
}
