"""Handles the messages that a test runner's summary cuts short."""

from bot.logs.fingerprints import without_parameters
from bot.logs.matches import ErrorMatch
from bot.logs.records import TestExecution

MIN_CUT_MESSAGE = 17
"""A cut message with fewer characters, dots included, says no more than `RuntimeError:`."""


def complete_messages(failed_tests: list[TestExecution]) -> None:
    """Replace a cut message with the full one from the same test under other parameters."""
    plain = [(test, test.failure) for test in failed_tests if test.failure and not test.errors]
    uncut = [(test, failure) for test, failure in plain if not cut_message(failure)]
    whole = {without_parameters(test.name): failure for test, failure in uncut}
    for test, failure in plain:
        start, full = cut_message(failure), whole.get(without_parameters(test.name))
        if start and full and (full.excerpt or "").startswith(start):
            test.failure = full


def cut_message(failure: ErrorMatch | None) -> str:
    """Return what is left of a message that a summary cut, or "" if it is whole or too short."""
    message = (failure and failure.excerpt) or ""
    return message[:-3] if message.endswith("...") and len(message) >= MIN_CUT_MESSAGE else ""
