"""Finds the file that defines a kernel or its test, by reading a few likely files."""

import asyncio
import re
from collections.abc import Callable, Sequence
from functools import partial

from bot.logs.fingerprints import without_parameters
from bot.models.comment import Basis, Place
from bot.models.findings import Finding
from bot.models.paths import only_match
from bot.service.context import Project
from bot.sources.candidates import cpp_files, likeliest
from bot.sources.cpp import Definition, function_definitions, gtest_definitions
from bot.triage.passes import failed_tests

# Each file costs a call, and a failed run has about twenty to spend.
KERNEL_FILES = 6
TEST_FILES = 3

_CALLER = re.compile(r"^  from (?:\w+::)*(\w+)", re.MULTILINE)


async def place_of_kernel(project: Project, finding: Finding, sha: str) -> Place | None:
    """Return where a finding's kernel is defined, or else its test, if that is certain."""
    cache = project.ctx.places
    key = (project.repo.id, sha, finding.fingerprint, finding.scope, failed_tests(finding))
    if key in cache:
        return cache[key]
    if not (paths := await project.github.code.paths(sha)):
        return None
    place = await _of_function(project, finding, sha, paths)
    cache[key] = place = place or await _of_test(project, finding, sha, paths)
    return place


async def _of_function(
    project: Project, finding: Finding, sha: str, paths: Sequence[str]
) -> Place | None:
    if finding.function is None or finding.library:
        return None
    files = cpp_files(paths)
    sources = await _read_likeliest(project, finding, sha, files, limit=KERNEL_FILES)
    found = await _search(sources, partial(_definitions, finding=finding))
    if len(found) != 1:
        return None
    [(path, definitions)] = found.items()
    # A name that is not unique in a program may be defined again in a file that we did not read.
    is_unique = bool(finding.scope) and not any(each.is_local for each in definitions)
    if is_unique or len(sources) == len(files) or await _has_its_caller(sources[path], finding):
        line = definitions[0].line if len(definitions) == 1 else None
        return Place(path, line, Basis.DEFINITION)
    return None


def _definitions(source: str, finding: Finding) -> list[Definition]:
    """Match the namespace too, unless the report leaves it out, as a debug build's does."""
    found = function_definitions(source, finding.function or "")
    return [each for each in found if finding.scope in ((), each.scope)]


async def _has_its_caller(source: str, finding: Finding) -> bool:
    caller = next((name for name in _callers(finding) if name != finding.function), None)
    if caller is None or caller == "TestBody":
        return False
    return bool(await asyncio.to_thread(function_definitions, source, caller))


async def _of_test(
    project: Project, finding: Finding, sha: str, paths: Sequence[str]
) -> Place | None:
    """Find the test's file. A kernel that fails the tests of several files belongs to none."""
    if (test := finding.test) is None:
        return None
    tests = {test, *failed_tests(finding)}
    if finding.runner == "pytest":
        files = {each.partition("::")[0] for each in tests}
        path = only_match(files.pop(), paths) if len(files) == 1 else None
        return Place(path, None, Basis.TEST) if path else None
    suites = {without_parameters(each).partition(".")[0].rpartition("/")[2] for each in tests}
    if finding.runner != "gtest" or len(suites) > 1:
        return None
    of_tests = [path for path in cpp_files(paths) if "test" in path.lower()]
    sources = await _read_likeliest(project, finding, sha, of_tests, limit=TEST_FILES)
    found = await _search(sources, partial(gtest_definitions, test=test))
    if len(found) != 1:
        return None
    [(path, [definition])] = found.items()
    return Place(path, definition.line, Basis.TEST)


async def _read_likeliest(
    project: Project, finding: Finding, sha: str, files: Sequence[str], *, limit: int
) -> dict[str, str]:
    names = [*finding.scope, *_callers(finding), *finding.programs[:1]]
    names += filter(None, (finding.function, finding.test))
    chosen = await asyncio.to_thread(likeliest, files, names, limit=limit)
    sources = {path: await project.github.code.source(path, sha) for path in chosen}
    return {path: source for path, source in sources.items() if source is not None}


async def _search(
    sources: dict[str, str], find: Callable[[str], list[Definition]]
) -> dict[str, list[Definition]]:
    found = {path: await asyncio.to_thread(find, source) for path, source in sources.items()}
    return {path: definitions for path, definitions in found.items() if definitions}


def _callers(finding: Finding) -> list[str]:
    """Return the host's functions in the excerpt's backtrace, innermost first."""
    return _CALLER.findall(finding.excerpt or "")
