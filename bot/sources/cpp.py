"""Finds where C++ or CUDA source defines a function or a GoogleTest test. It expands no macro."""

import re
from dataclasses import dataclass

from bot.logs.symbols import scopes

MAX_HEADING = 4000  # No function's signature is longer, and this bounds the work for each brace.
# Only a file that was made to be slow to read goes past these.
MAX_DEFINITIONS = 100
MAX_DEPTH = 200

_NOT_CODE = re.compile(
    r"//[^\n]*+|/\*.*?(?:\*/|\Z)|^[ \t]*+\#(?:\\\r?\n|[^\n])*+"
    r'|R"(\w{0,16})\(.*?(?:\)\1"|\Z)|"(?:\\.|[^"\\\n])*+"?' + r"|'(?:\\.|[^'\\\n])'",
    re.DOTALL | re.MULTILINE,
)
_PUNCTUATION = re.compile(r"[{};]")
_NAMESPACE = re.compile(r"\bnamespace\b(.*)", re.DOTALL)
_CLASS = re.compile(r"\b(?:struct|class)\s++(\w++)\s*+(?:final\s*+)?(?::(?!:)[^(){]{0,300}+)?\Z")
_STATIC = re.compile(r"\bstatic\b")
_ANONYMOUS = ""


@dataclass(frozen=True, kw_only=True)
class Definition:
    line: int
    scope: tuple[str, ...] = ()
    is_local: bool = False
    """It is static or in an anonymous namespace, so another file may have one of the same name."""


def function_definitions(source: str, name: str) -> list[Definition]:
    """Find the functions of this name that have a body. Calls and declarations do not count."""
    if name not in source:
        return []
    code, found = _code_of(source), []
    signature = re.compile(rf"\b{re.escape(name)}\s*+[(<]")
    # Each open brace has the names that it adds to the scope, or None if it opens no scope.
    opened: list[tuple[str, ...] | None] = []
    start = in_bodies = 0
    for mark in _PUNCTUATION.finditer(code):
        start, heading = mark.end(), code[max(start, mark.start() - MAX_HEADING) : mark.start()]
        if mark[0] == "}" and opened:
            in_bodies -= opened.pop() is None
        elif mark[0] == "{":
            named = None if in_bodies else signature.search(heading)
            if named and (names := scopes(heading))[-1:] == (name,) and ")" in heading:
                around = [each for added in opened for each in added or ()]
                definition = Definition(
                    line=code.count("\n", 0, mark.start() - len(heading) + named.start()) + 1,
                    scope=scopes("::".join([*around, *names]))[:-1],
                    is_local=_ANONYMOUS in around or bool(_STATIC.search(heading)),
                )
                found.append(definition)
            opened.append(None if in_bodies else _scope_opened_by(heading))
            in_bodies += opened[-1] is None
            if len(found) > MAX_DEFINITIONS or len(opened) > MAX_DEPTH:
                break
    return found


def gtest_definitions(source: str, test: str) -> list[Definition]:
    """Find a test by the name that GoogleTest prints, such as `Small/Sort/0.Stable/2`."""
    suite, _, case = test.partition(".")
    suites = "|".join(map(re.escape, suite.split("/")[:2]))
    name = re.escape(case.partition("/")[0])
    macro = re.compile(rf"\b(?:TYPED_)?TEST(?:_[FP])?\s*+\(\s*+(?:{suites})\s*+,\s*+{name}\s*+\)")
    code = _code_of(source)
    first = macro.search(code)
    return [Definition(line=code.count("\n", 0, first.start()) + 1)] if first else []


def _code_of(source: str) -> str:
    """Remove comments, literals and the preprocessor's lines, and keep the line numbers."""
    return _NOT_CODE.sub(lambda found: " " + "\n" * found[0].count("\n"), source)


def _scope_opened_by(heading: str) -> tuple[str, ...] | None:
    if namespace := _NAMESPACE.search(heading):
        # A macro may give the namespace's visibility, as in `namespace EXPORT name`.
        names = (part.split() for part in namespace[1].split("::"))
        return tuple(words[-1] if words else _ANONYMOUS for words in names)
    if heading.split()[-1:] == ["extern"]:  # This is `extern "C"` without its literal.
        return ()
    named = _CLASS.search(heading)
    return (named[1],) if named else None
