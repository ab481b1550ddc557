"""Reduces the names in a private log to the part that the repository's own code spells."""

import re

from bot.logs.fingerprints import method_named_once, without_parameters
from bot.models.paths import base_name

_UNITTEST = re.compile(r"\w+ \([\w.]+\)")
_BAZEL = re.compile(r"//[\w/.-]*:[\w.-]+")
# A GoogleTest instantiation can begin with `Test` too, but a suite and a test follow it.
_GO = re.compile(r"((?:Test|Benchmark|Fuzz|Example)\w*)/(?![A-Z]\w*(?:/\d+)?\.[A-Z]\w*(?:/|$))")
# Runners put a test's arguments after one of these.
_ARGUMENTS = re.compile(r"""[\[({<="'#,@]| - |(?<!:): | (?=[/~])|\b\w+://""")
_OUTSIDE = re.compile(r"^(?:[/~]|[A-Za-z]:/)|(?:^|/)(?:\.\.|(?:site|dist)-packages)/")
_IDENTIFIER = re.compile(r"[A-Za-z_~][\w:~.$]*")


def bare_test(test: str) -> str:
    """Return a test's name without its parameters, or any folder outside the repository."""
    test = test.replace("\\", "/")
    if whole := _UNITTEST.match(test) or _BAZEL.fullmatch(test):
        return method_named_once(whole[0])
    if parent := _GO.match(test):
        return parent[1]
    file, separator, rest = _ARGUMENTS.split(without_parameters(test))[0].partition("::")
    file = base_name(file) if _OUTSIDE.search(file) else file
    return without_parameters(f"{file}{separator}{rest}".strip()) or "unnamed test"


def identifier(name: str | None) -> str | None:
    """Return a function's or an error's name without its arguments, unless it is other text."""
    bare = re.split(r"[<(\[]", name or "")[0]
    return bare if _IDENTIFIER.fullmatch(bare) else None
