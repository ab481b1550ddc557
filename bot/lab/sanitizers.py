"""Runs a command under each tool of compute-sanitizer, where that is installed."""

import shutil
from collections.abc import Iterator
from dataclasses import replace

from bot.lab.bench import Bench
from bot.lab.commands import Command
from bot.lab.judging import Trial, judge
from bot.lab.processes import Ending
from bot.lab.runs import Run
from bot.logs.secrets import redact
from bot.models.findings import GPU_TOOLS, Finding, Kind
from bot.models.paths import base_name

PROGRAM = "compute-sanitizer"
MAX_FINDINGS = 10
"""Each tool adds at most this many. Later reports tend to follow from the first."""
_NOTHING = "{} checked nothing."


def is_installed() -> bool:
    return shutil.which(PROGRAM) is not None


def can_check(command: Command) -> bool:
    """Whether the sanitizers are installed, and the command is not under one already."""
    return is_installed() and PROGRAM not in map(base_name, command.words)


class Sanitizers:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self.findings: dict[str, Finding] = {}
        self.tools: list[str] = []
        """The tools that checked something."""
        self.notes: list[str] = []

    def explain(self, command: Command, *, is_narrowed: bool) -> None:
        """Keep what the tools say of a failure. A wider command's other tests have other bugs."""
        target = self._bench.target
        tests = {None, target.seen_in}
        if target.place and target.finding and target.finding.kind.is_in_a_kernel:
            tests.update(target.place.earlier)  # A sticky error shows later than it arose.
        for _, reported in self._runs(command):
            for finding in reported:
                its_own = tests & {finding.test, *finding.failed_tests}
                if is_narrowed or target.seen_in is None or its_own:
                    self.findings.setdefault(finding.fingerprint, finding)

    def search(self, command: Command) -> Trial | None:
        """Look for the failure in the tools' reports, for a bug that fails no test by itself."""
        for run, reported in self._runs(command):
            only_reports = run.with_reading(replace(run.reading, findings=tuple(reported)))
            trial = judge(only_reports, self._bench.target)
            if trial.finding:
                self.findings[trial.finding.fingerprint] = trial.finding
                return trial
        return None

    def _runs(self, command: Command) -> Iterator[tuple[Run, list[Finding]]]:
        """Yield each tool's run and reports. A slow one gets half of the time that is left."""
        bench = self._bench
        for tool in GPU_TOOLS:
            bench.progress(f"Running it under {tool}")
            checked = command.under((PROGRAM, "--tool", tool, "--error-exitcode", "1"))
            run = bench.run(checked, limit=bench.budget.left / (1 if tool == GPU_TOOLS[-1] else 2))
            reported = [
                replace(each, reproduce=redact(checked.line), reproduce_note=None)
                for each in run.reading.causes
                if _is_a_report(each, tool)
            ]
            if problem := None if reported else _problem_with(run, tool):
                self.notes.append(problem)
            else:
                self.tools.append(tool)
            yield run, reported[:MAX_FINDINGS]
        if self.notes == [_NOTHING.format(tool) for tool in GPU_TOOLS]:
            self.notes = ["The sanitizers checked nothing. The test may not use CUDA."]


def _is_a_report(finding: Finding, tool: str) -> bool:
    """Only memcheck sees the fault behind an API error, so the other tools' are mere symptoms."""
    return finding.tool in GPU_TOOLS and (finding.kind is not Kind.API_ERROR or tool == "memcheck")


def _problem_with(run: Run, tool: str) -> str | None:
    """Say why a tool's silence proves nothing, if it does not."""
    if run.ending in (Ending.HUNG, Ending.STOPPED):
        return f"{tool} did not finish in its time."
    if not (run.reading.tools or run.reading.possible_tools):
        return _NOTHING.format(tool)
    return None
