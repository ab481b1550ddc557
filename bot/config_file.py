"""Parses a repository's config file, and says on which line and why it is wrong."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import get_args

import yaml
from pydantic import (
    BaseModel,
    ValidationError,
)
from pydantic_core import ErrorDetails

from bot.config import Config

MAX_BYTES = 128 * 1024
"""This leaves room for a thousand Slack users and every signature, with comments."""
MAX_VALUES = 20_000
"""Values are counted with aliases expanded, since a few lines of YAML can stand for billions."""
MAX_DEPTH = 10
"""The deepest real key is three levels down."""
MAX_PROBLEMS = 10
"""A longer list would bury the first problem, which often causes the rest."""

_Location = tuple[str | int, ...]


class ConfigError(ValueError):
    """The file cannot be used. `problems` has a sentence for each fault; they quote the file."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


def parse_config(data: bytes) -> Config:
    """Read the file's bytes, or raise `ConfigError` with the line and key of each fault."""
    if len(data) > MAX_BYTES:
        raise ConfigError(f"the file is larger than {MAX_BYTES // 1024} KiB")
    lines: dict[_Location, int] = {}
    try:
        root = yaml.compose(data, yaml.SafeLoader)
        values = _plain(root, (), lines) if root else None
        return Config.model_validate({} if values is None else values)
    except yaml.YAMLError as error:
        raise ConfigError(_bad_yaml(error)) from None
    except RecursionError:
        raise ConfigError("the file is nested too deeply") from None
    except ValidationError as error:
        errors = sorted(error.errors(), key=lambda detail: _line(detail["loc"], lines))
        problems = (_at(detail["loc"], lines, _explain(detail)) for detail in errors[:MAX_PROBLEMS])
        raise ConfigError(*problems) from None


def _plain(node: yaml.Node, where: _Location, lines: dict[_Location, int]) -> object:
    """Convert YAML to dicts, lists and strings. Typed YAML would read the branch 2.10 as 2.1."""
    lines.setdefault(where, node.start_mark.line + 1)
    if len(lines) > MAX_VALUES or len(where) > MAX_DEPTH:
        raise ConfigError("the file is nested too deeply, or its aliases expand too far")
    if node.tag.startswith("!"):
        raise ConfigError(_at(where, lines, "YAML reads a leading '!' as a tag: quote the value"))
    if isinstance(node, yaml.ScalarNode):
        return None if node.tag.endswith(":null") else node.value
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, (*where, index), lines) for index, item in enumerate(node.value)]
    section: dict[str, object] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise ConfigError(f"line {key.start_mark.line + 1}: a key must be a plain name")
        name = key.value if where == ("slack", "users") else key.value.lower()
        first, lines[*where, name] = lines.get((*where, name)), key.start_mark.line + 1
        if first:
            raise ConfigError(_at((*where, name), lines, f"already set on line {first}"))
        section[name] = _plain(value, (*where, name), lines)
    return section


def _bad_yaml(error: yaml.YAMLError) -> str:
    if not isinstance(error, yaml.MarkedYAMLError) or not error.problem_mark:
        return "the file is not text: save it as UTF-8"
    reason = ", ".join(filter(None, (error.context, error.problem)))
    hint = "; quote a glob that starts with '*'" if "alias" in reason else ""
    return f"line {error.problem_mark.line + 1}: not valid YAML: {reason}{hint}"


def _explain(detail: ErrorDetails) -> str:
    where, value = detail["loc"], detail["input"]
    match detail["type"]:
        case "extra_forbidden":
            return "unknown key" + _suggest_key(where)
        case "missing":
            return "this key is required"
        case "model_type":
            return f"expected a section with the keys {', '.join(_KEYS[_section_of(where)])}"
        case "tuple_type":
            return "expected a list"
        case "value_error":
            return str(detail["ctx"]["error"])
        case "enum":
            choices = detail["ctx"]["expected"]
            return f"expected {choices}" + _did_you_mean(str(value), choices.split("'")[1::2])
        case "bool_parsing" | "bool_type":
            return "expected true or false"
        case "int_parsing" | "int_type" | "greater_than_equal":
            return f"expected a whole number, {detail.get('ctx', {}).get('ge', 0)} or more"
        case _:
            return detail["msg"][0].lower() + detail["msg"][1:]


def _suggest_key(where: _Location) -> str:
    """Suggest the section where an unknown key belongs, or else a similar key in this one."""
    name, beside = str(where[-1]), _KEYS[_section_of(where[:-1])]
    elsewhere = [f"{section}.{name}" for section, keys in _KEYS.items() if name in keys and section]
    if name in _KEYS[""]:
        return "; it belongs at the top level, not indented"
    if elsewhere:
        return f"; did you mean {' or '.join(map(repr, elsewhere))}?"
    return _did_you_mean(name, beside) or f"; the keys here are {', '.join(beside)}"


def _did_you_mean(word: str, choices: Iterable[str]) -> str:
    return "".join(f"; did you mean {near!r}?" for near in get_close_matches(word, choices, n=1))


def _section_of(where: _Location) -> str:
    return str(where[0]) if where else ""


def _line(where: _Location, lines: dict[_Location, int]) -> int:
    return lines.get(where) or _line(where[:-1], lines)


def _at(where: _Location, lines: dict[_Location, int], problem: str) -> str:
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part[:60]}" for part in where)
    return ": ".join(filter(None, (f"line {_line(where, lines)}", key[1:], problem)))


def _keys(section: type[BaseModel]) -> list[str]:
    return [field.alias or key for key, field in section.model_fields.items()]


# The keys of each section, by the section's own key. The top level's is empty.
_KEYS = {"": _keys(Config)} | {
    field.alias or key: _keys(section)
    for key, field in Config.model_fields.items()
    for section in (field.annotation, *get_args(field.annotation))
    if isinstance(section, type) and issubclass(section, BaseModel)
}
