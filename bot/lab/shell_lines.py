"""Writes the shell line that shows a failure, so that it exits with an error when pasted."""

import math
import re
import shlex
from dataclasses import replace

from bot.lab.commands import Command
from bot.lab.runs import TAIL_BYTES
from bot.lab.tallies import Tally
from bot.logs.secrets import redact
from bot.models.rates import interval, runs_to_see

CHANCE_OF_PASSING = 0.001
"""A flake's line passes this seldom, even at the low end of its rate."""
MIN_STEADY_RUNS = 10
"""A failure that was run fewer times than this may be a flake, so its line repeats too."""
MIN_TEXT = 8
"""Shorter text than this says too little to stand for a failure."""
MAX_TEXT = 120


def shell_line(command: Command, tally: Tally) -> str:
    failure = tally.last_failure
    if failure and tally.hangs:
        limit = ("timeout", str(math.ceil(failure.run.seconds)))
        wrappers = (limit, *command.invocation.wrappers)
        command = replace(command, invocation=replace(command.invocation, wrappers=wrappers))
    line = command.line
    if not (tally.status_tells or tally.hangs) and (text := _telling_text(tally)):
        line = f"{line} 2>&1 | (! grep -aF -- {shlex.quote(text)})"
    if tally.failures == tally.runs and (tally.runs >= MIN_STEADY_RUNS or tally.hangs):
        return line
    lowest, _ = interval(tally.failures, tally.runs)
    count = runs_to_see(lowest, miss=CHANCE_OF_PASSING)
    # The parentheses keep `exit` from closing the terminal.
    return f"(for i in $(seq {count}); do {line} || exit; done)"


def _telling_text(tally: Tally) -> str | None:
    """Find words that the failure prints, and that a run without it does not."""
    failure = tally.last_failure
    if failure is None or failure.finding is None:
        return None
    output = failure.run.tail_text
    other = tally.last_other.run.tail_text if tally.last_other else ""
    # Numbers differ from run to run.
    texts = re.split(r"[\d\n]+", failure.finding.excerpt or "")
    if name := failure.test:
        named = (
            line[: line.index(name) + len(name)] for line in output.split("\n") if name in line
        )
        texts += [text for text in named if "FAIL" in text]
    usable = [
        text
        for text in (each.strip()[:MAX_TEXT] for each in texts)
        if len(text) >= MIN_TEXT and text.isprintable() and redact(text) == text
        if text not in other
    ]
    shown = [text for text in usable if text in output]
    # Only the end of a long output is kept. An excerpt from above it is the last resort.
    is_needed = len(failure.run.tail) >= TAIL_BYTES and not failure.run.status
    return next(iter(shown or (usable if is_needed else ())), None)
