"""Finds the shortest command that shows a failure, its rate, and what the sanitizers add."""

from bot.lab import sanitizers
from bot.lab.bench import Bench
from bot.lab.commands import Command
from bot.lab.errors import LabError
from bot.lab.judging import Trial, is_named, note_on_other_failure
from bot.lab.narrowing import Narrowing
from bot.lab.processes import Ending
from bot.lab.runs import run_once
from bot.lab.shell_lines import shell_line
from bot.lab.tallies import MAX_RUNS, Tallies, Tally
from bot.lab.unnamed_tests import why_no_test_ran
from bot.logs.runners.base import Selection
from bot.logs.secrets import redact
from bot.models.exit_statuses import NOT_EXECUTABLE, NOT_FOUND
from bot.models.lab import ReproduceResult, Reproducibility
from bot.models.text import counted

MAX_RUNS_WITHOUT_TEST = 10
"""If a command's first runs neither show the failure nor pass its test, later ones will not."""
SLOW_SHARE = 0.01
"""A whole command that takes this share of the budget is too slow to look for a flake with."""
NARROW_SHARE, MEASURE_SHARE = 0.75, 0.9
"""These steps start no run past these shares of the budget."""
SANITIZER_SHARE = 0.3
"""This share is kept back for the sanitizers, which slow a test tenfold or more."""

LOOKING = "Looking for the failure"


def reproduce(bench: Bench, command: Command) -> ReproduceResult:
    command.check()
    tallies, checks = Tallies(bench), sanitizers.Sanitizers(bench)
    can_check = sanitizers.can_check(command)
    kept = SANITIZER_SHARE if can_check else 0.0
    found = None
    with tallies.step(until=1 - kept):
        _refuse_if_it_ran_nothing(tallies.trial(command, LOOKING), bench)
        found = find_failure(tallies, command)
    if found is None and can_check:
        can_check, kept = False, 0.0
        with tallies.step():
            found = _search_under_sanitizers(tallies, checks, command)
    if found is None:
        return _not_reproduced(tallies, checks, command)

    narrowing = Narrowing(tallies, found.run.command)
    with tallies.step(until=NARROW_SHARE - kept):
        narrowing.narrow()
    best = narrowing.command
    with tallies.step(until=MEASURE_SHARE - kept):
        tallies.measure(best)
    status = None
    with tallies.step():
        status = _status_in_a_shell(bench, best, tallies[best])
    if can_check:
        with tallies.step():
            checks.explain(best, is_narrowed=best != command)
    return _reproduced(tallies, checks, narrowing, status)


def find_failure(tallies: Tallies, command: Command) -> Trial | None:
    """Run the command until the failure shows. A named test also runs alone, where that helps."""
    bench, tally = tallies.bench, tallies[command]
    trial = tally.last_failure or tally.last_other or tallies.trial(command, LOOKING)
    _refuse_if_missing(trial, bench)
    is_slow = trial.run.seconds > bench.budget.seconds * SLOW_SHARE
    alone = _named_alone(bench, trial) if is_slow or not trial.passed else None
    while not trial.failed:
        choices = [
            each for each in (command, alone) if each and _is_worth_running(tallies[each], bench)
        ]
        if not choices:
            return None
        trial = tallies.trial(min(choices, key=lambda each: tallies[each].seconds), LOOKING)
    return trial


def _refuse_if_missing(trial: Trial, bench: Bench) -> None:
    """A shell or a launcher that cannot find its program says so in one line, and gives up."""
    run = trial.run
    if run.error:
        raise LabError(run.error)
    said = run.tail_text.strip()
    cannot_open = "can't open file" in said or "cannot open" in said
    is_missing = run.status in (NOT_FOUND, NOT_EXECUTABLE) or (run.status == 2 and cannot_open)
    is_missing |= run.status == 1 and said.endswith(f": No module named {_module(run.command)}")
    was_asked_for = trial.failed and bench.target.fingerprint
    if is_missing and said and "\n" not in said and not was_asked_for:
        raise LabError(f"cannot run the command: {redact(said)}")


def _refuse_if_it_ran_nothing(trial: Trial, bench: Bench) -> None:
    """A mistyped path or option fails every time, but is no failure to reproduce."""
    if (said := why_no_test_ran(trial)) and not (trial.failed and bench.target.fingerprint):
        raise LabError(f"the command ran no test: {said}")


def _module(command: Command) -> str:
    arguments = command.invocation.arguments
    return arguments[1] if len(arguments) > 1 and arguments[0] == "-m" else ""


