"""The excuses for a cause, best first. Each says what it rests on, for the vetoes to check."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from bot.models.facts import BranchResult, JobKey, Sighting
from bot.models.findings import Finding
from bot.models.verdict_facts import BaseHistory, VerdictFacts
from bot.models.verdicts import Judgement, Marked, MarkedAs, Muted, NextStep, Verdict
from bot.triage import evidence
from bot.triage.branches import base_failures, began_near_base, latest_failure
from bot.triage.flakes import Flakiness, one_per_author, why_flaky
from bot.triage.passes import needs_reading
from bot.triage.symptoms import wandering_flips

WIDESPREAD_WINDOW = timedelta(days=2)  # A broken base can go unnoticed for about this long.


class Witness(NamedTuple):
    """A job elsewhere that showed the same fingerprint."""

    id: int
    run: int
    key: JobKey


@dataclass(frozen=True)
class Excuse:
    judgement: Judgement
    witnesses: Sequence[Witness] = ()
    """The jobs whose failures mark out how much the excuse explains."""
    proof: Sequence[Sighting] = ()
    """The sightings that the excuse needs, none of which may contain the change."""
    base_results: Sequence[tuple[BaseHistory, Sequence[BranchResult]]] = ()
    """For each failed job family, the base's results that have the failure."""
    override: Marked | Muted | None = None
    """The maintainer's word, if that is the excuse."""

    @property
    def mute(self) -> Muted | None:
        return self.override if isinstance(self.override, Muted) else None


def excuses(facts: VerdictFacts) -> Iterator[Excuse]:
    return filter(None, (rule(facts) for rule in RULES))


def _as_marked(facts: VerdictFacts) -> Excuse | None:
    """A cause that a maintainer marked `flaky` or `infrastructure` gets that verdict."""
    if facts.marked is None or facts.marked.mark is MarkedAs.REAL:
        return None
    verdict, reason = Verdict(facts.marked.mark), evidence.marked(facts.marked)
    judgement = Judgement(verdict, "marked", reason, NextStep.RERUN, confirmed=True)
    return Excuse(judgement, _seen_until(facts, facts.marked.at), override=facts.marked)


def _muted(facts: VerdictFacts) -> Excuse | None:
    """A cause that a maintainer muted is `muted`."""
    if facts.muted is None:
        return None
    reason = evidence.muted(facts.muted)
    judgement = Judgement(Verdict.MUTED, "muted", reason, NextStep.NOTHING, confirmed=True)
    return Excuse(judgement, _seen_until(facts, facts.muted.at), override=facts.muted)


def _machine_fault(facts: VerdictFacts) -> Excuse | None:
    """A failure of the machine or the network is `infrastructure`."""
    if not facts.finding.kind.is_machine or _marked_real(facts):
        return None
    if facts.on_sick_machines:
        reason = evidence.sick_machines(facts.hits)
        return Excuse(Judgement(Verdict.INFRASTRUCTURE, "sick-machines", reason, NextStep.RERUN))
    reason = evidence.machine(facts.hits)
    return Excuse(Judgement(Verdict.INFRASTRUCTURE, "machine-fault", reason, NextStep.RERUN))


def _quarantined_on_base(facts: VerdictFacts) -> Excuse | None:
    """A steady failure under quarantine is `broken-base` for as long as the base still fails.

    The base commit may have been clean, as it is when a new package breaks old code.
    """
    if not (facts.pull and facts.bases and facts.quarantine and facts.quarantine.steady):
        return None
    results = [(base, latest_failure(base)) for base in facts.bases]
    if not all(failures for _, failures in results):
        return None
    reason = evidence.quarantined_on_base(facts.quarantine, results[0][0], results[0][1][0])
    verdict, step = Verdict.BROKEN_BASE, NextStep.WAIT_FOR_BASE
    judgement = Judgement(verdict, "quarantined-on-base", reason, step, confirmed=True)
    return Excuse(judgement, _hits_of(results), base_results=results)


