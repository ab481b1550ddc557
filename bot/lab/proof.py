"""Decides whether a change fixed a failure. This does no I/O."""

from bot.lab.sampling import NoEvidenceKind, Rig, Score, measure, run_until
from bot.models.bisection import Verified
from bot.models.rates import interval, runs_to_see

CHANCE_OF_SILENCE = 0.01
RARER = 0.5
"""A change may only have made a flake rarer, so this share of its lowest rate is ruled out too."""
MIN_PASSES = 100
"""A steady fault can turn into a flake. One of 5% passes this many times with a chance of 0.6%."""
MIN_PASSES_IF_SHORT = 20
"""If time runs out, ruling out the old rate will do, with this many passes: a flake of 21% shows in
them. Otherwise no fix of a slow test could be proved."""


class Proof:
    """One verification. `outcome` says what is known, at any time."""

    def __init__(self) -> None:
        self.before = Score()
        self.after = Score()
        self.is_out_of_time = False

    @property
    def passes_needed(self) -> int | None:
        if not self.before.failures:
            return None
        lowest, _ = interval(self.before.failures, self.before.runs)
        if self.is_out_of_time:
            return max(runs_to_see(lowest, miss=CHANCE_OF_SILENCE), MIN_PASSES_IF_SHORT)
        return max(runs_to_see(lowest * RARER, miss=CHANCE_OF_SILENCE), MIN_PASSES)

    @property
    def outcome(self) -> Verified:
        if self.after.failures:
            return Verified.NOT_FIXED
        needed = self.passes_needed
        is_proven = needed and self.after.passes >= needed and not self._is_in_doubt()
        return Verified.FIXED if is_proven else Verified.INCONCLUSIVE

    def run(self, rig: Rig, before: str, after: str) -> None:
        if problem := rig.build(before):
            self.before.give_up(problem)
        measure(rig, self.before)
        if not (needed := self.passes_needed):
            return
        if problem := rig.build(after):
            self.after.give_up(problem)
        run_until(rig, self.after, passes=needed, stop_if=self._is_in_doubt)

    def _is_in_doubt(self) -> bool:
        """One skip or other error is enough, as it may stand where the failure would have been."""
        return (
            self.after.problem is not None and self.after.problem.kind is not NoEvidenceKind.MACHINE
        )
