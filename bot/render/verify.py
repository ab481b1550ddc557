"""The result of `verify`."""

from bot.models.bisection import Verified, VerifyResult
from bot.models.text import Text, commit, counted
from bot.render.bisect import runs_of
from bot.render.lab import Report


def report(result: VerifyResult) -> Report:
    sides = {"before": result.before, "after": result.after}
    return Report(
        result=result,
        headline=_headline(result),
        rows=[
            (name.title(), (commit(side.commit), f" {runs_of(side)}"))
            for name, side in sides.items()
        ],
        keys={
            **{name: vars(side) for name, side in sides.items()},
            "passes_needed": result.passes_needed,
        },
    )


def _headline(result: VerifyResult) -> Text:
    before, after = result.before, result.after
    if result.outcome is Verified.NOT_FIXED:
        return ("The failure is still there at ", commit(after.commit), ".")
    if result.passes_needed is None:
        return ("The failure did not show at ", commit(before.commit), ", so no fix can be shown.")
    passes = counted(after.runs, "run")
    if result.outcome is Verified.FIXED:
        luck = "If it still failed at its old rate, that would have under 1% chance."
        return ("The test passed ", passes, " at ", commit(after.commit), f". {luck}")
    if after.problem:
        return ("No fix is shown at ", commit(after.commit), f", where {after.problem}.")
    needed = f"{result.passes_needed:,}"
    return (
        "The test passed ",
        passes,
        " at ",
        commit(after.commit),
        f", and proof takes {needed}.",
    )
