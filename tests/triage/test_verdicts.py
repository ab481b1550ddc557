"""Each excuse, and each veto over it."""

from dataclasses import replace

import pytest

from bot.models.facts import LogSummary
from bot.models.findings import Kind, Site
from bot.models.text import plain
from bot.models.verdict_facts import BaseCommit
from bot.models.verdicts import Marked, MarkedAs, Muted
from bot.triage.verdicts import assess, judge
from tests.support.facts import PULL, ago, base, case, finding, sighting

MACHINE = finding(Kind.INFRASTRUCTURE, test=None)
NO_GPU = finding(Kind.GPU_UNAVAILABLE)
CHECK = finding(Kind.CHECK, file="a.py")
SITES = (Site("reduce.cu", 10), Site("reduce.cu", 20))
RACE = finding(Kind.RACE, file="reduce.cu", sites=SITES)
FLIP_ON_MAIN = (sighting(flipped=True, branch="main"),)
FLIP_HERE = (sighting(flipped=True, pull=PULL.number, author=PULL.author),)
NO_FILES = frozenset()
IN_PART = {"summary": LogSummary(read_in_part=True)}
NOT_COMPARED = BaseCommit(problem="GitHub could not compare their commits")


def marked(mark):
    return Marked(mark=mark, by="maintainer", reason="why", at=ago(1))


def muted(days_ago=1, sites=SITES):
    return Muted(by="maintainer", reason="benign", at=ago(days_ago), sites=sites)


def on_pulls(*authors, **options):
    return tuple(sighting(pull=20 + n, author=name, **options) for n, name in enumerate(authors))


def in_two_jobs(sightings):
    return (*sightings, *(replace(each, job="other") for each in sightings))


