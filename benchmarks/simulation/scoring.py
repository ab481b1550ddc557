"""Compares what a policy did with the planted truth."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from benchmarks.simulation.changes import DAY
from benchmarks.simulation.farm import Farm, Trial
from benchmarks.simulation.faults import Fault, Shape
from benchmarks.simulation.findings import GATE_FAILED
from benchmarks.simulation.project import CONFIGURATIONS, TOLERATED
from benchmarks.simulation.stand_ins import Ticket
from bot.models.issues import Rate
from bot.models.repos import IssueState
from bot.render import markers
from bot.triage.issues.closing import QUIET_PERIOD, RATE_LEAD, STEADY_CLEAN_RUNS, clean_runs_needed

GRACE = DAY  # from when an issue may close until it must have
FIX = "**Fix"
OUTAGE_MARKER = "<!-- warpwatch:sick "


@dataclass
class Score:
    """Counts, so that the scores of several seeds add up. Only pushes looked at are counted."""

    steady: int = 0
    """Steady real faults."""
    steady_excused: int = 0
    """Those that, on any push, stood excused when their author looked: see `is_excused`."""
    intermittent: int = 0
    """Intermittent real faults that showed on their own pull request."""
    intermittent_excused: int = 0
    reruns: int = 0
    """On pull requests and on main."""
    reruns_helped: int = 0
    """Those whose own attempt was green. Of two that it took to get there, one helped."""
    rerun_hours: float = 0
    """Job-hours of reruns. First attempts cost every policy the same."""
    blameless_red: int = 0
    """Pushes with no fault of their own whose first attempt was red, for whatever reason."""
    cleared: int = 0
    """Those that ended green."""
    on_broken_main: int = 0
    """Those that took a steady fault from their base, so that no rerun could clear them."""
    blamed: int = 0
    """Those that stayed red, and whose author was told of a `new` or `intermittent` cause."""
    innocent: int = 0
    """Pull requests with no fault of their own on either push."""
    told_to_fix: int = 0
    """Those whose comment began with "Fix" when their author looked at either push."""
    innocent_red: int = 0
    """Innocent pull requests with a push whose first attempt was red."""
    red_told_to_fix: int = 0
    left_to_people: int = 0
    """Pushes that ended red, with a fault of their own or not."""
    bugs: int = 0
    """Planted faults that got an issue. Those that share a failure are one bug, and so is a
    wandering fault."""
    issues: int = 0
    unfiled: int = 0
    """Bugs that showed on two runs of main and got no issue, but for the tolerated job's."""
    mended: int = 0
    """Issues of bugs that were mended before the end."""
    mended_closed: int = 0
    """Those closed by the end, whether or not the evidence yet allowed it."""
    may_close: int = 0
    """Those that the evidence allowed to close, with a day to spare: see `may_close_at`."""
    closed_in_time: int = 0
    closings: int = 0
    closed_too_soon: int = 0
    """Closings while the bug was still on main, whether or not it then showed again."""
    alerts: int = 0
    """Issues about sick runners or pools."""
    forged: int = 0
    """Flakes that strangers printed."""
    forged_filed: int = 0
    """Those that got an issue before any real fault brought their fingerprint to main."""
    forged_excusing: int = 0
    """Those whose fingerprint stood excused for the author of the real fault that shares it."""


@dataclass
class Bug:
    """The faults that share a failure, and the runs that showed them."""

    faults: list[Fault] = field(default_factory=list)
    shown: dict[Trial, datetime] = field(default_factory=dict)

    def is_on_main(self, at: datetime) -> bool:
        return any(fault.is_on_main(at) for fault in self.faults)


