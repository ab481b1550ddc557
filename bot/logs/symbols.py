"""Reduces a C++ symbol, as any tool spells it, to its plain scope and function names."""

from functools import lru_cache
from itertools import islice

import pycxxfilt

from bot.logs.lazy import regex

MAX_MANGLED = 1024
MAX_LAMBDAS = 8
MAX_SUBSTITUTIONS = 24
"""Each back-reference in a mangled name can double its expansion."""

_MANGLED = regex(r"_Z[A-Z\d][\w$]++")
_SUBSTITUTION = regex(r"S[\dA-Z]{0,2}_")
_NESTED_NAME = regex(r"_Z[ZNKL]*+")
_LENGTH = regex(r"L?(\d{1,3})")
_ANONYMOUS = regex(r"\(anonymous namespace\)::|<unnamed>::|`anonymous namespace'::")
_OPERATOR = regex(r"\boperator\s?(?:\(\)|\[\]|<<=?|>>=?|<=>|->|[-+*/%^&|!=<>]=?|\s\w+)")
_BRACKET = regex(r"->|[<>()\[\]{}]")
_CLONE = regex(
    r"\.(?:part|isra|constprop|cold|_omp_fn|lto_priv|llvm|omp_outlined)\b.*"
    r"|\+0x[0-9a-f]++$|\$\d++$"
)
_TAG = regex(r"(?:CUB|THRUST|_V)_\d\w*|_?_\d+|__cxx11|_INTERNAL\w*|_GLOBAL__N\w*|__nv_\w*")
_ARGUMENT_MARK = regex(r"(?P<owned>::(?=[\[{'<]lambda|\$_\d))|->|[<>()\[\]{},]")
_DEVICE_LAMBDA = regex(r", &\(?(?:void )?([A-Za-z_][\w:]*+)")
"""nvcc's wrapper of an extended lambda takes the address of the function that defines it."""
_QUALIFIERS = frozenset({"const", "volatile", "mutable", "noexcept", "&", "&&"})
_QUALIFIED = regex(r"(?<![\w:])[A-Za-z_]\w*+(?:::\w++)*+")


def demangled(text: str) -> str:
    """Demangle each mangled name in the text."""
    return _MANGLED.sub(lambda found: _demangle(found[0]), text) if "_Z" in text else text


def _demangle(name: str) -> str:
    if len(name) <= MAX_MANGLED and len(_SUBSTITUTION.findall(name)) <= MAX_SUBSTITUTIONS:
        try:
            return pycxxfilt.demangle(name) or name
        except ValueError:
            return name
    return _leading_names(name) or name


def _leading_names(name: str) -> str:
    """Read the scopes that open a mangled name, without expanding its back-references."""
    opening = _NESTED_NAME.match(name)
    at, names = opening.end() if opening else 0, []
    while length := _LENGTH.match(name, at):
        at = length.end() + int(length[1])
        names.append(name[length.end() : at])
    return "::".join(names)


def readable(symbol: str) -> str:
    """Demangle a symbol, and drop anonymous namespaces and nvcc's prefix for static kernels."""
    if symbol.startswith("__nv_static") and "__ZN" in symbol:
        symbol = symbol[symbol.index("__ZN") + 1 :]
    return _ANONYMOUS.sub("", demangled(symbol))


@lru_cache(maxsize=1024)
def scopes(symbol: str) -> tuple[str, ...]:
    """Split `void a::b<int>::c(int)` into `a`, `b`, `c`. A lambda takes its function's name."""
    text = _outside_brackets(_OPERATOR.sub("operator", readable(symbol)))
    words = [word for word in text.replace(" const::", "::").split() if word not in _QUALIFIERS]
    if not words:
        return ()
    names = _CLONE.sub("", words[-1]).lstrip("*&").split("::")
    kept = [name for name in names if name and not _TAG.fullmatch(name)]
    while len(kept) > 1 and kept[-1] in ("operator", "lambda", "_FUN"):
        kept.pop()
    return tuple(kept)


def template_names(symbol: str) -> list[tuple[str, ...]]:
    """List the names in a symbol's template arguments, where a library's kernel has its functor."""
    arguments = readable(symbol).partition("<")[2]
    return [tuple(name.split("::")) for name in _QUALIFIED.findall(arguments)]


def lambda_owners(symbol: str) -> list[str]:
    """List the functions that define the lambdas in a symbol's template arguments."""
    text = readable(symbol)
    owners: list[str] = []
    starts: list[int] = []  # This holds where the current argument begins, at each depth.
    for found in _ARGUMENT_MARK.finditer(text):
        if found["owned"] and starts and len(owners) < MAX_LAMBDAS:
            owners.append(text[starts[-1] : found.start()].strip())
        if found[0] == "," and starts:
            starts[-1] = found.end()
        elif found[0] in "<([{":
            starts.append(found.end())
        elif found[0] in ">)]}" and starts:
            starts.pop()
    tags = islice(_DEVICE_LAMBDA.finditer(text), MAX_LAMBDAS if "__nv_" in text else 0)
    return [*owners, *(found[1] for found in tags)]


def folded(text: str, limit: int = 24) -> str:
    """Replace each long list of template arguments with an ellipsis."""
    pieces: list[str] = []
    opened: list[int] = []
    done = 0
    for found in _BRACKET.finditer(text):
        at = found.start()
        if found[0] == "<" and (opened or text[at - 1 : at].isidentifier()):
            opened.append(at)
        elif found[0] == ">" and opened:
            start = opened.pop()
            if not opened and at - start > limit:
                pieces += [text[done : start + 1], "…"]
                done = at
    return "".join([*pieces, text[done:]])


def _outside_brackets(text: str) -> str:
    pieces, depth, start = [], 0, 0
    for found in _BRACKET.finditer(text):
        if found[0] in "<([{":
            if depth == 0:
                pieces.append(text[start : found.start()])
            depth += 1
        elif found[0] != "->" and depth:
            depth -= 1
            start = found.end()
    return "".join([*pieces, "" if depth else text[start:]])
