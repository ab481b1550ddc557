"""Which findings of release 0.1.0 stand for what the reader finds in a log today."""

import pytest

from bot.logs.fingerprints import masked
from bot.logs.reader import read_log
from bot.models.facts import Sighting
from bot.triage.lineage.inheritance import Occurrence, stood_for
from bot.triage.lineage.predecessors import possible_predecessors, prints_the_same_set
from tests.support.lineage import finding as released
from tests.support.stories import gtest

NINJA = "FAILED: {}\ngenerator: the template is broken\nninja: build stopped: subcommand failed."
ABORT = "ci/run.sh: line 3: 41 Aborted (core dumped) ./build/{}"
CARGO = """running 1 test
test sums ... FAILED

failures:

---- sums stdout ----
thread 'sums' panicked at src/lib.rs:9:5:
assertion failed: total > limit
"""
WEIGHTS = [f"encoder.layer.{name}.weight" for name in "abcdefghijklmnopqrstuvwxyz"]


def missing(names):
    return f"ValueError: these weights are missing: {{{', '.join(map(repr, names))}}}"


def raised(message):
    return f'Traceback (most recent call last):\n  File "load.py", line 3, in load\n{message}'


def seen_in(job, finding):
    places = dict.fromkeys(("run_at", "at", "workflow", "url", "sha"))
    sighting = Sighting(execution=1, run=1, job=job, **places)
    return Occurrence(finding=finding, sighting=sighting, still_failing=True)


BUILD = released("build", "FAILED: gen/a.cu.o", signature="build-failed")
ABORTED = released("crash", ABORT.format("sort"), signal="SIGABRT")
CUT_SET = released("crash", missing(WEIGHTS), message=masked(missing(WEIGHTS)), file="load.py")
CASES = {
    "a failed build that gains its reason": (True, BUILD, NINJA.format("gen/a.cu.o"), "test"),
    "that build in another job": (False, BUILD, NINJA.format("gen/a.cu.o"), "another"),
    "another target's build": (False, BUILD, NINJA.format("gen/b.cu.o"), "test"),
    "a compile error": (False, BUILD, "a.cu(3): error: identifier x is undefined", "test"),
    "a program's crash in any job": (True, ABORTED, ABORT.format("sort"), "another"),
    "another program's crash": (False, ABORTED, ABORT.format("sort_large"), "test"),
    "a cut set in another order": (True, CUT_SET, raised(missing(WEIGHTS[::-1])), "another"),
    "a set that lacks an element": (False, CUT_SET, raised(missing(WEIGHTS[1:])), "test"),
    "a bare failure that gains its message": (
        True,
        released("test-failure", None, test="Sort.Stable"),
        gtest(fails=["Sort.Stable"]),
        "test",
    ),
    "a runner's bare verdict in another job": (
        False,
        released("test-failure", "test sums ... FAILED", signature="cargo", test="sums"),
        CARGO,
        "another",
    ),
    "a runner's bare verdict in the same job": (
        True,
        released("test-failure", "test sums ... FAILED", signature="cargo", test="sums"),
        CARGO,
        "test",
    ),
    "an assertion in a test that timed out": (
        False,
        released("timeout", None, test="Sort.Stable"),
        gtest(fails=["Sort.Stable"]),
        "test",
    ),
    "an assertion in a job of unknown cause": (
        False,
        released("unknown", None),
        gtest(fails=["Sort.Stable"]),
        "test",
    ),
}


@pytest.mark.parametrize(("inherits", "old", "log", "job"), CASES.values(), ids=CASES)
def test_what_inherits(inherits, old, log, job):
    new = read_log([f"{log}\n".encode()], failed=True).causes[0]
    assert new.fingerprint != old.fingerprint
    related = old.fingerprint in possible_predecessors(new, leads=True)
    related = related or prints_the_same_set(old, new)
    assert (related and bool(stood_for([seen_in("test", old)], seen_in(job, new)))) == inherits