CASES = {
    "marked flaky": ("flaky", case(marked=marked(MarkedAs.FLAKY), attempts=3)),
    "marked infrastructure": ("infrastructure", case(marked=marked(MarkedAs.INFRASTRUCTURE))),
    "marked real is never flaky": ("new", case(marked=marked(MarkedAs.REAL), flips=FLIP_ON_MAIN)),
    "marked real is never infrastructure": ("new", case(MACHINE, marked=marked(MarkedAs.REAL))),
    "marked real can be the base's": (
        "broken-base",
        case(marked=marked(MarkedAs.REAL), base=base("x")),
    ),
    "muted": ("muted", case(RACE, muted=muted(), changed_files=frozenset({"src/other.cu"}))),
    "a mute lapses": ("new", case(RACE, muted=muted(91), changed_files=NO_FILES)),
    "a mute does not cover a change to the file": (
        "new",
        case(RACE, muted=muted(), changed_files=frozenset({"src/reduce.cu"})),
    ),
    "a mute does not cover more sites": (
        "new",
        case(RACE, muted=muted(sites=SITES[:1]), changed_files=NO_FILES),
    ),
    "a mute does not hold if the files are not known": (
        "new",
        case(RACE, muted=muted(), changed_files=None),
    ),
    "nor does a flake": (
        "new",
        case(finding(test="t/a.py::test"), flips=FLIP_ON_MAIN, changed_files=None),
    ),
    "unknown, whatever history says": (
        "unknown",
        case(finding(Kind.UNKNOWN), flips=FLIP_ON_MAIN, base=base("xx")),
    ),
    "a machine fault": ("infrastructure", case(MACHINE, jobs=3)),
    "a machine fault in one job twice": ("new", case(MACHINE, attempts=2)),
    "a machine fault in four jobs": ("new", case(MACHINE, jobs=4)),
    "in four jobs of a sick pool": ("infrastructure", case(MACHINE, jobs=4, on_sick_machines=True)),
    "a driver fault on one runner stays the machine's": (
        "infrastructure",
        case(NO_GPU, jobs=4, attempts=2, job={"runner": "gpu-1"}),
    ),
    "until it has failed both reruns": ("new", case(NO_GPU, attempts=3, job={"runner": "gpu-1"})),
    "on any runner it is the change's, whatever that edits": (
        "new",
        case(NO_GPU, jobs=4, changed_files=frozenset({"src/a.cu"})),
    ),
    "a machine fault in a log read in part": ("unknown", case(MACHINE, job=IN_PART)),
    "a flake in one": ("new", case(flips=FLIP_ON_MAIN, job=IN_PART)),
    "a marked one too": ("new", case(marked=marked(MarkedAs.FLAKY), job=IN_PART)),
    "the base commit has it": ("broken-base", case(base=base(".", ".", at="x"))),
    "the base commit is clean": ("new", case(base=base("x", "xx", at="."))),
    "the results on both sides have it": ("broken-base", case(base=base("x", "x"))),
    "the last result has it": ("broken-base", case(base=base(".x"))),
    "the next result has it": ("broken-base", case(base=base("..", "x"))),
    "the last has it and the next is clean": ("new", case(base=base("x", "."))),
    "the next is clean": ("new", case(base=base("..", ".x"))),
    "however often the base fails after that": ("new", case(base=base("..", ".xx"))),
    "the base was mended before the start": ("new", case(base=base("xx."))),
    "a flake on the base once is not a broken base": (
        "flaky",
        case(base=base(".x"), flips=FLIP_ON_MAIN),
    ),
    "twice in a row it is": ("broken-base", case(base=base("xx"), flips=FLIP_ON_MAIN)),
    "unless reruns cleared it there": ("flaky", case(base=base("ff"), flips=FLIP_ON_MAIN)),
    "it flipped on a tracked branch": ("flaky", case(flips=FLIP_ON_MAIN, attempts=2)),
    "but over 30 days ago": ("new", case(flips=(sighting(31, flipped=True, branch="main"),))),
    "it flipped on a pull request since merged": (
        "flaky",
        case(flips=on_pulls("other", flipped=True, merged_into="main")),
    ),
    "it flipped for two authors": ("flaky", case(flips=on_pulls("a", "b", flipped=True))),
    "it flipped twice for one author": ("new", case(flips=on_pulls("a", "a", flipped=True))),
    "it came and went twice on the base": (
        "flaky",
        case(isolated_failures=(sighting(branch="main"), sighting(5, branch="main"))),
    ),
    "once may be a bug and its revert": ("new", case(isolated_failures=(sighting(branch="main"),))),
    "a flake that fails three attempts": ("new", case(flips=FLIP_ON_MAIN, attempts=3)),
    "or two of three, a machine fault taking the other": (
        "new",
        case(flips=FLIP_ON_MAIN, attempts=2, tries=3),
    ),
    "or a probe, before it was known as a flake": (
        "new",
        case(flips=FLIP_ON_MAIN, attempts=2, failed_a_probe=True),
    ),
    "but not one of three": ("flaky", case(flips=FLIP_ON_MAIN, tries=3)),
    "a flake that fails three jobs is never widespread": (
        "new",
        case(flips=FLIP_ON_MAIN, jobs=3, elsewhere=on_pulls("a", "b")),
    ),
    "three failures with a flip among them": (
        "flaky",
        case(flips=FLIP_ON_MAIN, jobs=3, job={"flipped": frozenset({finding().fingerprint})}),
    ),
    "a check is never excused by a flip": ("new", case(CHECK, flips=FLIP_ON_MAIN)),
    "it flipped here": ("intermittent", case(flips=FLIP_HERE)),
    "and on one other pull request": (
        "intermittent",
        case(flips=FLIP_HERE + on_pulls("a", flipped=True)),
    ),
    "it failed for two other authors": ("widespread", case(elsewhere=on_pulls("a", "b"))),
    "for one other author": ("new", case(elsewhere=on_pulls("a", "a", PULL.author))),
    "three days ago": ("new", case(elsewhere=on_pulls("a", "b", days_ago=3))),
    "with no test, function or file": (
        "new",
        case(finding(Kind.BUILD, test=None), elsewhere=on_pulls("a", "b")),
    ),
    "a rerun cleared it for another, but not here": (
        "new",
        case(elsewhere=on_pulls("a", flipped=True) + on_pulls("b"), attempts=2),
    ),
    "it fails three jobs here, and only one for each of them": (
        "new",
        case(elsewhere=on_pulls("a", "b"), jobs=3),
    ),
    "it fails as many jobs for them": (
        "widespread",
        case(elsewhere=in_two_jobs(on_pulls("a", "b")), jobs=2),
    ),
    "for two strangers": ("new", case(elsewhere=on_pulls("a", "b", stranger=True))),
    "on code that may contain this change": (
        "new",
        case(elsewhere=on_pulls("a", "b"), independent={}),
    ),
    "or with no base commit": (
        "new",
        case(elsewhere=on_pulls("a", "b"), base=base("", commit=NOT_COMPARED)),
    ),
    "a vague flake in its own job": (
        "flaky",
        case(finding(vague=True), flips=(sighting(flipped=True, branch="main", job="test (0)"),)),
    ),
    "and in another": ("new", case(finding(vague=True), flips=FLIP_ON_MAIN)),
    "a flake whose test the change edits": (
        "new",
        case(finding(test="t/a.py::test"), flips=FLIP_ON_MAIN, changed_files=frozenset({"t/a.py"})),
    ),
    "no history at all": ("new", case()),
}


