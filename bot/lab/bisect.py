"""Finds the commit that brought a failure, in a checkout."""

from collections.abc import Callable
from pathlib import Path

from bot.lab.bench import Bench
from bot.lab.checkout import borrowed
from bot.lab.commands import Command
from bot.lab.commit_graph import UNFETCHED, CommitGraph
from bot.lab.commit_list import read_commits
from bot.lab.commit_rig import CommitRig
from bot.lab.errors import LabError, StoppedError
from bot.lab.git import UNSHALLOW, Git
from bot.lab.search import Search
from bot.models.bisection import Bisected, BisectResult


def bisect(
    bench: Bench,
    command: Command,
    *,
    good: str,
    bad: str,
    build: str | None,
    commits: Path | None,
    say: Callable[[str], None],
) -> BisectResult:
    with borrowed(Path.cwd(), say) as checkout:
        git = checkout.git
        graph = git.graph(good=git.resolve(good, "--good"), bad=git.resolve(bad, "--bad"))
        search = Search(graph, _listed(commits, graph, git) if commits else None)
        rig, stopped = CommitRig(bench, checkout, command, build), None
        try:
            search.run(rig)
        except StoppedError as error:
            stopped = error.stop
        in_order = sorted(search.tried, key=graph.position.__getitem__)
        tried = tuple(rig.tried(commit, search.tried[commit]) for commit in in_order)
        if rig.unbuilt >= search.tried.keys() and not stopped:
            why = f"cannot test --bad, {graph.bad[:7]}: {tried[-1].problem}"
            raise LabError(f"{why}\n{rig.builder.excerpt}")
    rig.say_what_is_built(say)
    conclusion = search.conclusion()
    if is_older := conclusion.outcome is Bisected.OLDER:
        rig.builder.refuse_if_stale(bench.target.place)
    notes = list(rig.notes(is_everywhere=is_older))
    if conclusion.may_be_older and UNFETCHED in graph.edge:
        notes.append(f"Some commits could not be tried: {UNSHALLOW}.")
    return BisectResult(
        outcome=conclusion.outcome,
        **bench.subject,
        runs=bench.runs,
        failures=rig.failures,
        good=graph.good,
        bad=graph.bad,
        conclusion=conclusion,
        builds=rig.builds,
        tried=tried,
        stopped=stopped,
        notes=tuple(notes),
    )


def _listed(file: Path, graph: CommitGraph, git: Git) -> set[str]:
    listed = read_commits(file, git)
    if listed.isdisjoint(graph.commits):
        raise LabError(f"--commits {file} lists no commit from --good to --bad")
    return listed
