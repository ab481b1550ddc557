"""Decides what an experiment may conclude from a run whose output names no test."""

import re
from itertools import chain

from bot.lab.judging import Trial, is_clean, mentions
from bot.lab.runs import Run
from bot.logs.findings import MAX_NAME
from bot.logs.secrets import safe

_NO_TESTS = re.compile(
    rb"(?i)no tests (?:ran|were found)|no test cases matched|\d deselected in |] Running 0 tests"
)
_MISUSED = re.compile(
    rb"error: unrecognized arguments:|ERROR: (?:file or directory )?not found:"
    rb"|Failed to change working directory to|No test configuration file found"
)
"""These are pytest's and CTest's words for a wrong option, path or folder."""
_SKIPPED = re.compile(rb"(?i)(?<!\b0 )\bskip|\b0 tests")


def _says_it_skipped(run: Run) -> bool:
    """Whether a run that names no passing test speaks of skipping, or of having no tests."""
    return not run.reading.passed and bool(_NO_TESTS.search(run.tail) or _SKIPPED.search(run.tail))


def why_unproven(clean: Run, failing: Run, test: str | None) -> str | None:
    """Say why a clean run of a script with a format of its own may not have run the test."""
    if _says_it_skipped(clean) and not _says_it_skipped(failing):
        return "the command says that it skipped something"
    if test and not mentions(clean.tail_text, test):
        return "the output does not name the test"
    return None


def hides_its_passes(trial: Trial) -> bool:
    """Whether this is a clean run of a script that shows its runner's output only if it fails."""
    run, reading = trial.run, trial.run.reading
    shows_tests = reading.passed or reading.listed_by or reading.did_work or reading.read_in_part
    is_script = run.command.runner is None
    return (
        is_script and is_clean(run) and not (trial.passed or shows_tests or _says_it_skipped(run))
    )


def why_no_fault(trial: Trial) -> str | None:
    """If the first failure seen is not the code's fault, say why."""
    finding = trial.finding
    if finding and finding.kind.is_machine:
        return f"the machine failed ({finding.title})"
    # A runner ends with an error if the commit lacks the test that it was given.
    said = why_no_test_ran(trial)
    return said and f"no test ran ({said})"


def why_no_test_ran(trial: Trial) -> str | None:
    """Give the line in which a runner says that it found no test, or was called wrongly."""
    run, reading = trial.run, trial.run.reading
    if (
        trial.test
        or reading.passed
        or reading.tests
        or any(c.kind.is_defect for c in reading.causes)
    ):
        return None
    lines = run.tail.splitlines()
    said = next(chain(filter(_MISUSED.search, lines), filter(_NO_TESTS.search, lines)), None)
    return safe(said.decode(errors="replace").strip("= "), MAX_NAME) if said else None