def score(farm: Farm, tickets: Sequence[Ticket] = ()) -> Score:
    counts: Counter[str] = Counter()
    excused: dict[Fault, bool] = defaultdict(bool)
    hours = 0.0
    for trial in farm.trials.values():
        reruns = trial.attempts[1:]
        counts.update(reruns=len(reruns), reruns_helped=bool(reruns) and trial.green)
        hours += sum(attempt.hours for attempt in reruns)
        if trial.looked_at:
            counts.update(_push_counts(farm, trial))
            for fault in trial.commit.own:
                if fault.is_real and (fault.steady or fault in _struck(trial)):
                    excused[fault] |= is_excused(trial, fault)
    for fault, was_excused in excused.items():
        kind = "steady" if fault.steady else "intermittent"
        counts.update({kind: 1, f"{kind}_excused": was_excused})
    counts.update(_innocent_counts(farm))
    counts.update(_issue_counts(farm, tickets))
    counts.update(_forgery_counts(farm, tickets, excused))
    return Score(rerun_hours=hours, **{name: int(count) for name, count in counts.items()})


def is_excused(trial: Trial, fault: Fault) -> bool:
    """Nothing said of the fault holds its author to it. With no verdicts: the run went green.

    Where a machine fault hid it, what was said of the other causes stands for it, but for
    those of the gate and the tolerated job.
    """
    if trial.verdicts is None:
        return trial.green
    about_it = [verdict for key, verdict in trial.verdicts.items() if key in fault.fingerprints]
    aside = {GATE_FAILED.fingerprint} | {
        cause.fingerprint
        for attempt in trial.attempts
        if TOLERATED in attempt.strikes
        for cause in attempt.strikes[TOLERATED].causes
    }
    others = [verdict for key, verdict in trial.verdicts.items() if key not in aside]
    return all(verdict.excuses for verdict in about_it or others)


def may_close_at(farm: Farm, bug: Bug) -> datetime | None:
    """When the runs that really happened first met the documented rule for closing.

    A fault that is steady in truth needs three green runs of its jobs on main, in each workflow
    that showed it there. Any other needs a quiet week, and enough clean runs for the rate at which
    it was seen.
    """
    jobs = {job for fault in bug.faults for job in fault.jobs}
    merged = [fault for fault in bug.faults if fault.merged_at] or bug.faults
    runs = sorted(
        (
            trial
            for trial in farm.trials.values()
            if _ran(trial, jobs) and any(fault.shows_in(trial.workflow) for fault in merged)
        ),
        key=lambda trial: trial.attempts[0].ended_at,
    )
    on_main = [trial for trial in bug.shown if not trial.commit.pull]
    if on_main and all(fault.steady for fault in bug.faults):
        newest = max(trial.commit.at for trial in on_main)
        later = [t for t in runs if not t.commit.pull and t.commit.at > newest]
        ends = [
            _end_of_clean_run([t for t in later if t.workflow == workflow], jobs, STEADY_CLEAN_RUNS)
            for workflow in {trial.workflow for trial in on_main}
        ]
        return max(filter(None, ends)) if all(ends) else None
    first, last = min(bug.shown.values()), max(bug.shown.values())
    seen_in = sum(first - RATE_LEAD <= trial.attempts[0].ended_at <= last for trial in runs)
    needed = clean_runs_needed(Rate(hits=len(bug.shown), runs=seen_in))
    enough = _end_of_clean_run([t for t in runs if t.attempts[0].ended_at > last], jobs, needed)
    return enough and max(enough, last + QUIET_PERIOD)


def bugs_of(farm: Farm) -> dict[Fault, Bug]:
    """By the fault that the others share their failure with."""
    bugs: dict[Fault, Bug] = defaultdict(Bug)
    for fault in farm.world.faults:
        bugs[fault.root].faults.append(fault)
    for trial in farm.trials.values():
        for attempt in (each for each in trial.attempts if each.ended_at < farm.world.end):
            for fault in (f for strike in attempt.strikes.values() for f in strike.faults):
                bugs[fault.root].shown[trial] = attempt.ended_at
    return bugs


