"""Selects JUnit tests through Maven and Gradle. A test is spelled `Class.method`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from bot.logs.lazy import regex
from bot.logs.runners.base import Selection
from bot.logs.runners.options import without
from bot.models.invocations import Invocation

_MAVEN_VALUED = frozenset(
    {
        "-f", "--file", "-s", "--settings", "-gs", "--global-settings", "-pl", "--projects", "-P",
        "--activate-profiles", "-T", "--threads", "-t", "--toolchains", "-D", "--define", "-rf",
    }
)  # fmt: skip
_GRADLE_VALUED = frozenset(
    {"-p", "--project-dir", "-x", "--exclude-task", "-I", "--init-script", "--tests", "--console"}
)
_HIDES_FAILURES = (
    "-Dmaven.test.failure.ignore", "-DtestFailureIgnore", "-Dsurefire.rerunFailingTestsCount",
    "-fn", "--fail-never", "-q", "--quiet",
)  # fmt: skip
_OTHER_MODULES = ("-Dsurefire.failIfNoSpecifiedTests=false", "-DfailIfNoTests=false")
"""Without these, the first module that lacks the test fails the build."""
_NAME = regex(r"(?:([\w$]++)\.)?([\w$]*+)(.*)", re.DOTALL)


def is_maven(invocation: Invocation) -> bool:
    skips = re.compile(r"-D(?:skipTests|maven\.test\.skip)(?:=true)?")
    named = re.fullmatch(r"mvn[wd]?(?:\.cmd)?", invocation.name)
    return bool(named) and not any(map(skips.fullmatch, invocation.arguments))


def is_gradle(invocation: Invocation) -> bool:
    return bool(re.fullmatch(r"gradlew?(?:\.bat)?", invocation.name))


def select_in_maven(invocation: Invocation, selection: Selection) -> Invocation | None:
    """Select tests. The job's goals give way to `test`, since `install` or `deploy` publishes."""
    if selection.repeat > 1:
        return None
    kept = without(invocation.arguments, valued=("-l", "--log-file"), flags=_HIDES_FAILURES)
    kept = tuple(word for word, is_option in _words(kept, _MAVEN_VALUED) if is_option)
    patterns = [_pattern(name, "#") for name in selection.tests]
    # Failsafe runs the classes that are named as integration tests, and only under `verify`.
    integration = bool(patterns) and re.match(r"(?:\w*IT(?:Case)?|IT[A-Z]\w*)\b", patterns[-1])
    goal, key = ("verify", "-Dit.test") if integration else ("test", "-Dtest")
    if selection.only:
        replaced = (key, *(option.partition("=")[0] for option in _OTHER_MODULES))
        kept = (*without(kept, flags=replaced), f"{key}={','.join(patterns)}", *_OTHER_MODULES)
    if selection.seed is not None:
        kept = (
            *kept,
            "-Dsurefire.runOrder=random",
            f"-Dsurefire.runOrder.random.seed={selection.seed}",
        )
    return replace(invocation, program=invocation.program or "mvn", arguments=(goal, *kept))


def select_in_gradle(invocation: Invocation, selection: Selection) -> Invocation | None:
    """Select tests. Of the job's tasks, only those that run tests are kept."""
    if selection.repeat > 1 or selection.seed is not None:
        return None
    arguments = without(
        invocation.arguments, valued=("--tests",) if selection.only else (), flags=("--scan",)
    )
    words = list(_words(arguments, _GRADLE_VALUED))
    tasks = [word for word, is_option in words if not is_option and re.search("[Tt]est$", word)]
    tasks = [task for task in tasks if "clean" not in task] or ["test"]
    patterns = (_pattern(name, ".") for name in selection.only)
    filters = [word for pattern in patterns for word in ("--tests", pattern)]
    return replace(
        invocation,
        program=invocation.program or "./gradlew",
        arguments=(
            *(word for task in tasks for word in (task, *filters)),
            *(word for word, is_option in words if is_option),
        ),
    )


def _words(arguments: Sequence[str], valued: frozenset[str]) -> Iterator[tuple[str, bool]]:
    """Yield each word, and whether it is an option or its value, as opposed to a goal or task."""
    for before, word in pairwise(("", *arguments)):
        yield word, word.startswith("-") or before in valued


def _pattern(name: str, separator: str) -> str:
    """Spell a test for a filter. No filter takes parameters or a display name, so widen those."""
    found = _NAME.match(name)
    assert found is not None  # The pattern matches any text.
    suite, method, rest = found.groups()
    if suite is None and method[:1].isupper() and not rest:
        return method  # The class itself could not be set up.
    if not method or rest[:1] not in ("", "[", "("):
        return suite or "*"
    return f"{suite or '*'}{separator}{method}{'*' if rest else ''}"
