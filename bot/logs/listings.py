"""Keeps track of the test runners whose passing tests the log shows in full."""

from collections import Counter

from bot.logs.records import Process
from bot.logs.runners.base import TestRunner

_NOT_RUN = frozenset("sxy-")
"""pytest gives these marks to a test that it skipped or expected to fail."""
MAX_PROCESSES = 2000
"""This many runs of programs are remembered, and as many programs that an outer runner passed."""


class Listings:
    """A runner's list is whole if each of its runs ended with totals that the log accounts for."""

    def __init__(self) -> None:
        self.hides_programs = False
        """A runner of whole programs left out what a passing one printed."""
        self.processes: list[Process] = []
        """The runs of programs whose start or end the log shows."""
        self.passed_programs: dict[str, None] = {}
        """The tests that a runner of whole programs passed."""
        self._runners: dict[TestRunner, bool] = {}
        self._unended: Counter[TestRunner] = Counter()
        self._files: dict[str, bool] = {}
        """For each file that pytest marked, whether every session that began it finished it."""

    def begin(self, runner: TestRunner, process: Process) -> None:
        self._unended[runner] += 1
        process.awaits_totals = runner

    def end(self, runner: TestRunner, process: Process, *, whole: bool) -> None:
        if process.awaits_totals is runner:
            self._unended[runner] -= 1
            process.awaits_totals = None
        self._runners[runner] = whole and self._runners.get(runner, True)

    def end_process(self, process: Process) -> None:
        self.end_session(process, has_totals=False)
        shown = process.began or process.finished or process.failed
        if shown and len(self.processes) < MAX_PROCESSES:
            self.processes.append(process)

    def pass_program(self, name: str) -> None:
        if len(self.passed_programs) < MAX_PROCESSES:
            self.passed_programs[name] = None

    def end_session(self, process: Process, *, has_totals: bool) -> int:
        """Record which files a pytest session finished, and count the tests that they passed."""
        session, process.session = process.session, None
        if session is None or not session.files:
            return 0
        last = session.last
        complete = has_totals and bool(last and (last.is_last_test or not session.stopped))
        named = Counter(name.partition("::")[0].replace("\\", "/") for name in process.failed)
        passes = 0
        for name, file in session.files.items():
            marks = file.marks
            # Where files take turns, any of them may have had more tests to come.
            ended = complete if file is last or session.interleaved else file.has_ended
            # A failure that the log never names would be taken for a pass.
            if not ended or not file.is_legible or marks["F"] + marks["E"] > named[name]:
                self._files[name] = False
            elif not session.splits_files and not marks.keys() <= _NOT_RUN:
                self._files.setdefault(name, True)
            passes += marks["."] * self._files.get(name, False)
        return passes

    @property
    def file_count(self) -> int:
        return len(self._files)

    @property
    def finished_files(self) -> list[str]:
        return [name for name, finished in self._files.items() if finished]

    @property
    def whole(self) -> tuple[str, ...]:
        ended = (each for each, whole in self._runners.items() if whole and not self._unended[each])
        shown = (each for each in ended if each.runs_programs or not self.hides_programs)
        return tuple(sorted(each.name for each in shown))
