"""Selects tests on the command lines of pytest and unittest."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from bot.logs.lazy import regex
from bot.logs.runners.base import Selection
from bot.logs.runners.options import has, without
from bot.logs.shell.words import is_python
from bot.models.invocations import Invocation

_REPORTS = (
    "--junitxml", "--junit-xml", "--junit-prefix", "--html", "--cov-report", "--report-log",
    "--json-report-file", "--alluredir", "--log-file", "--durations", "--durations-min",
    "--benchmark-json",
)  # fmt: skip
_RETRIES = ("--reruns", "--reruns-delay", "--only-rerun", "--retries")
_SELECTS = (
    "-k", "--deselect", "--ignore", "--ignore-glob", "-n", "--numprocesses", "--dist",
    "--maxprocesses", "--splits", "--group", "--shard-id", "--num-shards", "--test-group",
    "--test-group-count", "--random-order-seed", "--random-order-bucket",
)  # fmt: skip
_RESUMES = ("--lf", "--last-failed", "--ff", "--failed-first", "--sw", "--stepwise")
_REORDERS = ("--random-order", "--reverse")
"""These plugins would order a list of tests afresh. One seed of pytest-randomly does not."""
_NAMES_A_PATH = ("-c", "-p", "-o", "--rootdir", "--confcutdir", "--basetemp", "--cov", "--ignore")
_FLAG = regex(
    r"-[vqsxl]++|-r\w++|--(?:verbose|quiet|exitfirst|showlocals|cache-clear|forked|pyargs|lf|ff"
    r"|doctest-modules|strict-\w++|disable-\w*-?warnings|no-\w++|full-trace)"
)
"""These are pytest's common options that take no value."""
_OPERATORS = ("and", "or", "not")
_UNITTEST = regex(r"(\w++) \(([\w.]++)\)")
_DISCOVERY = ("discover", "-s", "--start-directory", "-p", "--pattern", "-t")


def is_pytest(invocation: Invocation) -> bool:
    named = re.fullmatch(r"py\.?test[\d.-]*(?:\.exe)?", invocation.name)
    runs = bool(named) or _module_end(invocation, "pytest") > 0
    return runs and not has(invocation.arguments, "--version", "--co", "--collect-only")


def is_unittest(invocation: Invocation) -> bool:
    script = next((word for word in invocation.arguments if not word.startswith("-")), "")
    runs_a_file = re.search(r"(?:^|/)(?:test_\w+|\w+_tests?)\.py$", script)
    return _module_end(invocation, "unittest") > 0 or (is_python(invocation) and bool(runs_a_file))


def _module_end(invocation: Invocation, module: str) -> int:
    """Count the arguments up to the end of `-m MODULE`, or give 0 if they lack it."""
    pairs = enumerate(pairwise(invocation.arguments), start=2)
    return next((end for end, pair in pairs if pair == ("-m", module)), 0)


def select_in_pytest(invocation: Invocation, selection: Selection) -> Invocation | None:
    """Select tests, which run in the order given unless a plugin shuffles them."""
    if selection.repeat > 1:
        return None
    known = invocation.program is not None
    if not known:
        invocation = replace(invocation, program="python", arguments=("-m", "pytest"))
    start = _module_end(invocation, "pytest")
    kept = without(_joined(invocation.arguments[start:]), valued=(*_REPORTS, *_RETRIES))
    nodes = [_as_argument(name) for name in selection.tests if _has_a_file(name)]
    if not selection.only:
        files = dict.fromkeys(node.partition("::")[0] for node in nodes)
        kept = (*kept, *(() if known else files))
    elif len(nodes) < len(selection.tests) or "--pyargs" in kept:
        # The log gives no path that pytest would accept, so the job's own paths are searched.
        names = (re.split(r"[.:]", name.partition("[")[0])[-1] for name in selection.tests)
        kept = (*without(kept, valued=("-k",)), "-k", " or ".join(dict.fromkeys(names)))
    else:
        kept = without(kept, valued=_SELECTS, flags=(*_RESUMES, *_REORDERS))
        kept = (*_without_paths(kept, nodes[-1]), *nodes)
    if selection.seed is not None:
        kept = (*without(kept, valued=("--randomly-seed",)), f"--randomly-seed={selection.seed}")
    return replace(invocation, arguments=(*invocation.arguments[:start], *kept))


