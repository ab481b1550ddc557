"""The result of `bisect`."""

from collections.abc import Iterator

from bot.models.bisection import Bisected, BisectResult, TriedCommit
from bot.models.text import Code, Text, commit, counted, listed, some_of
from bot.render.lab import Report

MAX_CANDIDATES = 20
"""More would fill a screen. JSON has them all."""


def report(result: BisectResult) -> Report:
    conclusion = result.conclusion
    keys = {
        "culprit": result.culprit,
        "candidates": conclusion.candidates,
        "builds": result.builds,
        "good": result.good,
        "bad": result.bad,
        "first_failing": conclusion.first_failing,
        "confidence": conclusion.confidence and round(conclusion.confidence, 4),
        "may_be_older": conclusion.may_be_older,
        "tried": [vars(each) for each in result.tried],
    }
    return Report(result=result, headline=_headline(result), rows=list(_rows(result)), keys=keys)


def runs_of(tried: TriedCommit) -> str:
    """Word what a commit showed: `failed 2 of 9 runs`."""
    if tried.failures:
        counts = f"failed {tried.failures:,} of {counted(tried.runs, 'run')}"
    else:
        counts = f"passed {counted(tried.runs, 'run')}" if tried.runs else ""
    if tried.problem:
        return f"{counts}, and then {tried.problem}" if counts else f"no evidence: {tried.problem}"
    return counts or "not run"


def _headline(result: BisectResult) -> Text:
    conclusion = result.conclusion
    first = next((each for each in result.tried if each.commit == conclusion.first_failing), None)
    if first is None:
        last = next((each for each in reversed(result.tried) if each.runs), result.tried[-1])
        return ("The failure did not show at ", commit(last.commit), f" ({runs_of(last)}).")
    if result.outcome is Bisected.FOUND:
        return ("The failure began with ", commit(first.commit), ", ", Code(first.subject))
    if result.outcome is Bisected.OLDER:
        which = "the good commit" if first.commit == result.good else "an ancestor of the good one"
        return ("The failure is already at ", commit(first.commit), f", {which}.")
    others = [commit(each) for each in conclusion.candidates if each != first.commit]
    if len(others) > 1:
        others = [f"one of {len(others):,} earlier commits"]
    if conclusion.may_be_older:
        others.append("a commit older than the range")
    if not others:
        return ("The failure probably began with ", commit(first.commit), ".")
    return ("The failure began with ", *listed([commit(first.commit), *others], last=" or "), ".")


def _rows(result: BisectResult) -> Iterator[tuple[str, Text]]:
    candidates = result.conclusion.candidates
    if result.culprit:
        yield "Culprit", (Code(result.culprit),)
    elif candidates:
        newest_first = [commit(sha) for sha in reversed(candidates)]
        yield "Candidates", some_of(newest_first, most=MAX_CANDIDATES)
    yield "Cost", (f"{counted(result.builds, 'build')} and {counted(result.runs, 'run')}",)
    for tried in reversed(result.tried):
        role = {result.good: "Good", result.bad: "Bad"}.get(tried.commit, "Tried")
        yield role, (commit(tried.commit), f" {runs_of(tried)}")
