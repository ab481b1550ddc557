"""What a run that names no test can be taken for, when commits are compared."""

import re

from bot.lab.judging import Trial, is_clean
from bot.lab.runs import Run

_NO_TESTS = re.compile(rb"(?i)no tests (?:ran|were found)|no test cases matched|\d deselected in ")
_SKIPPED = re.compile(rb"(?i)(?<!\b0 )\bskip|\b0 tests")


def says_it_skipped(run: Run) -> bool:
    """Whether a run that names no passing test speaks of skipping, or of having no tests."""
    return not run.reading.passed and bool(_NO_TESTS.search(run.tail) or _SKIPPED.search(run.tail))


def hides_its_passes(trial: Trial) -> bool:
    """Whether this is a clean run of a script that shows its runner's output only if it fails."""
    run, reading = trial.run, trial.run.reading
    shows_tests = reading.passed or reading.listed_by or reading.did_work or reading.read_in_part
    is_script = run.command.runner is None
    return is_script and is_clean(run) and not (trial.passed or shows_tests or says_it_skipped(run))


def why_no_fault(trial: Trial) -> str | None:
    """Say why the first failure seen is none of the code's, if it is not."""
    finding, run = trial.finding, trial.run
    if finding and finding.kind.is_machine:
        return f"the machine failed ({finding.title})"
    # A runner ends with an error if the commit lacks the test that it was given.
    ran_nothing = not trial.test and not run.reading.passed and _NO_TESTS.search(run.tail)
    return "no test ran" if ran_nothing else None