def _broken_base(facts: VerdictFacts) -> Excuse | None:
    """A cause that the base has at the base commit is `broken-base`."""
    if facts.pull is None:
        return None
    comes_and_goes = bool(flakiness(facts) or flips_here(facts) or _wandering_flips(facts))
    results = [(base, base_failures(base, comes_and_goes=comes_and_goes)) for base in facts.bases]
    broken = [(base, failures) for base, failures in results if failures]
    if not broken:
        return None
    mended = all(base.mended for base, _ in broken)
    step = NextStep.UPDATE_BRANCH if mended else NextStep.WAIT_FOR_BASE
    base, failures = next((each for each in broken if began_near_base(each[0])), broken[0])
    reason = evidence.broken_base(base, failures, mended=mended)
    if began_near_base(base) or len(broken) < len(results):
        judgement = Judgement(Verdict.BROKEN_BASE, "base-probably-has-it", reason, step)
    else:
        judgement = Judgement(Verdict.BROKEN_BASE, "base-has-it", reason, step, confirmed=True)
    return Excuse(judgement, _hits_of(broken), base_results=results)


def _known_flake(facts: VerdictFacts) -> Excuse | None:
    """A cause that is known to come and go without this change is `flaky`."""
    if (flaky := flakiness(facts)) is None or _marked_real(facts):
        return None
    judgement = Judgement(Verdict.FLAKY, "known-flake", flaky.evidence, NextStep.RERUN)
    seen = without_the_change(facts, [*facts.flips, *facts.isolated_failures])
    return Excuse(_confirmed_by_a_flip(facts, judgement), _witnesses(seen), flaky.proof)


def _wandering_flake(facts: VerdictFacts) -> Excuse | None:
    """A symptom that has flipped under three tests is `flaky`, in a test that the base passes."""
    flips = _wandering_flips(facts)
    if not flips or _marked_real(facts) or not all(_passes(facts, base) for base in facts.bases):
        return None
    judgement = Judgement(Verdict.FLAKY, "wandering-flake", evidence.wanders(flips), NextStep.RERUN)
    return Excuse(_confirmed_by_a_flip(facts, judgement), proof=flips)


def _quarantined_flake(facts: VerdictFacts) -> Excuse | None:
    """A failure that is quarantined as a flake is `flaky`, before history has shown as much."""
    held = facts.quarantine
    if held is None or held.steady or _marked_real(facts):
        return None
    if flakiness(facts) or _wandering_flips(facts):  # A veto on those excuses stands.
        return None
    reason = evidence.quarantined(held)
    judgement = Judgement(Verdict.FLAKY, "quarantined-flake", reason, NextStep.RERUN)
    return Excuse(_confirmed_by_a_flip(facts, judgement), _seen_until(facts, held.at))


def _widespread(facts: VerdictFacts) -> Excuse | None:
    """A cause that also failed for two other authors within two days is `widespread`."""
    if facts.pull is None or not is_specific(facts.finding):
        return None
    if flakiness(facts) or flips_here(facts) or any(base.commit.problem for base in facts.bases):
        return None
    seen = without_the_change(facts, facts.elsewhere)
    if broke_at := next((base.first_failure for base in facts.bases), None):
        # Those who may have it from the base say nothing about a change whose base is without it.
        seen = [each for each in seen if (each.base_landed_at or each.run_at) < broke_at]
    others = [each for each in seen if each.pull and each.author != facts.pull.author]
    if not (pulls := widespread_pulls(others, now=facts.now)):
        return None
    reason = evidence.widespread(pulls, WIDESPREAD_WINDOW)
    judgement = Judgement(Verdict.WIDESPREAD, "fails-for-others", reason, NextStep.RERUN)
    recent = [each for each in others if abs(each.at - facts.now) <= WIDESPREAD_WINDOW]
    # A flip comes first, since it lets a veto see that a rerun helped others.
    proof = sorted(pulls, key=lambda each: each.flip_url is None)[:2]
    return Excuse(judgement, _witnesses(recent), proof)


RULES: tuple[Callable[[VerdictFacts], Excuse | None], ...] = (
    _as_marked,
    _muted,
    _machine_fault,
    _quarantined_on_base,
    _broken_base,
    _known_flake,
    _wandering_flake,
    _quarantined_flake,
    _widespread,
)


