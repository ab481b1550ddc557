"""Shows whether a change fixed a failure, in a checkout."""

import math
from collections.abc import Callable
from pathlib import Path

from bot.lab.bench import Bench
from bot.lab.checkout import borrowed
from bot.lab.commands import Command
from bot.lab.commit_rig import CommitRig
from bot.lab.errors import LabError, StoppedError
from bot.lab.proof import CHANCE_OF_SILENCE, Proof
from bot.models.bisection import Verified, VerifyResult
from bot.models.lab import Stop
from bot.models.rates import rarest_seen


def verify(
    bench: Bench,
    command: Command,
    *,
    before: str,
    after: str,
    build: str | None,
    say: Callable[[str], None],
) -> VerifyResult:
    proof, stopped = Proof(), None
    with borrowed(Path.cwd(), say) as checkout:
        before = checkout.git.resolve(before, "--before")
        after = checkout.git.resolve(after, "--after")
        if before == after:
            raise LabError("--before and --after are the same commit, so nothing has changed")
        rig = CommitRig(bench, checkout, command, build, needs_proof=True)
        try:
            proof.run(rig, before, after)
        except StoppedError as error:
            stopped, proof.is_out_of_time = error.stop, error.stop is Stop.TIME
    for line in rig.builder.excerpt.splitlines():
        say(line)
    rig.say_what_is_built(say)
    if is_still_there := proof.outcome is Verified.NOT_FIXED:
        rig.builder.refuse_if_stale(bench.target.place)
    notes = list(rig.notes(is_everywhere=is_still_there))
    if proof.outcome is Verified.FIXED and stopped:
        rarest = math.ceil(100 * rarest_seen(proof.after.passes, miss=CHANCE_OF_SILENCE))
        notes.append(f"These passes do not rule out a flake of under {rarest}%.")
    return VerifyResult(
        outcome=proof.outcome,
        **bench.subject,
        runs=bench.runs,
        failures=rig.failures,
        before=rig.tried(before, proof.before),
        after=rig.tried(after, proof.after),
        passes_needed=proof.passes_needed,
        stopped=stopped,
        notes=tuple(notes),
    )
