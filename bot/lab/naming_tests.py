"""Makes test runners name each test that passes, without changing any failure's message."""

import re

from bot.lab.commands import Command
from bot.logs.runners.python_commands import is_pytest

_PYTEST_NAMES = "-o verbosity_test_cases=1"
"""Unlike `-v`, this leaves an assertion's message, and so its fingerprint, as it is."""
_PYTEST_VERBOSE = "--verbosity=1"
_PYTEST_HEADER = "--verbosity=0"
"""This brings back the header, in which pytest-randomly gives its seed."""
_PYTEST_MARKS = re.compile(rb"(?m)^(?:\S.*\.py )?[.sFExX]+ *+(?:\[ *\d+%\]$|Fatal Python error)")


def with_named_tests(command: Command, *, verbose: bool = False) -> Command:
    """Ask the runners to name the tests that pass, even inside a script."""
    options = command.variable("PYTEST_ADDOPTS")
    options += f" {_PYTEST_VERBOSE if verbose else _PYTEST_NAMES}"
    return command.naming_tests().with_variables(
        [("GTEST_BRIEF", "0"), ("PYTEST_ADDOPTS", options)]
    )


def options_against_quiet(command: Command, *, verbose: bool) -> list[str]:
    """Give the option that undoes pytest's `-q`, which a variable cannot."""
    if not is_pytest(command.invocation):
        return []
    if verbose:
        return [_PYTEST_VERBOSE]
    arguments = command.invocation.arguments
    is_quiet = any(re.fullmatch(r"-[sxl]*q[qsxl]*|--quiet", word) for word in arguments)
    return [_PYTEST_HEADER] if is_quiet else []


def has_pytest_marks(output: bytes) -> bool:
    """Whether pytest printed only a mark for each test, as it does before 8.0 unless verbose."""
    return bool(_PYTEST_MARKS.search(output))
