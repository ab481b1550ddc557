"""Retries in pytest. Its verbosity stays as it is, since a failure's fingerprint depends on it."""

import json
import os
import tempfile
from pathlib import Path

from bot.lab.commands import Command
from bot.lab.quarantine.launcher import RelayedRun
from bot.lab.quarantine.suites import EVERYTHING, Remainder, Selectable
from bot.logs.quarantine.run_results import Failure, Program
from bot.logs.runners.base import Selection

_PLUGIN = Path(__file__).parent / "plugin" / "warpwatch_selection.py"
_DONE = "WARPWATCH_PYTEST_DONE"
_LAST = "WARPWATCH_PYTEST_LAST"


class Pytest(Selectable):
    def __init__(self, run: RelayedRun, program: Program, scratch: Path) -> None:
        arguments = [word for word in run.command.invocation.arguments if word != "--"]
        super().__init__(run.command.with_arguments(arguments), program)
        self._scratch = scratch
        self._finished_files = run.results.reading.finished_files
        options = [*arguments, *self.command.variable("PYTEST_ADDOPTS").split()]
        asked = any(word.startswith("--cov") for word in options)
        self._has_coverage = asked or run.signs.measures_coverage

    def whole(self) -> Command:
        """Keep the measure of coverage, which only a whole run can meet."""
        return self._launch(Selection(tests=(), seed=self.program.seed, with_earlier=True))

    def alone(self, failure: Failure) -> Command | None:
        place = self.own_place(failure)
        if place is None:
            return None
        if not failure.needs_earlier_tests:
            # A crash has the fingerprint of a dead worker only if a worker runs the test.
            worker = ["-n1"] if self.program.has_workers else []
            return self._part(Selection(tests=(place.name,), seed=place.seed), *worker)
        if self.program.has_workers or "::" not in place.name:
            return None  # The output does not say which tests came before it in its process.
        earlier = self._part(Selection(tests=(), seed=place.seed, with_earlier=True))
        return _with_plugin(earlier).with_variables([(_LAST, place.name)])

    def remainders(self) -> list[Remainder] | None:
        program = self.program
        victims = tuple(dict.fromkeys(each.name for each in program.victims))
        if not program.stopped:
            workers = ["-n1"] if program.has_workers else []
            return [Remainder(self._part(Selection(tests=victims, seed=program.seed), *workers))]
        blamed = {each.place.name for each in program.blamed if each.place}
        is_named = self.knows_where_it_stopped and all("::" in name for name in blamed)
        if self._has_coverage or not is_named or blamed & self._left_out():
            return None
        # Only what the output names is left out, since a second run may have another order.
        files = self._finished_files - {name.partition("::")[0] for name in victims}
        handle, path = tempfile.mkstemp(dir=self._scratch, suffix=".json")
        with open(handle, "w") as file:  # noqa: PTH123
            json.dump(sorted(program.ended | files), file)
        done = os.pathsep.join([*self._lists, path])
        return [Remainder(_with_plugin(self._part(EVERYTHING)).with_variables([(_DONE, done)]))]

    @property
    def _lists(self) -> list[str]:
        paths = dict(self.command.invocation.environment).get(_DONE)
        return paths.split(os.pathsep) if paths else []

    def _left_out(self) -> set[str]:
        return {name for path in self._lists for name in json.loads(Path(path).read_bytes())}

    def _part(self, selection: Selection, *options: str) -> Command:
        """Run some of the tests, and leave the full run's measure of coverage as it is."""
        command = self._launch(selection, *options, *["--no-cov"] * self._has_coverage)
        if "coverage" in command.words or command.invocation.name == "coverage":
            return command.with_variables([("COVERAGE_FILE", str(self._scratch / "coverage"))])
        return command

    def _launch(self, selection: Selection, *options: str) -> Command:
        """Go on past a failure, list the passes, and write no report that the config asks for."""
        command = self.command.select(selection) or self.command
        # A failure that the job's summary does not list is known only by its heading.
        is_listed = all("::" in f.place.name for f in self.program.failures if f.place)
        has_report = not any(word.endswith("no:junitxml") for word in command.invocation.arguments)
        ours = ["--maxfail=0", "-rfEp" if is_listed else "-rp", *["--junitxml="] * has_report]
        ours += options
        kept = [word for word in command.invocation.arguments if word not in ours]
        return command.with_arguments([*kept, *ours])


def _with_plugin(command: Command) -> Command:
    arguments = command.invocation.arguments
    if _PLUGIN.stem in arguments:
        return command
    paths = os.pathsep.join(filter(None, [command.variable("PYTHONPATH"), str(_PLUGIN.parent)]))
    command = command.with_arguments([*arguments, "-p", _PLUGIN.stem])
    return command.with_variables([("PYTHONPATH", paths)])
