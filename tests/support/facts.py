"""Facts for the pure rules, with defaults so that a case names only what matters to it."""

import itertools
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from bot.models.facts import BranchResult, JobAttempt, LogState, Sighting
from bot.models.findings import Finding, Kind, Role
from bot.models.repos import Pull, PullState
from bot.models.runs import Outcome
from bot.models.verdict_facts import BaseCommit, BaseHistory, VerdictFacts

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
    defaults["workflow"] = "ci.yml"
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


def result(letter, cause=None):
    """`x` has it, `f` had it and then passed on that commit, `.` is clean."""
    shown = [] if letter == "." else [cause or finding()]
    job = execution(*shown, name="test (0)", sha=f"{next(_ids):07x}".ljust(40, "b"))
    return BranchResult(job=job, hits=(job,) * len(shown), flipped=letter == "f", jobs=(job,))


def results(pattern):
    return tuple(map(result, pattern))


def base(before, after="", *, at="", **fields):
    """The base's results before the base commit, at it, and after it."""
    earlier, later = results(before + at), results(after)
    commit = BaseCommit(sha=earlier[-1].sha if at else "c" * 40, landed_at=NOW)
    later = tuple(replace(each, job=replace(each.job, landed_at=ago(-1))) for each in later)
    passed = later[-1] if after.endswith(".") and "x" in before + at + after else None
    defaults = {
        "commit": commit,
        "next_pass": passed,
        "first_failure": ago(2) if "x" in before + at + after else None,
    }
    return BaseHistory(branch="main", before=earlier, after=later, **defaults | fields)


def case(cause=None, *, jobs=1, attempts=1, job=None, **fields):
    """A cause that failed so many jobs, so many times each, on a pull request."""
    cause = cause or finding()
    hits = tuple(
        execution(cause, name=f"test ({number})", attempt=attempt + 1, **job or {})
        for attempt in range(attempts)
        for number in range(jobs)
    )
    history = fields.pop("base", base(""))
    others = (*fields.get("flips", ()), *fields.get("elsewhere", ()))
    defaults = {"pull": PULL, "independent": {each.sha: True for each in others}}
    defaults["changed_files"] = frozenset()
    bases = (replace(history, hits=hits),) if history else ()
    return VerdictFacts(finding=cause, now=NOW, hits=hits, bases=bases, **defaults | fields)