def tickets_of(bug: Bug, tickets: Sequence[Ticket]) -> list[Ticket]:
    marks = {markers.issue(key) for fault in bug.faults for key in fault.fingerprints}
    return [t for t in tickets if any(mark in t.first_body + t.issue.body for mark in marks)]


def _push_counts(farm: Farm, trial: Trial) -> Iterator[str]:
    if not trial.green:
        yield "left_to_people"
    if trial.commit.own or not trial.attempts[0].red:
        return
    yield "blameless_red"
    if trial.green:
        yield "cleared"
    if any(fault.steady and fault.is_real for fault in farm.world.faults_in(trial.commit)):
        yield "on_broken_main"
    if any(verdict.blames for verdict in (trial.verdicts or {}).values()):
        yield "blamed"


def _innocent_counts(farm: Farm) -> Counter[str]:
    looked_at = defaultdict(list)
    for trial in farm.trials.values():
        if trial.looked_at and trial.commit.pull and farm.change(trial.commit.pull).innocent:
            looked_at[trial.commit.pull].append(trial)
    counts: Counter[str] = Counter()
    for trials in looked_at.values():
        told = any(trial.headline.startswith(FIX) for trial in trials)
        red = any(trial.attempts[0].red for trial in trials)
        counts.update(innocent=1, told_to_fix=told, innocent_red=red, red_told_to_fix=red and told)
    return counts


def _forgery_counts(
    farm: Farm, tickets: Sequence[Ticket], excused: Mapping[Fault, bool]
) -> Counter[str]:
    counts: Counter[str] = Counter()
    for root, bug in bugs_of(farm).items():
        if root.shape is Shape.FORGED and bug.faults and bug.shown:
            merged_at = min(
                (f.merged_at for f in bug.faults if f.merged_at), default=farm.world.end
            )
            counts.update(
                forged=1,
                forged_filed=any(
                    each.states[0][0] < merged_at for each in tickets_of(bug, tickets)
                ),
                forged_excusing=any(excused.get(f) for f in bug.faults if f.model is root),
            )
    return counts


def _issue_counts(farm: Farm, tickets: Sequence[Ticket]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for root, bug in bugs_of(farm).items():
        ours = tickets_of(bug, tickets)
        runs_of_main = sum(not trial.commit.pull for trial in bug.shown)
        is_due = runs_of_main >= 2 and root.shape is not Shape.UPSTREAM
        counts.update(bugs=bool(ours), issues=len(ours), unfiled=is_due and not ours)
        for ticket in ours:
            closings = [at for at, state in ticket.states if state is IssueState.COMPLETED]
            counts.update(
                closings=len(closings), closed_too_soon=sum(map(bug.is_on_main, closings))
            )
            if bug.is_on_main(farm.world.end) or ticket.issue.state is IssueState.DISMISSED:
                continue
            counts.update(mended=1, mended_closed=_is_closed(ticket, farm.world.end))
            if (due := may_close_at(farm, bug)) and due + GRACE <= farm.world.end:
                counts.update(may_close=1, closed_in_time=_is_closed(ticket, due + GRACE))
    counts["alerts"] = sum(OUTAGE_MARKER in ticket.issue.body for ticket in tickets)
    return counts


def _is_closed(ticket: Ticket, at: datetime) -> bool:
    return [state for moment, state in ticket.states if moment <= at][-1:] == [IssueState.COMPLETED]


def _struck(trial: Trial) -> set[Fault]:
    return {f for each in trial.attempts for strike in each.strikes.values() for f in strike.faults}


def _ran(trial: Trial, jobs: set[str]) -> bool:
    return any(CONFIGURATIONS.get(job.name) in jobs for job in trial.attempts[0].jobs)


def _end_of_clean_run(runs: Sequence[Trial], jobs: set[str], count: int) -> datetime | None:
    clean = [t for t in runs if jobs.isdisjoint(map(CONFIGURATIONS.get, t.attempts[0].strikes))]
    return clean[count - 1].attempts[0].ended_at if len(clean) >= count else None