def _is_worth_running(tally: Tally, bench: Bench) -> bool:
    """Give up early only on a named test that the runner shows it does not run."""
    last = tally.last_other.run if tally.last_other else None
    lists_tests = last is not None and bool(last.command.runner or last.reading.listed_by)
    is_absent = bench.target.test and lists_tests and not tally.passes
    return tally.runs < (MAX_RUNS_WITHOUT_TEST if is_absent else MAX_RUNS)


def _named_alone(bench: Bench, trial: Trial) -> Command | None:
    if not (given := bench.target.test):
        return None
    names = sorted(name for name in trial.run.reading.passed if is_named(name, given))
    return trial.run.command.select(Selection(tests=tuple(names) or (given,)))


def _search_under_sanitizers(
    tallies: Tallies, checks: sanitizers.Sanitizers, command: Command
) -> Trial | None:
    bench, last = tallies.bench, tallies[command].last_other
    alone = _named_alone(bench, last) if last and last.passed else None
    if trial := checks.search(alone or command):
        bench.pin(trial)
        tallies[trial.run.command].add(trial)
        tallies.stopped = None
    return trial


def _status_in_a_shell(bench: Bench, command: Command, tally: Tally) -> int | None:
    """Run the line as a person would, without the options that name each test."""
    if tally.hangs:
        return None
    bench.budget.check()
    bench.progress("Trying the line in a shell")
    pasted = Command.parse(["sh", "-c", shell_line(command, tally)], command.directory)
    run = run_once(pasted, bench.budget, name_tests=False, limit=bench.budget.left / 2)
    return run.status if run.ending is Ending.EXITED else None


def _not_reproduced(
    tallies: Tallies, checks: sanitizers.Sanitizers, command: Command
) -> ReproduceResult:
    last = tallies[command].last_other
    target, cut_short = tallies.bench.target, tallies.bench.cut_short
    told_nothing = target.test and not any(each.passes for each in tallies)
    notes = [f"No run passed the test: {last.reason}."] if last and told_nothing else []
    if target.fingerprint and last:
        notes += note_on_other_failure(last.run)
    if cut_short and cut_short.transcript.unfinished:
        notes.append(f"The last run was stopped in {cut_short.transcript.unfinished}.")
    return ReproduceResult(
        outcome=Reproducibility.NOT_REPRODUCED,
        **tallies.bench.subject,
        runs=sum(each.runs for each in tallies),
        sanitizers=tuple(checks.tools),
        stopped=tallies.stopped,
        notes=(*notes, *checks.notes),
    )


def _reproduced(
    tallies: Tallies, checks: sanitizers.Sanitizers, narrowing: Narrowing, status: int | None
) -> ReproduceResult:
    """`status` is what the plain line gave in a shell. Unless it failed, give the one we ran."""
    command, finding = narrowing.command, tallies.bench.target.finding
    tally = tallies[command]
    passes, others = tally.passes + tally.clean_others, tally.others - tally.clean_others
    is_flaky = passes or tally.passes_within
    outcome = Reproducibility.FLAKY if is_flaky else Reproducibility.STEADY
    place = tally.last_failure.place if tally.last_failure else None
    is_unchecked = bool(finding and finding.kind.is_in_a_kernel and not finding.tool)
    lone = tallies[narrowing.alone] if narrowing.alone else Tally()
    notes = {
        f"It passed {counted(lone.passes, 'run')} alone, too few to show that it needs others.": (
            lone.passes and not (lone.failures or narrowing.needs_other_tests)
        ),
        "The test passes alone, but no list of earlier tests made it fail.": (
            narrowing.needs_other_tests and not narrowing.after
        ),
        f"{counted(others, 'more run')} failed another way.": others,
        "The command showed the failure, but exited with 0 when it was tried in a shell.": (
            status == 0
        ),
        f"With {sanitizers.PROGRAM} on PATH, the sanitizers could say where this arises.": (
            is_unchecked and not sanitizers.is_installed()
        ),
    }
    return ReproduceResult(
        outcome=Reproducibility.ORDER_DEPENDENT if narrowing.after else outcome,
        **tallies.bench.subject,
        runs=tally.failures + passes,
        failures=tally.failures,
        command=shell_line(command if status else command.naming_tests(), tally),
        after=narrowing.after,
        seed=place.seed if place else None,
        findings=tuple(checks.findings.values()),
        sanitizers=tuple(checks.tools),
        stopped=tallies.stopped,
        notes=(*(note for note, applies in notes.items() if applies), *checks.notes),
    )
