"""Computes a bug's fingerprint. A change to what a part holds needs a part with a new name."""

import hashlib
import json
import re
from functools import lru_cache

from bot.logs.lazy import regex
from bot.logs.matches import ErrorMatch
from bot.logs.secrets import cut, redact, safe
from bot.models.findings import Parts
from bot.models.paths import base_name

V2_PARTS = frozenset({"reason", "program", "package", "target", "elements", "step", "frame"})
"""A fingerprint with any of these parts is of version 2. All others keep their first value."""
ELIDED_SET = "{…}"
"""This stands in a message for a printed set, whose elements are a part of their own."""
MAX_PART = 300
MAX_MESSAGE = 160
"""Only a message's start is kept, since it says what failed and the end tends to list values."""

_EXACT_PARTS = frozenset(
    {"test", "function", "functor", "file", "library", "message", "condition", "what", "custom"}
    | V2_PARTS - {"step"}
)
"""A fingerprint with none of these parts is vague."""

_PATH = regex(r"(?<![\w.~+@/\\-])(?:[A-Za-z]:)?(?:[\w.~+@-]*+[/\\])++")
_VALUE = regex(
    r"\b0x[0-9a-fA-F]++|\b(?=[a-f-]{0,8}\d)[0-9a-f-]{8,}+\b|\btmp\w{6,}+"
    r"|(?<=\.\.\.)x?[0-9a-f]++(?=>)"
    r"|(?<![A-Za-z_\d])-?\d++(?:\.\d*+)?(?:[eE][-+]?\d++)?|\b-?(?:nan|inf)\b"
)
_VALUES = regex(r"#(?:[\s,.]++#)++")
_GENERATED_CLASS = regex(r"_param_\d++(?:_\{.*\})?(?=::|\.)")
_INSTANCE = regex(r"/\d++(?=\.)|(?<=\w)/\w++$")
_ELEMENT = r"""(?:[bu]?'[^']*+'|"[^"]*+"|<[^<>]*+>|\([^()]*+\)|[\w.-]++)"""
# The second form is a set that the log or a summary cut short.
_SET = regex(
    rf"\{{(?P<elements>{_ELEMENT}(?:, {_ELEMENT})++)\}}|\{{(?:{_ELEMENT}, ){{2}}[^{{}}]*+\}}?"
)
_REPEATED_METHOD = regex(r"^(\w++) \(([\w.]+)\.\1\)$")


@lru_cache(maxsize=64)
def masked(message: str) -> str:
    """Remove the folders, addresses and numbers that differ from run to run."""
    text = _VALUE.sub("#", _PATH.sub("", redact(cut(message, 1000))))
    return " ".join(_VALUES.sub("#", text).split())[:MAX_MESSAGE]


def message_parts(message: str, name: str = "message") -> Parts:
    """Make the parts that stand for a message. They are the same in any order of a printed set."""
    elements: set[str] = set()

    def elided(found: re.Match[str]) -> str:
        listed = {masked(each) for each in re.findall(_ELEMENT, found["elements"] or found[0])}
        if len(listed) < 2:
            return found[0]
        is_whole = found["elements"] and not any("…" in each or "..." in each for each in listed)
        elements.update(listed if is_whole else "…")
        return ELIDED_SET

    text = masked(_SET.sub(elided, redact(message)) if "{" in message else message)
    if ELIDED_SET not in text or not elements:
        return ((name, text),)
    return (name, text), ("elements", ", ".join(sorted(elements)))


def with_sets_in_order(message: str) -> str:
    def in_order(found: re.Match[str]) -> str:
        listed = sorted(re.findall(_ELEMENT, found["elements"] or ""))
        return f"{{{', '.join(listed)}}}" if listed else found[0]

    return _SET.sub(in_order, redact(message)) if "{" in message else message


def without_parameters(test_name: str) -> str:
    """Remove the parameters or type index from a test's name."""
    test_name = _GENERATED_CLASS.sub("", test_name)
    if "[" in test_name:
        return test_name.partition("[")[0] or test_name
    return _INSTANCE.sub("", test_name) if "." in test_name and "::" not in test_name else test_name


def method_named_once(test_name: str) -> str:
    """Since Python 3.11, unittest names a test's method twice."""
    return _REPEATED_METHOD.sub(r"\1 (\2)", test_name)


def parts_of(match: ErrorMatch, test_name: str | None) -> Parts:
    parts = [("kind", match.kind.value), *match.identity]
    if match.keyed_by_test and test_name:
        if _is_v2(match.identity):
            test_name = method_named_once(test_name)
        parts.append(("test", without_parameters(test_name)))
    elif match.keyed_by_test:
        parts += [("file", base_name(match.file))] if match.file else []
        parts += match.without_test
    return tuple((name, safe(value, MAX_PART)) for name, value in parts)


def is_vague(parts: Parts) -> bool:
    """Whether the parts name no test, function, file, program or message."""
    return not any(name in _EXACT_PARTS and value for name, value in parts)


def _is_v2(parts: Parts) -> bool:
    return any(name in V2_PARTS for name, _ in parts)


def fingerprint(parts: Parts) -> str:
    version = "v2" if _is_v2(parts) else "v1"
    return f"{version}-{hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]}"
