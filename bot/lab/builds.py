"""Runs `--build`, and makes sure that the test program was built from the checked-out commit."""

import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from bot.lab.budget import Budget
from bot.lab.checkout import Checkout
from bot.lab.commands import Command
from bot.lab.errors import LabError
from bot.lab.processes import Ending, Execution
from bot.logs.places import Place
from bot.logs.reader import read_log
from bot.models.findings import Finding, Kind

COMMIT_VARIABLE = "WARPWATCH_COMMIT"


class Builder:
    def __init__(
        self, script: str | None, tests: Command, checkout: Checkout, budget: Budget
    ) -> None:
        self._script, self._tests, self._checkout, self._budget = script, tests, checkout, budget
        self.excerpt = ""
        """The lines that say why the last build failed."""
        self._usual_errors: set[str] | None = None
        self._makes_the_program = False
        self._began = time.time()

    def build(self, commit: str, *, silence: float) -> str | None:
        """Build the commit that is checked out. If that fails, say why in a clause."""
        self.excerpt = ""
        if not self._script:
            return None
        with _out_of_the_way(self._own_program(self._tests)):
            problem = self._run(self._script, commit, silence)
            is_made = self._own_program(self._tests) is not None
        if problem:
            return problem
        if self._makes_the_program and not is_made:
            return f"the build did not make {self._tests.invocation.program}"
        self._makes_the_program = is_made
        return None

    def refuse_if_stale(self, place: Place | None) -> None:
        """Refuse to say that each commit fails, if each ran one program that nothing built.

        One that fails at only some commits reads their files, and so needs no build.
        """
        by_ctest = [Command(place.invocation)] if place and place.invocation else []
        for program in filter(None, map(self._own_program, [self._tests, *by_ctest])):
            if not self._script and program.stat().st_mtime < self._began:
                raise LabError(
                    f"{os.path.relpath(program)} is a compiled program that git does not track, so "
                    "it was the same at every commit. Give --build the command that makes it"
                )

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

    def _own_program(self, tests: Command) -> Path | None:
        """Return the test program, if it is a compiled one in the checkout that git lacks."""
        name, runner = tests.invocation.program or "", tests.runner
        is_compiled = "/" in name and runner is not None and bool(runner.markers)
        program = (tests.folder / name).absolute()
        is_inside = program.parent.resolve().is_relative_to(self._checkout.top)
        return program if is_compiled and is_inside and not self._checkout.tracks(program) else None


@contextmanager
def _out_of_the_way(program: Path | None) -> Iterator[None]:
    """Hide a program, so that a build must make it again. If none does, it comes back."""
    if program is None:
        yield
        return
    hidden = program.with_name(f"{program.name}.before-build")
    with suppress(OSError):  # Its folder may be read-only.
        program.rename(hidden)
    try:
        yield
    finally:
        with suppress(OSError):  # The build may have emptied its folder.
            if os.path.lexists(program):
                hidden.unlink()
            else:
                hidden.rename(program)