@pytest.mark.parametrize(("verdict", "facts"), CASES.values(), ids=CASES)
def test_verdict(verdict, facts):
    assert judge(facts).verdict == verdict


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        (case(), "no history of this test in this job on main"),
        (case(base=base(".")), "main was clean at"),
        (case(base=base("x", "x.")), "Update your branch"),
        (case(base=base(".", "x")), "so probably has it too"),
        (case(base=base("", commit=NOT_COMPARED)), "could not be compared with main"),
        (case(flips=FLIP_ON_MAIN * 2), "on one commit twice in 30 days, last on main"),
        (case(RACE, muted=muted(91)), "But a mute lapses after 90 days"),
        (case(finding(order_dependent=True)), "depends on test order"),
    ],
)
def test_the_evidence_says_why(facts, words):
    assert words in plain(judge(facts).evidence)


def test_only_a_rerun_or_a_maintainer_confirms_an_excuse():
    flipped = {"flipped": frozenset({finding().fingerprint})}
    assert not judge(case(flips=FLIP_ON_MAIN)).confirmed
    assert judge(case(flips=FLIP_ON_MAIN, job=flipped)).confirmed
    assert judge(case(marked=marked(MarkedAs.FLAKY))).confirmed


README = frozenset({"README.md", "docs/images/plot.png"})
NEXT_STEPS = {
    "a failure seen nowhere else": ("fix", case(base=base("", at="."))),
    "one failure that another has seen": ("look", case(elsewhere=on_pulls("a"))),
    "but not once it has failed twice": ("fix", case(elsewhere=on_pulls("a"), attempts=2)),
    "nor if the other is a stranger": ("fix", case(elsewhere=on_pulls("a", stranger=True))),
    "a change to documentation": ("look", case(RACE, changed_files=README)),
    "that fails the documentation": ("fix", case(finding(test="doc.py::t"), changed_files=README)),
    "or a check": ("fix", case(CHECK, changed_files=README)),
    "a text file that a test reads": ("fix", case(changed_files=frozenset({"tests/data/a.md"}))),
    "a text file that builds": ("fix", case(changed_files=frozenset({"docs/CMakeLists.txt"}))),
    "a base that has failed since": ("look", case(base=base("", "x", at=".", still_fails=True))),
    "a broken base": ("wait-for-base", case(base=base("x"))),
    "a mended base": ("update-branch", case(base=base("", ".", at="x"))),
    "a base mended on one side or the other": ("update-branch", case(base=base("x", "."))),
    "a machine fault that follows the change": ("look", case(MACHINE, jobs=4)),
}


@pytest.mark.parametrize(("step", "facts"), NEXT_STEPS.values(), ids=NEXT_STEPS)
def test_next_step(step, facts):
    assert judge(facts).next_step == step


@pytest.mark.parametrize(
    ("steady", "facts"),
    [
        (True, case(RACE)),
        (True, case(finding(Kind.DEPENDENCY))),
        (False, case(finding(Kind.CRASH))),
        (True, case(finding(Kind.CRASH), jobs=2)),
        (False, case(RACE, flips=on_pulls("a", flipped=True))),
        (False, case(jobs=2)),
    ],
)
def test_a_rerun_is_said_not_to_help_only_with_evidence(steady, facts):
    assert assess(facts).steady == steady
