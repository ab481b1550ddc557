"""Facts for the pure rules, with defaults so that a case names only what matters to it."""

import itertools
from datetime import UTC, datetime, timedelta

from bot.models.facts import BaseHistory, BranchResult, JobAttempt, LogState, Sighting, VerdictFacts
from bot.models.findings import Finding, Kind, Role
from bot.models.repos import Pull, PullState
from bot.models.runs import Outcome

NOW = datetime(2026, 6, 1, tzinfo=UTC)
PULL = Pull(number=7, author="author", head_sha="a" * 40, base="main", state=PullState.OPEN)
_ids = itertools.count(1)


def ago(days):
    return NOW - timedelta(days=days)


def finding(kind=Kind.TEST_FAILURE, **fields):
    fields = {"title": "Failed assertion", "test": "Sort.Stable"} | fields
    return Finding(role=Role.CAUSE, kind=kind, fingerprint=f"v1-{kind}", **fields)


def execution(*causes, name="test", attempt=1, outcome=None, **fields):
    defaults = {"run": 1, "run_at": NOW, "at": NOW, "sha": PULL.head_sha, "log": LogState.READ}
    number = next(_ids)
    return JobAttempt(
        id=number,
        name=name,
        attempt=attempt,
        outcome=outcome or (Outcome.FAILED if causes else Outcome.PASSED),
        url=f"https://ci.example/{number}",
        causes={cause.fingerprint: cause for cause in causes},
        **defaults | fields,
    )


def sighting(days_ago=1, *, flipped=False, **fields):
    number = next(_ids)
    defaults = {"execution": number, "run": number, "job": "test", "sha": f"{number:040x}"}
    return Sighting(
        run_at=ago(days_ago),
        at=ago(days_ago),
        workflow="ci.yml",
        url=f"https://ci.example/{number}",
        flip_url="https://ci.example/passed" if flipped else None,
        **defaults | fields,
    )


def results(pattern):
    """`x` has it, `f` had it and then passed on that commit, `.` is clean."""
    return tuple(
        BranchResult(
            run_at=NOW,
            sha="b" * 40,
            url="https://ci.example/base",
            job="test",
            present=letter != ".",
            flipped=letter == "f",
        )
        for letter in pattern
    )


def base(before, after=""):
    return BaseHistory(branch="main", before=results(before), after=results(after))


def case(cause=None, *, jobs=1, attempts=1, job=None, **fields):
    """A cause that failed so many jobs, so many times each, on a pull request."""
    cause = cause or finding()
    hits = tuple(
        execution(cause, name=f"test ({number})", attempt=attempt + 1, **job or {})
        for attempt in range(attempts)
        for number in range(jobs)
    )
    return VerdictFacts(
        finding=cause, now=NOW, hits=hits, **{"pull": PULL, "base": base("")} | fields
    )
