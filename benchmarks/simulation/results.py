"""Plays one world under each policy, and sets the scores against the goals."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple

from benchmarks.simulation.farm import Farm, Policy
from benchmarks.simulation.logs import Readers
from benchmarks.simulation.policies import AlwaysRerunOnce, Warpwatch, open_service
from benchmarks.simulation.scoring import Score, score
from benchmarks.simulation.stand_ins import GitHub
from benchmarks.simulation.world import World
from bot.config import Config

NEVER, ALWAYS, WARPWATCH = "never rerun", "always rerun once", "Warpwatch"
Scores = Mapping[str, Score]


async def compare(world: World) -> Scores:
    never, always, ours = Farm(world), Farm(world), Farm(world)
    await never.play(Policy())
    await always.play(AlwaysRerunOnce(always))
    github = GitHub(ours)
    async with open_service(ours, github, Readers(ours), Config()) as ctx:
        await ours.play(Warpwatch(ctx, github.comments))
    return {
        NEVER: score(never),
        ALWAYS: score(always),
        WARPWATCH: score(ours, github.issues.tickets),
    }


def pooled(seeds: Sequence[Scores]) -> Scores:
    return {
        policy: Score(*map(sum, zip(*(astuple(each[policy]) for each in seeds), strict=True)))
        for policy in seeds[0]
    }


def goals(scores: Scores) -> dict[str, bool]:
    """Whether Warpwatch met each."""
    s, always = scores[WARPWATCH], scores[ALWAYS]
    return {
        "under 0.5% of steady real faults excused": s.steady_excused < 0.005 * s.steady,
        "95% of reruns turn the run green": s.reruns_helped >= 0.95 * s.reruns > 0,
        "85% of blameless red pushes clear": s.cleared >= 0.85 * s.blameless_red,
        "under 2% of innocent pull requests told to fix": s.told_to_fix < 0.02 * s.innocent,
        "two thirds of always rerunning's job-hours": s.rerun_hours <= always.rerun_hours * 2 / 3,
        "at most 1.05 issues a bug": s.issues <= 1.05 * s.bugs,
        "90% of issues close once they may": s.closed_in_time >= 0.9 * s.may_close,
        "under 2% of closings too soon": s.closed_too_soon < 0.02 * s.closings,
    }


def table(scores: Scores) -> str:
    """In Markdown."""
    rows = [["", *scores], ["---"] * (len(scores) + 1)]
    rows += [[name, *map(cell, scores.values())] for name, cell in _FOR_ALL.items()]
    blanks = [""] * (len(scores) - 1)
    rows += [[name, *blanks, cell(scores[WARPWATCH])] for name, cell in _FOR_WARPWATCH.items()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def share(part: int, whole: int) -> str:
    return f"{part / whole:.1%} ({part:,} of {whole:,})" if whole else "none"


_FOR_ALL: dict[str, Callable[[Score], str]] = {
    "steady real faults excused": lambda s: share(s.steady_excused, s.steady),
    "intermittent real faults excused": lambda s: share(s.intermittent_excused, s.intermittent),
    "reruns that turned the run green": lambda s: share(s.reruns_helped, s.reruns),
    "job-hours of reruns": lambda s: f"{s.rerun_hours:,.0f}",
    "blameless red pushes cleared": lambda s: share(s.cleared, s.blameless_red),
    "of those that a rerun could clear": lambda s: share(
        s.cleared, s.blameless_red - s.on_broken_main
    ),
    "red pushes left to people": lambda s: f"{s.left_to_people:,}",
}
_FOR_WARPWATCH: dict[str, Callable[[Score], str]] = {
    "blameless red pushes blamed": lambda s: share(s.blamed, s.blameless_red),
    "innocent pull requests told to fix": lambda s: share(s.told_to_fix, s.innocent),
    "of those that had a red push": lambda s: share(s.red_told_to_fix, s.innocent_red),
    "issues a bug": lambda s: f"{s.issues / max(s.bugs, 1):.2f} ({s.issues} for {s.bugs})",
    "bugs seen twice on main with no issue": lambda s: str(s.unfiled),
    "issues closed once they may": lambda s: share(s.closed_in_time, s.may_close),
    "mended bugs' issues closed by the end": lambda s: share(s.mended_closed, s.mended),
    "closings while the bug was still there": lambda s: share(s.closed_too_soon, s.closings),
    "alerts about sick machines": lambda s: str(s.alerts),
    "planted flakes that got an issue": lambda s: share(s.forged_filed, s.forged),
    "planted flakes that excused a fault": lambda s: share(s.forged_excusing, s.forged),
}
