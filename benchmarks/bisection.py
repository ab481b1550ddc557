"""Play seeded bisections of 64 commits beside plain `git bisect run`, and seeded verifications.

    python -m benchmarks.bisection [--trials N] [--seed N]

The real search and proof meet simulated builds and runs. Tune on seeds below HELD_BACK. Exits 1 if
a goal is missed.
"""

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import mean

from bot.lab.commit_graph import CommitGraph
from bot.lab.proof import Proof
from bot.lab.sampling import NoEvidence, Score, run_until
from bot.lab.search import Search
from bot.lab.tallies import MAX_RUNS
from bot.models.bisection import Bisected, Verified

COMMITS = 64
HELD_BACK = 1_000_000
RATES = (1, 0.5, 0.3, 0.15, 0.1, 0.05)
MAX_WRONG = 0.01
MAX_BUILDS = {1: 10, 0.15: 14}
CHANGES = (
    *((rate, rate) for rate in (0.5, 0.15, 0.05)),
    *((1, 0.1), (1, 0.05), (0.5, 0.05), (0.15, 0.05), (0.05, 0.025)),
    *((rate, 0) for rate in (1, 0.15, 0.05)),
)
"""A failure's rate before and after a change. Only 0 is a fix."""


@dataclass(frozen=True)
class Scenario:
    rate: float
    twist: str = ""
    """`merges`, `stretch`, `scattered` or `drift`. Plain git plays only the histories with none."""


SCENARIOS = (
    *map(Scenario, RATES),
    *(Scenario(0.15, twist) for twist in ("merges", "stretch", "scattered", "drift")),
)


class SimulatedRig:
    def __init__(self, dice: random.Random, rates: dict[str, float]) -> None:
        """`rates` has how often each commit fails. One that it lacks does not build."""
        self._dice, self._rates = dice, rates
        self._built = ""
        self.builds = self.runs = 0

    def build(self, commit: str) -> NoEvidence | None:
        self.builds += commit != self._built
        self._built = commit
        return None if commit in self._rates else NoEvidence("the build failed")

    def find(self, score: Score) -> None:
        run_until(self, score, passes=MAX_RUNS)

    def is_late(self) -> bool:
        return False

    def run(self) -> bool:
        self.runs += 1
        return self._dice.random() < self._rates[self._built]


def history(dice: random.Random, *, merges: bool) -> CommitGraph:
    """Number the commits from 1. With `merges`, most arrive on branches of up to six."""
    parents, main = {}, ["0"]
    while (left := COMMITS - len(parents)) > 0:
        tip = dice.choice(main[-4:])
        length = dice.randint(0, min(6, left - 1)) if merges else 0
        for _ in range(length):
            parents[str(len(parents) + 1)] = [tip]
            tip = str(len(parents))
        parents[str(len(parents) + 1)] = [main[-1], *([tip] if length else [])]
        main.append(str(len(parents)))
    return CommitGraph(parents, good="0")


def plant(
    dice: random.Random, graph: CommitGraph, culprit: str, scenario: Scenario
) -> dict[str, float]:
    start = dice.randint(1, COMMITS - 16)
    broken = {
        "stretch": range(start, start + 16),
        "scattered": [number for number in range(1, COMMITS) if dice.random() < 0.2],
    }.get(scenario.twist, ())
    drift = 1 if scenario.twist == "drift" else 0
    return {
        commit: scenario.rate * 2 ** dice.uniform(-drift, drift) * graph.contains(commit, culprit)
        for commit in graph.commits
        if int(commit) not in broken
    }


def paths_of_git() -> dict[str, list[str]]:
    """Run `git bisect run` once for each culprit, and list the commits that it tries for each.

    Its next commit depends only on the answers so far, so these are all the paths it can take.
    """
    with tempfile.TemporaryDirectory() as folder:
        environment = {"PATH": os.environ["PATH"], "HOME": folder, "GIT_CONFIG_NOSYSTEM": "1"}

        def git(*arguments: str, stdin: str = "") -> str:
            options = {"cwd": folder, "env": environment, "input": stdin, "text": True}
            return subprocess.check_output(["git", *arguments], stderr=subprocess.STDOUT, **options)

        commit = (
            "commit refs/heads/main\ncommitter A <a@example.com> 0 +0000\ndata <<.\n{0}\n.\n"
            "M 644 inline number\ndata <<.\n{0}\n.\n"
        )
        git("init", "--initial-branch=main")
        git("fast-import", stdin="".join(map(commit.format, range(COMMITS + 1))))
        git("reset", "--hard")
        paths = {}
        for culprit in map(str, range(1, COMMITS + 1)):
            git("bisect", "start", "main", f"main~{COMMITS}")
            said = git(
                "bisect", "run", "sh", "-c", f"read n <number; echo @$n; [ $n -lt {culprit} ]"
            )
            paths[culprit] = re.findall(r"^@(\d+)$", said, re.MULTILINE)
        return paths


