"""Computes a bug's fingerprint. A change to what a part holds needs a part with a new name."""

import hashlib
import json
import re

from bot.logs.matches import ErrorMatch
from bot.logs.secrets import redact, safe
from bot.models.findings import Parts

V2_PARTS = frozenset({"reason", "program", "package", "target", "elements", "step"})
"""A fingerprint with any of these parts is of version 2. All others keep their first value."""
MAX_PART = 300
MAX_MESSAGE = 160
"""Only a message's start is kept, since it says what failed and the end tends to list values."""

_PATH = re.compile(r"(?<![\w.~+@/\\-])(?:[A-Za-z]:)?(?:[\w.~+@-]*+[/\\])++")
_VALUE = re.compile(
    r"\b0x[0-9a-fA-F]++|\b(?=[a-f-]{0,8}\d)[0-9a-f-]{8,}+\b|\btmp\w{6,}+"
    r"|(?<![A-Za-z_\d])-?\d++(?:\.\d*+)?(?:[eE][-+]?\d++)?|\b-?(?:nan|inf)\b"
)
_VALUES = re.compile(r"#(?:[\s,.]++#)++")
_GENERATED_CLASS = re.compile(r"_param_\d++(?:_\{.*\})?(?=::|\.)")
_INSTANCE = re.compile(r"/\d++(?=\.)|(?<=\w)/\w++$")


def masked(message: str) -> str:
    """Remove the folders, addresses and numbers that differ from run to run."""
    text = _VALUE.sub("#", _PATH.sub("", redact(message[:1000])))
    return " ".join(_VALUES.sub("#", text).split())[:MAX_MESSAGE]


def without_parameters(test_name: str) -> str:
    """Remove the parameters or type index from a test's name."""
    test_name = _GENERATED_CLASS.sub("", test_name)
    if "[" in test_name:
        return test_name.partition("[")[0] or test_name
    return _INSTANCE.sub("", test_name) if "." in test_name and "::" not in test_name else test_name


def base_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def parts_of(match: ErrorMatch, test_name: str | None) -> Parts:
    parts = [("kind", match.kind.value), *match.identity]
    if match.keyed_by_test and test_name:
        parts.append(("test", without_parameters(test_name)))
    elif match.keyed_by_test and match.file:
        parts.append(("file", base_name(match.file)))
    return tuple((name, safe(value, MAX_PART)) for name, value in parts)


def fingerprint(parts: Parts) -> str:
    version = "v2" if any(name in V2_PARTS for name, _ in parts) else "v1"
    return f"{version}-{hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]}"
