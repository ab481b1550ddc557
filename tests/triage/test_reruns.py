"""Each reason to rerun or not to."""

import pytest

from bot.config import Config
from bot.models.facts import LogState, LogSummary
from bot.models.findings import Kind
from bot.models.text import plain
from bot.triage.reruns import FailedCause, RerunFacts, decide_rerun
from bot.triage.verdicts import assess
from tests.support.facts import PULL, base, case, finding, sighting

FLIPS = (sighting(flipped=True, branch="main"),)
SEEN = (sighting(pull=1, author="other"),)
ON_MAIN = {"pull": None, "base": None}
UNKNOWN, DEFECT, BUILD = finding(Kind.UNKNOWN), finding(Kind.GPU_FATAL), finding(Kind.BUILD)


def cause(facts, **fields):
    return FailedCause(assessment=assess(facts), jobs=facts.hits, **fields)


def attempt(*facts, **fields):
    causes = tuple(each if isinstance(each, FailedCause) else cause(each) for each in facts)
    on_pull = all(isinstance(each, FailedCause) or each.pull for each in facts)
    return RerunFacts(causes=causes, on_pull=on_pull, **fields)


MACHINE = case(finding(Kind.INFRASTRUCTURE))
FLAKY = case(flips=FLIPS)

CASES = {
    "a machine fault": ("made", "only the machine", attempt(MACHINE)),
    "a flake and a machine fault": ("made", "come and go", attempt(FLAKY, MACHINE)),
    "a flake beside a new fault": ("withheld", "would probably fail", attempt(FLAKY, case(DEFECT))),
    "a flaky defect that nothing tracks": (
        "waiting",
        "would hide a bug",
        attempt(case(DEFECT, flips=FLIPS)),
    ),
    "a flaky defect with an open issue": (
        "made",
        "come and go",
        attempt(cause(case(DEFECT, flips=FLIPS), has_open_issue=True)),
    ),
    "a broken base": ("withheld", "fail again", attempt(case(base=base("x")))),
    "an intermittent fault": (
        "withheld",
        "this change may have brought",
        attempt(case(flips=(sighting(flipped=True, pull=PULL.number),))),
    ),
    "a probe on a tracked branch": ("made", "to learn", attempt(case(DEFECT, **ON_MAIN))),
    "once a fingerprint": ("withheld", "fail again", attempt(cause(case(**ON_MAIN), probed=True))),
    "on the first attempt only": ("withheld", "fail again", attempt(case(**ON_MAIN), first=False)),
    "for a single job only": ("withheld", "fail again", attempt(case(jobs=2, **ON_MAIN))),
    "never for a build error": ("withheld", "fail again", attempt(case(BUILD, **ON_MAIN))),
    "or a dependency": (
        "withheld",
        "fail again",
        attempt(case(finding(Kind.DEPENDENCY), **ON_MAIN)),
    ),
    "or a check": ("withheld", "fail again", attempt(case(finding(Kind.CHECK), **ON_MAIN))),
    "a probe on a pull request": ("made", "to learn", attempt(case(elsewhere=SEEN))),
    "only if seen elsewhere": ("withheld", "fail again", attempt(case())),
    "and no defect": ("withheld", "fail again", attempt(case(DEFECT, elsewhere=SEEN))),
    "a missing log": (
        "made",
        "no whole log",
        attempt(case(UNKNOWN, job={"log": LogState.MISSING})),
    ),
    "a log that ends early": (
        "made",
        "no whole log",
        attempt(case(UNKNOWN, job={"summary": LogSummary(ends_early=True)})),
    ),
    "any other unknown": ("withheld", "nothing shows why", attempt(MACHINE, case(UNKNOWN))),
    "a log that our reader failed on": (
        "withheld",
        "nothing shows why",
        attempt(case(UNKNOWN, job={"log": LogState.UNREADABLE})),
    ),
    "a sick pool": ("waiting", "pool gpu is failing", attempt(MACHINE, sick_pool="gpu")),
    "a cancelled run": ("withheld", "cancelled", attempt(MACHINE, cancelled=True)),
    "an outdated run": ("withheld", "moved on", attempt(MACHINE, outdated="it has moved on")),
    "bystanders alone": ("withheld", "need not pass", attempt()),
    "the commit's budget": ("withheld", "2 automatic reruns", attempt(FLAKY, reruns_of_commit=2)),
    "the day's budget": ("withheld", "50 reruns", attempt(FLAKY, reruns_today=50)),
    "too many failed jobs": (
        "withheld",
        "6 jobs failed",
        attempt(*(case(flips=FLIPS) for _ in range(6))),
    ),
    "which machine faults do not count toward": (
        "made",
        "only the machine",
        attempt(case(MACHINE.finding, jobs=9, on_sick_machines=True)),
    ),
}


@pytest.mark.parametrize(("choice", "words", "facts"), CASES.values(), ids=CASES)
def test_decision(choice, words, facts):
    decision = decide_rerun(facts, Config())
    assert (decision.choice, words in plain(decision.reason)) == (choice, True), decision


@pytest.mark.parametrize(("setting", "facts"), [("auto", MACHINE), ("probe", case(**ON_MAIN))])
def test_it_can_be_turned_off(setting, facts):
    assert decide_rerun(attempt(facts), Config(rerun={setting: False})).choice == "withheld"
