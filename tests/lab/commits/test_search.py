"""The search for a culprit, on histories that are too long or too odd to build."""

import random

import pytest

from benchmarks.bisection import SimulatedRig
from bot.lab.commit_graph import CommitGraph
from bot.lab.search import Search


def line(length):
    return CommitGraph({str(n): [str(n - 1)] for n in range(1, length + 1)}, good="0")


def search(graph, failing, *, broken=(), rate=1):
    rates = {each: rate * (each in failing) for each in graph.commits if each not in broken}
    rig, found = SimulatedRig(random.Random(1), rates), Search(graph)
    found.run(rig)
    return found.conclusion(), rig.builds


def numbers(start, end):
    return tuple(map(str, range(start, end)))


def test_a_stretch_that_does_not_build_is_not_tried_commit_by_commit():
    conclusion, builds = search(line(200), numbers(100, 201), broken=numbers(60, 140))
    assert (conclusion.outcome, conclusion.candidates) == ("range", numbers(60, 141))
    assert builds <= 20


def test_two_commits_that_build_are_found_among_scattered_ones_that_do_not():
    broken = [each for each in numbers(1, 64) if int(each) % 4 < 2]
    assert search(line(64), numbers(43, 65), broken=broken)[0].candidates == ("43",)


def test_thousands_of_commits_take_a_build_for_each_halving():
    conclusion, builds = search(line(4096), numbers(1234, 4097), rate=0.3)
    assert (conclusion.outcome, conclusion.candidates) == ("found", ("1234",))
    assert builds <= 15


FORKED = {"a": ["good"], "s": ["fork"], "t": ["s"], "merge": ["a", "t"], "b": ["merge"], "c": ["b"]}


@pytest.mark.parametrize(
    ("failing", "outcome", "candidates"),
    [
        pytest.param("a s t merge b c", "found", [("a",), ("s",)], id="picked onto both branches"),
        pytest.param("fork s t c", "found", [("c",)], id="fixed before good, and broken again"),
        pytest.param(
            "fork s t merge b c", "range", [("s", "t", "merge")], id="brought back by a merge"
        ),
    ],
)
def test_a_failure_on_two_branches(failing, outcome, candidates):
    conclusion, _ = search(CommitGraph(FORKED, good="good"), failing.split())
    assert conclusion.outcome == outcome
    assert conclusion.candidates in candidates


def test_a_good_commit_on_another_branch_does_not_vouch_for_the_fork():
    graph = CommitGraph({"a": ["fork"], "b": ["a"]}, good="good")
    conclusion, _ = search(graph, ["fork", "a", "b"])
    assert (conclusion.outcome, conclusion.first_failing) == ("older", "fork")