def without_the_change(facts: VerdictFacts, sightings: Iterable[Sighting]) -> list[Sighting]:
    """Return the sightings that can speak for a change: not its own, nor of code that has it."""
    trusted = [each for each in sightings if not each.stranger]
    if (pull := facts.pull) is None:
        return trusted
    return [
        each
        for each in trusted
        if each.pull != pull.number
        and each.sha is not None
        and facts.independent.get(each.sha, True)
        and (each.merged_into or each.base in (None, pull.base))
        and (pull.branch is None or pull.branch not in (each.branch, each.base))
        and (facts.merged_at is None or each.position.landed_at < facts.merged_at)
    ]


def is_on_the_base(facts: VerdictFacts, sighting: Sighting) -> bool:
    """Say whether a sighting's code is the base's, so that it cannot contain the change."""
    return facts.pull is None or facts.pull.base in (sighting.branch, sighting.merged_into)


def flakiness(facts: VerdictFacts) -> Flakiness | None:
    flips = without_the_change(facts, facts.flips)
    flips.sort(key=lambda each: not is_on_the_base(facts, each))
    isolated = without_the_change(facts, facts.isolated_failures)
    return why_flaky(facts.finding.kind, flips, isolated, now=facts.now)


def flips_here(facts: VerdictFacts) -> list[Sighting]:
    return [flip for flip in facts.flips if facts.pull and flip.pull == facts.pull.number]


def flipped_in_streak(facts: VerdictFacts) -> bool:
    return any(facts.finding.fingerprint in hit.flipped for hit in facts.streak)


def failed_again(facts: VerdictFacts) -> bool:
    return most_failures_of_a_job(facts) >= 2


def most_failures_of_a_job(facts: VerdictFacts) -> int:
    attempts = Counter(key for key, _ in {(hit.key, hit.order) for hit in facts.streak})
    return max(attempts.values())


def widespread_pulls(sightings: Iterable[Sighting], *, now: datetime) -> list[Sighting]:
    """Return one recent sighting for each author who hit the cause, if there are two or more."""
    pulls = one_per_author(each for each in sightings if abs(each.at - now) <= WIDESPREAD_WINDOW)
    return pulls if len(pulls) >= 2 else []


def is_specific(finding: Finding) -> bool:
    """Say whether a finding names a test, function or file. If not, each author may have theirs."""
    return bool(finding.test or finding.function or finding.file)


def may_be_wandering(facts: VerdictFacts) -> bool:
    return bool(_wandering_flips(facts))


def _wandering_flips(facts: VerdictFacts) -> list[Sighting]:
    others = {key: without_the_change(facts, seen) for key, seen in facts.same_symptom.items()}
    return wandering_flips(others, facts.hits[-1].name, now=facts.now)


def _passes(facts: VerdictFacts, base: BaseHistory) -> bool:
    """Say whether the base has been seen to pass the test, which the change may have added."""
    results = (*base.before, *base.after)
    return any(not r.present and not needs_reading(facts.finding, r.job) for r in results)


def _confirmed_by_a_flip(facts: VerdictFacts, judgement: Judgement) -> Judgement:
    return replace(judgement, confirmed=flipped_in_streak(facts))


def _seen_until(facts: VerdictFacts, moment: datetime) -> list[Witness]:
    """Return the jobs that a maintainer could have had in mind at that moment."""
    earlier = _witnesses(each for each in facts.elsewhere if each.at <= moment)
    own = [Witness(hit.id, hit.run, hit.key) for hit in facts.hits if hit.at <= moment]
    return [*earlier, *own, *_witnesses([facts.example] if facts.example else [])]


def _hits_of(results: Iterable[tuple[BaseHistory, Sequence[BranchResult]]]) -> list[Witness]:
    hits = (hit for _, failures in results for result in failures for hit in result.hits)
    return [Witness(hit.id, hit.run, hit.key) for hit in hits]


def _witnesses(sightings: Iterable[Sighting]) -> list[Witness]:
    return [Witness(s.execution, s.run, JobKey(s.workflow, s.job)) for s in sightings]


def _marked_real(facts: VerdictFacts) -> bool:
    return facts.marked is not None and facts.marked.mark is MarkedAs.REAL