def answer_of_git(paths: dict[str, list[str]], failing: set[str]) -> str:
    return next(
        culprit
        for culprit, path in paths.items()
        if all((commit in failing) == (int(commit) >= int(culprit)) for commit in path)
    )


@dataclass
class Played:
    answers: Counter[str]
    builds: list[int]
    runs: list[int]

    def share(self, answer: str) -> float:
        return self.answers[answer] / len(self.builds)


def play_bisections(
    scenario: Scenario, seeds: range, paths: dict[str, list[str]] | None = None
) -> Played:
    played = Played(Counter(), [], [])
    for seed in seeds:
        dice = random.Random(f"{seed} {scenario}")
        graph = history(dice, merges=scenario.twist == "merges")
        culprit = str(dice.randint(1, COMMITS))
        rates = plant(dice, graph, culprit, scenario)
        rig, search = SimulatedRig(dice, rates), Search(graph)
        search.run(rig)
        conclusion = search.conclusion()
        if conclusion.outcome is Bisected.NOT_REPRODUCED:
            played.answers["unseen"] += 1
        else:
            is_right = culprit in conclusion.candidates
            played.answers[conclusion.outcome.value if is_right else "wrong"] += 1
        played.builds.append(rig.builds)
        played.runs.append(rig.runs)
        if paths:
            failing = {commit for commit, rate in rates.items() if dice.random() < rate}
            played.answers["git is wrong"] += answer_of_git(paths, failing) != culprit
    return played


def play_verifications(before: float, after: float, seeds: range) -> Played:
    played = Played(Counter(), [], [])
    for seed in seeds:
        rig = SimulatedRig(random.Random(f"{seed} {before} {after}"), {"a": before, "b": after})
        proof = Proof()
        proof.run(rig, "a", "b")
        played.answers[proof.outcome] += 1
        played.builds.append(rig.builds)
        played.runs.append(rig.runs)
    return played


def measure(seeds: range, goals: dict[str, bool]) -> Iterator[str]:
    """Yield the lines of two Markdown tables, and put in `goals` whether each was met."""
    paths = paths_of_git()
    yield "| rate | found | right range | wrong | builds: mean, most | mean runs | git is wrong |"
    yield "| --- " * 7 + "|"
    for scenario in SCENARIOS:
        name = ", ".join(filter(None, [f"{scenario.rate:.0%}", scenario.twist]))
        played = play_bisections(scenario, seeds, None if scenario.twist else paths)
        shares = " | ".join(f"{played.share(each):.1%}" for each in ("found", "range", "wrong"))
        cost = f"{mean(played.builds):.1f}, {max(played.builds)} | {mean(played.runs):,.0f}"
        git = "" if scenario.twist else f"{played.share('git is wrong'):.1%}"
        yield f"| {name} | {shares} | {cost} | {git} |"
        goals[f"wrong in under 1% at {name}"] = played.share("wrong") < MAX_WRONG
        if not scenario.twist and (most := MAX_BUILDS.get(scenario.rate)):
            goals[f"at most {most} builds at {name}"] = max(played.builds) <= most
    yield from ("", "| rate before | rate after | called `fixed` | mean runs |", "| --- " * 4 + "|")
    more_seeds = range(seeds.start, seeds.start + 10 * len(seeds))
    for before, after in CHANGES:
        played = play_verifications(before, after, more_seeds)
        fixed = played.share(Verified.FIXED)
        yield f"| {before:.0%} | {after * 100:g}% | {fixed:.2%} | {mean(played.runs):,.0f} |"
        if after:
            goals[f"a false fix in under 1% from {before} to {after}"] = fixed < MAX_WRONG


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--trials", type=int, default=1000, metavar="N", help="bisections a row")
    parser.add_argument("--seed", type=int, default=HELD_BACK, metavar="N", help="the first seed")
    args = parser.parse_args()
    if args.trials < 1:
        parser.error("--trials must be at least 1")
    goals: dict[str, bool] = {}
    for line in measure(range(args.seed, args.seed + args.trials), goals):
        print(line, flush=True)
    missed = [f"MISSED: {goal}" for goal, met in goals.items() if not met]
    print("", *missed or ["Every goal is met."], sep="\n")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
