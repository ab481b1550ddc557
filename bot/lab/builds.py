"""Runs `--build`, and makes sure that what it leaves is of the commit."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from bot.lab.budget import Budget
from bot.lab.checkout import Checkout
from bot.lab.commands import Command
from bot.lab.errors import LabError
from bot.lab.processes import Ending, Execution
from bot.logs.reader import read_log
from bot.models.findings import Finding, Kind

COMMIT_VARIABLE = "WARPWATCH_COMMIT"
_LONG_AGO = 10**18  # In nanoseconds, this is in 2001. Some build tools take 0 for a missing file.


class Builder:
    def __init__(
        self, script: str | None, tests: Command, checkout: Checkout, budget: Budget
    ) -> None:
        self._script, self._tests, self._checkout, self._budget = script, tests, checkout, budget
        self.excerpt = ""
        """The lines that say why the last build failed."""
        self._usual_errors: set[str] | None = None
        self._makes_the_program = False
        program = None if script else self._program()
        if program and program.resolve().is_relative_to(checkout.top):
            raise LabError(
                f"{tests.invocation.program} is a compiled program that git does not track, so it "
                "would be the same at every commit. Give --build the command that makes it"
            )

    def build(self, commit: str, *, silence: float) -> str | None:
        """Build the commit that is checked out. If that fails, say why in a clause."""
        self.excerpt = ""
        if not self._script:
            return None
        program = self._program()
        with _aged(program):
            problem = self._run(self._script, commit, silence)
            is_untouched = program is not None and _is_aged(program)
        if problem:
            return problem
        if is_untouched and self._makes_the_program:
            return f"the build did not make {self._tests.invocation.program}"
        self._makes_the_program = not is_untouched and self._program() is not None
        return None

    def _run(self, script: str, commit: str, silence: float) -> str | None:
        words = ["bash", "-o", "pipefail", "-c", script]
        variables = {COMMIT_VARIABLE: commit}
        execution = Execution(words, self._budget, variables=variables, silence=silence)
        with closing(execution.output()) as output:
            # Read as a failed job's, since the status comes last and a script can lose it.
            causes = read_log(output, failed=True, list_passed=False).causes
        self._budget.check()
        if execution.error:
            raise LabError(execution.error)
        if execution.ending is Ending.HUNG:
            return "the build hung"
        errors = [cause for cause in causes if cause.kind is Kind.BUILD]
        if execution.status:
            return self._failed(f"the build failed with status {execution.status}", *causes)
        if self._usual_errors is None:  # A build may print errors that do no harm, as probes do.
            self._usual_errors = {error.fingerprint for error in errors}
        new = [error for error in errors if error.fingerprint not in self._usual_errors]
        return self._failed("the build printed an error", *new) if new else None

    def _failed(self, problem: str, *causes: Finding) -> str:
        self.excerpt = (causes[0].excerpt or "") if causes else ""
        return problem

    def _program(self) -> Path | None:
        """Return the test program, if it is one that a compiler made and git does not track."""
        name, runner = self._tests.invocation.program or "", self._tests.runner
        is_compiled = "/" in name and runner is not None and bool(runner.markers)
        program = Path(name).absolute()
        is_made = is_compiled and program.is_file() and not self._checkout.tracks(program)
        return program if is_made else None


@contextmanager
def _aged(program: Path | None) -> Iterator[None]:
    """Make a program look old, so that a build must link it again. One that does not has no rule
    for it at this commit, and has left that of another."""
    if program is None:
        yield
        return
    status = program.stat()
    with suppress(PermissionError):
        os.utime(program, ns=(status.st_atime_ns, _LONG_AGO))
    try:
        yield
    finally:
        if _is_aged(program):
            os.utime(program, ns=(status.st_atime_ns, status.st_mtime_ns))


def _is_aged(program: Path) -> bool:
    return program.is_file() and program.stat().st_mtime_ns == _LONG_AGO
