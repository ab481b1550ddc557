"""Each row of the verdict table, and each of its exceptions."""

from dataclasses import replace

import pytest

from bot.models.findings import Kind, Site
from bot.models.text import plain
from bot.models.verdicts import Marked, MarkedAs, Muted
from bot.triage.verdicts import judge, may_change_other_verdicts
from tests.support.facts import NOW, PULL, ago, base, case, finding, sighting

MACHINE = finding(Kind.INFRASTRUCTURE, test=None)
NO_GPU = finding(Kind.GPU_UNAVAILABLE)
CHECK = finding(Kind.CHECK, file="a.py")
SITES = (Site("reduce.cu", 10), Site("reduce.cu", 20))
RACE = finding(Kind.RACE, file="reduce.cu", sites=SITES)
FLIP_ON_MAIN = (sighting(flipped=True, branch="main"),)
FLIP_HERE = (sighting(flipped=True, pull=PULL.number, author=PULL.author),)
NO_FILES = frozenset()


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
    "a mute does not hold if the files are not known": ("new", case(RACE, muted=muted())),
    "unknown, whatever history says": (
        "unknown",
        case(finding(Kind.UNKNOWN), flips=FLIP_ON_MAIN, base=base("xx")),
    ),
    "a machine fault": ("infrastructure", case(MACHINE, jobs=3)),
    "a machine fault in one job twice": ("new", case(MACHINE, attempts=2)),
    "a machine fault in four jobs": ("new", case(MACHINE, jobs=4)),
    "in four jobs of a sick pool": ("infrastructure", case(MACHINE, jobs=4, on_sick_machines=True)),
    "a driver fault stays the machine's": (
        "infrastructure",
        case(NO_GPU, jobs=4, changed_files=frozenset({"src/a.cu"})),
    ),
    "unless the change edits a workflow": (
        "new",
        case(NO_GPU, jobs=4, changed_files=frozenset({".github/workflows/ci.yml"})),
    ),
    "or a container file": (
        "new",
        case(NO_GPU, attempts=2, changed_files=frozenset({"images/Dockerfile.cuda"})),
    ),
    "the base has it at the start": ("broken-base", case(base=base(".x"))),
    "a later result of the base has it": ("broken-base", case(base=base("..", "x"))),
    "after a clean later result, once may be chance": ("new", case(base=base("..", ".x"))),
    "but twice in a row is not": ("broken-base", case(base=base("..", ".xx"))),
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
    "or several for each of them": (
        "widespread",
        case(elsewhere=in_two_jobs(on_pulls("a", "b")), jobs=3),
    ),
    "no history at all": ("new", case()),
}


@pytest.mark.parametrize(("verdict", "facts"), CASES.values(), ids=CASES)
def test_verdict(verdict, facts):
    assert judge(facts).verdict == verdict


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        (case(), "no history of this job on main"),
        (case(base=base(".")), "main was clean at bbbbbbb, in the same job"),
        (case(base=base("x", "x.")), "Update your branch"),
        (case(flips=FLIP_ON_MAIN * 2), "on one commit twice in 30 days, last on main"),
        (case(RACE, muted=muted(91)), "mute does not hold: it lapsed after 90 days"),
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


SWAYING = {
    "a second author": (False, on_pulls("a", "b")),
    "a third": (True, on_pulls("a", "b", "c")),
    "one author's many": (False, on_pulls(*"aaaaa")),
    "a thirteenth pull request": (False, on_pulls(*"abcdefghijklm")),
    "a flip in this run": (True, on_pulls("a", flipped=True, run=0)),
    "a flip in another": (False, on_pulls("a", flipped=True)),
}


@pytest.mark.parametrize(("sways", "seen"), SWAYING.values(), ids=SWAYING)
def test_other_pull_requests_are_judged_again_only_on_news(sways, seen):
    flips = [each for each in seen if each.flip_url]
    assert may_change_other_verdicts(seen, flips, run=0, now=NOW) == sways
