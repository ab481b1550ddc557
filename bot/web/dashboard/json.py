"""The dashboard's values as JSON. Scripts rely on it: add keys, but never rename or drop one."""

import json
from dataclasses import fields, is_dataclass
from datetime import date

from bot.models.facts import Sighting
from bot.models.findings import Finding
from bot.models.text import Text, plain

# `Finding` and `Sighting` are internal types, so only these fields are part of the API.
_FINDING_KEYS = (
    *("kind", "title", "function", "file", "line", "test", "error", "count", "log_line"),
    *("excerpt", "advice", "reproduce", "tool", "library", "suspect", "victims", "sites"),
    *("reproduce_note", "programs", "withheld"),
)
_SIGHTING_KEYS = ("at", "job", "url", "sha", "branch", "pull")


def dumps(data: object) -> str:
    return json.dumps(data, default=_encode)


def as_dict(value: object) -> dict[str, object]:
    if not is_dataclass(value):
        raise TypeError(f"{type(value).__name__} has no JSON form")
    return {field.name: getattr(value, field.name) for field in fields(value)}


def as_json(value: object) -> dict[str, object]:
    """Return a dataclass's fields, with each sentence as its plain words."""
    values = as_dict(value)
    assert is_dataclass(value)
    sentences = (field.name for field in fields(value) if field.type == Text)
    return values | {name: plain(getattr(value, name)) for name in sentences}


def _encode(value: object) -> object:
    match value:
        case date():
            return value.isoformat()
        case Finding():
            parts = [{"name": name, "value": part} for name, part in value.parts]
            return {key: getattr(value, key) for key in _FINDING_KEYS} | {"parts": parts}
        case Sighting():
            return {key: getattr(value, key) for key in _SIGHTING_KEYS}
        case _:
            return as_json(value)
