"""Shows whether a change fixed a failure, in a checkout."""

from collections.abc import Callable
from pathlib import Path

from bot.lab.bench import Bench
from bot.lab.checkout import borrowed
from bot.lab.commands import Command
from bot.lab.commit_rig import CommitRig
from bot.lab.errors import LabError, StoppedError
from bot.lab.proof import Proof
from bot.models.bisection import Verified, VerifyResult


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
            stopped = error.stop
    for line in rig.builder.excerpt.splitlines():
        say(line)
    return VerifyResult(
        outcome=proof.outcome,
        **bench.subject,
        runs=bench.runs,
        failures=rig.failures,
        before=rig.tried(before, proof.before),
        after=rig.tried(after, proof.after),
        passes_needed=proof.passes_needed,
        stopped=stopped,
        notes=tuple(rig.notes(is_everywhere=proof.outcome is Verified.NOT_FIXED)),
    )
