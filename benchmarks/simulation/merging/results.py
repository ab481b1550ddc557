"""Plays one world with the check required, and sets the score against the goals."""

from collections.abc import Sequence

from benchmarks.simulation import scoring
from benchmarks.simulation.farm import Farm
from benchmarks.simulation.merging.policy import play
from benchmarks.simulation.merging.scoring import Blocked, Count, Score, Spent, score
from benchmarks.simulation.policies import AlwaysRerunOnce
from benchmarks.simulation.results import share
from benchmarks.simulation.world import World


async def measure(world: World) -> Score:
    always = Farm(world)
    await always.play(AlwaysRerunOnce(always))
    farm, github = await play(world)
    result = score(farm, github.check_runs)
    result.of[Count.ALWAYS_HOURS] = scoring.score(always).rerun_hours
    return result


def pooled(seeds: Sequence[Score]) -> Score:
    total = Score()
    for name, value in (item for each in seeds for item in each.of.items()):
        total.of[name] += value
    return total


def goals(result: Score) -> dict[str, bool]:
    of = result.of
    can_merge = of[Count.MERGEABLE] >= 0.95 * of[Count.BLAMELESS] > 0
    return {
        "no steady real fault passes the check": of[Count.STEADY_PASSED] == 0 < of[Count.STEADY],
        "95% of blameless pushes on a base that builds can merge": can_merge,
        "a fifth of always rerunning's job-hours": result.hours <= of[Count.ALWAYS_HOURS] / 5,
    }


def table(result: Score) -> str:
    """In Markdown."""
    of = result.of
    rows = {"": "with the check required", "---": "---"}
    rows |= {name: share(int(of[part]), int(of[whole])) for name, (part, whole) in _SHARES.items()}
    rows["checks that passed before their last job had ended"] = f"{of[Count.PASSED_EARLY]:,.0f}"
    rows["jobs that `warpwatch run` turned green"] = f"{of[Count.FORGIVEN]:,.0f}"
    rows |= {f"blocked: {why}": f"{of[why]:,.0f}" for why in Blocked}
    hours = share(round(result.hours), round(of[Count.ALWAYS_HOURS]))
    rows["job-hours, of those of always rerunning once"] = hours
    rows |= {f"job-hours of {what}": f"{of[what]:,.0f}" for what in Spent}
    return "\n".join(f"| {name} | {cell} |" for name, cell in rows.items())


_SHARES = {
    "steady real faults that passed": (Count.STEADY_PASSED, Count.STEADY),
    "intermittent real faults that passed": (Count.INTERMITTENT_PASSED, Count.INTERMITTENT),
    "those that passed on a push that they struck": (Count.SHOWED_PASSED, Count.SHOWED),
    "blameless pushes that could merge": (Count.MERGEABLE, Count.BLAMELESS),
    "the same, of those that something struck": (Count.STRUCK_MERGEABLE, Count.STRUCK),
}