def _has_a_file(name: str) -> bool:
    return bool(re.match(r"[^:\[]+\.(?:py|\w+::)", name))


def _as_argument(node: str) -> str:
    """Keep a node's name from being read as an option, or as a file of arguments."""
    return f"./{node}" if node.startswith(("-", "@")) else node


def _joined(arguments: Sequence[str]) -> list[str]:
    """Put `-m not slow` together again, which `sh -x` echoes without its quotes."""
    words: list[str] = []
    for word in arguments:
        in_expression = words[-2:-1] in (["-k"], ["-m"])
        if in_expression and (word in _OPERATORS or words[-1].split(" ")[-1] in _OPERATORS):
            words[-1] += f" {word}"
        else:
            words.append(word)
    return words


def _without_paths(arguments: Sequence[str], node: str) -> Iterator[str]:
    """Drop the job's own paths. After a plugin's option, a word is one only if it looks like it."""
    for before, word in pairwise(("", *arguments)):
        follows_option = before.startswith("-") and "=" not in before
        folder = word.removeprefix("./").rstrip("/")
        is_path = folder == "." or node.startswith(f"{folder}/") or re.search(r"\.py$|::", word)
        is_value = follows_option and not _FLAG.fullmatch(before)
        if word.startswith("-") or (is_value and (before in _NAMES_A_PATH or not is_path)):
            yield word


def select_in_unittest(invocation: Invocation, selection: Selection) -> Invocation | None:
    """Select tests, which run in the order given. unittest neither shuffles nor repeats."""
    if selection.seed is not None or selection.repeat > 1:
        return None
    paths = [_dotted(name) for name in selection.tests]
    if invocation.program is None:
        # A test of `__main__` ran from a file that the log does not name.
        if any(path.startswith("__main__.") or path[:1].isupper() for path in paths):
            invocation = replace(invocation, wrappers=(*invocation.wrappers, ("python",)))
        else:
            modules = dict.fromkeys(re.split(r"\.(?=[A-Z])", path)[0] for path in paths)
            invocation = replace(
                invocation, program="python", arguments=("-m", "unittest", *modules)
            )
    if not selection.only:
        return invocation
    arguments = without(invocation.arguments, valued=("-k",))
    start = _module_end(invocation, "unittest")
    if start and has(arguments, *_DISCOVERY):  # The names are relative to the folder it starts in.
        patterns = (word for path in paths for word in ("-k", _pattern(path)))
        return replace(invocation, arguments=(*arguments, *patterns))
    if not start:
        start = next((n for n, word in enumerate(arguments, 1) if word.endswith(".py")), 0)
    rest = pairwise(("", *arguments[start:]))
    options = (w for before, w in rest if w.startswith("-") or _takes_a_value(before))
    names = [path.removeprefix("__main__.") for path in paths]
    return replace(invocation, arguments=(*arguments[:start], *options, *names))


def _pattern(path: str) -> str:
    """Match one test, or all of a class or module. With no `*`, any part of a name would match."""
    return f"*{path}" if path.rpartition(".")[2].startswith("test") and "." in path else f"{path}.*"


def _takes_a_value(option: str) -> bool:
    own = ("--verbose", "--quiet", "--failfast", "--buffer", "--catch", "--locals")
    return option.startswith("--") and "=" not in option and option not in own


def _dotted(name: str) -> str:
    """Convert `test_x (module.Class)` to `module.Class.test_x`. Python 3.11 prints all of that."""
    found = _UNITTEST.match(name)
    if not found:
        return name
    method, path = found.groups()
    if path.startswith("unittest.loader."):
        return path.partition("._FailedTest.")[2] or method  # The module could not be imported.
    whole = path.endswith(f".{method}") or method.startswith(("setUp", "tearDown"))
    return path if whole else f"{path}.{method}"
