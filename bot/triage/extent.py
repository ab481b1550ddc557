"""The vetoes that compare a failure's tests, sites and jobs with those that its excuse explains."""

from collections import Counter
from collections.abc import Sequence

from bot.models.digests import other_tests
from bot.models.facts import BranchResult, JobAttempt
from bot.models.findings import Finding, Kind
from bot.models.paths import base_name
from bot.models.runs import Outcome
from bot.models.text import WITHHELD, Code, Text, counted, from_log
from bot.models.verdict_facts import BaseHistory, VerdictFacts
from bot.models.verdicts import Verdict
from bot.triage import evidence
from bot.triage.branches import passes_despite
from bot.triage.diffs import file_name_digest
from bot.triage.excuses import Excuse, Witness
from bot.triage.families import family, without_shard
from bot.triage.passes import count_of_tests, failed_tests
from bot.triage.symptoms import WANDERING_FLIPS


def more_tests(facts: VerdictFacts, excuse: Excuse) -> Text:
    """Veto an excuse if the cause fails other tests here, or more of them, than it did there."""
    most = max(len(facts.finding_in(hit).failed_tests) for hit in facts.streak)
    if override := excuse.override:
        explained = override.tests or most
    elif not (there := _findings_there(facts, excuse.witnesses)):
        return ()
    elif _tests_can_be_compared(facts, excuse, there):
        here = {test for hit in facts.streak for test in facts.finding_in(hit).failed_tests}
        others = other_tests(here, (test for each in there for test in failed_tests(each)))
        if others or excuse.judgement.verdict is not Verdict.FLAKY:
            return evidence.more_tests(sorted(others), facts.streak) if others else ()
        explained = max(map(count_of_tests, there))
    else:
        explained = max(map(count_of_tests, there))
    return (f"here it fails {most:,} tests, not {explained:,}",) if most > explained else ()


def more_sites(facts: VerdictFacts, excuse: Excuse) -> Text:
    """Veto an excuse if the cause is in another file here, or at more places in the source."""
    if mute := excuse.mute:
        sites = {site for hit in facts.streak for site in facts.finding_in(hit).sites}
        return _if_more_sites(len(sites), len(mute.sites))
    if excuse.override or not (anywhere := _findings_there(facts, excuse.witnesses)):
        return ()
    for hit in facts.streak:
        same_job = [each for each in excuse.witnesses if each.key.name == hit.name]
        here, there = facts.finding_in(hit), _findings_there(facts, same_job) or anywhere
        if _faulting_files([here]) - _faulting_files(there):
            name = base_name(here.file or WITHHELD)
            return ("here it is in another file, ", from_log(name, hit.private_to))
        # Lines move with any edit above them, so only their number is compared.
        if why := _if_more_sites(len(here.sites), max(1, *(len(each.sites) for each in there))):
            return why
    return ()


def more_jobs(facts: VerdictFacts, excuse: Excuse) -> Text:
    """Veto an excuse if the cause fails a job that the base passes, or more jobs than elsewhere."""
    broken = [each.job for _, failures in excuse.base_results for each in failures]
    for base, failures in excuse.base_results:
        passes = passes_despite(base, min(job.position.landed_at for job in broken))
        for hit in base.hits:
            if all(_passes(facts, hit, base, each) for each in failures) if failures else passes:
                return ("it fails ", Code(hit.name), " here, and not on ", Code(base.branch))
    if not (excuse.proof and excuse.witnesses):
        return ()
    # Within a family, a flake can strike one job more than it has so far.
    families = {family(each.key.name) for each in excuse.witnesses}
    if excuse.judgement.verdict is Verdict.FLAKY and all(
        family(hit.name) in families for hit in facts.streak
    ):
        return ()
    explained = max(Counter(run for run, _ in {(w.run, w.key) for w in excuse.witnesses}).values())
    jobs = max(Counter(run for run, _ in {(hit.run, hit.key) for hit in facts.streak}).values())
    return (f"here it fails {jobs:,} jobs, not {explained:,}",) if jobs > explained else ()


def can_be_wider(facts: VerdictFacts) -> bool:
    """Say whether another failure with this fingerprint could cover less than this one does."""
    return any(
        len(each.sites) > 1
        or _faulting_files([each])
        or any(("test", test) not in each.parts for test in each.failed_tests)
        for each in map(facts.finding_in, facts.hits)
    )


def _findings_there(facts: VerdictFacts, witnesses: Sequence[Witness]) -> list[Finding]:
    known = facts.findings_elsewhere
    return [known[each.id] for each in witnesses if each.id in known]


def _tests_can_be_compared(facts: VerdictFacts, excuse: Excuse, there: Sequence[Finding]) -> bool:
    """Say whether it matters which tests fail, and not only how many.

    A defect ends whichever test first reaches it, and some flakes strike any parameter of a test.
    An earlier release stored only the first test.
    """
    named = {each.test for each in there}
    if facts.finding.kind.is_defect or not any(named):
        return False
    if excuse.judgement.verdict is Verdict.FLAKY and len(named) >= WANDERING_FLIPS:
        return False
    return all(each.failed_tests or not each.other_tests for each in there)


def _if_more_sites(sites: int, explained: int) -> Text:
    return (f"here it has {counted(sites, 'site')}, not {explained}",) if sites > explained else ()


def _faulting_files(findings: Sequence[Finding]) -> set[str]:
    """Return digests of the files that a tool found fault with. A traceback can end anywhere."""
    by_tools = (each for each in findings if each.kind in (Kind.CHECK, Kind.BUILD))
    return set(filter(None, map(file_name_digest, by_tools)))


def _passes(facts: VerdictFacts, hit: JobAttempt, base: BaseHistory, result: BranchResult) -> bool:
    """Say whether a run of the base that has the failure still passed what this job fails."""
    finding, shards = facts.finding_in(hit), without_shard(hit.name)
    twins = [job for job in result.jobs if job.name == hit.name]
    showing = {job.name for job in result.hits if without_shard(job.name) == shards}
    passed_there = any(test in job.passed for job in twins for test in finding.failed_tests)
    if hit.name in showing:  # A test can pass in one of a job's sessions and fail in another.
        there = [
            facts.findings_elsewhere.get(job.id) for job in result.hits if job.name == hit.name
        ]
        failed_there = {test for each in there if each for test in failed_tests(each)}
        others = other_tests(finding.failed_tests, failed_there) if failed_there else ()
        return any(test in job.passed for job in twins for test in others)
    if not (passed_there or (twins and all(job.outcome is Outcome.PASSED for job in twins))):
        return False
    # A shard that does not name the test may only have lost it to the shard that failed.
    failing = {job.name for job in base.hits if without_shard(job.name) == shards}
    return passed_there or len(failing) > len(showing)
