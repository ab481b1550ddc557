"""Finds more of the tests that passed, in the output of a command that we ran ourselves.

A job's log is read without these rules, since there they could take other text for a test. They
change no fingerprint.
"""

from collections.abc import Iterable
from dataclasses import replace

from bot.logs.findings import MAX_NAME
from bot.logs.records import Process
from bot.logs.runners import catch2_durations, pytest_folders
from bot.logs.scanner import rules_in
from bot.logs.secrets import safe
from bot.models.findings import Reading

RULES = rules_in(catch2_durations, pytest_folders)


def with_timed_tests(reading: Reading, processes: Iterable[Process]) -> Reading:
    """Add the passing tests that Catch2 named only by printing their durations."""
    timed = (name for process in processes for name in catch2_durations.passed_in(process))
    return replace(reading, passed=reading.passed.union(safe(name, MAX_NAME) for name in timed))
