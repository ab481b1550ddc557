"""A repository's `.github/warpwatch.yml`: its keys, their defaults, and what is wrong with one."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Annotated

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from bot.models.config import Mode
from bot.models.findings import Kind, Role
from bot.models.patterns import compile_untrusted, matches_any
from bot.models.signatures import CustomSignature

CONFIG_PATH = ".github/warpwatch.yml"
MAX_BYTES = 128 * 1024
"""This leaves room for a thousand Slack users and every signature, with comments."""
MAX_VALUES = 20_000
"""Values are counted with aliases expanded, since a few lines of YAML can stand for billions."""
MAX_DEPTH = 10
"""The deepest real key is three levels down."""
MAX_SIGNATURES = 50
"""Each signature costs time, because every log is searched for all of them."""
MAX_QUARANTINE_DAYS = 3650
MAX_PROBLEMS = 10
"""A longer list would bury the first problem, which often causes the rest."""

SUMMARY_JOBS = ("pr-builder*", "*all-green*", "*alls-green*")
"""These default gates are named after actions that do nothing but sum up other jobs."""

_LONG_SANITIZERS = ("*sanitiz*", "*memcheck*", "*racecheck*", "*initcheck*", "*synccheck*")
_SHORT_SANITIZERS = ("*asan*", "*tsan*", "*ubsan*")
# This finds the short names as words: in `NightlyASan`, but not in `Asana` or `TestsAndLint`.
_SHORT_SANITIZER_WORD = re.compile(
    r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:(?:hw|k)?asan|tsan|ubsan)(?![a-z])"
)

_Location = tuple[str | int, ...]


class ConfigError(ValueError):
    """The file cannot be used. `problems` has a sentence for each fault; they quote the file."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


def _listed(value: object) -> object:
    """Accept a single name in place of a list, as GitHub's own workflow files do."""
    return [value] if isinstance(value, str) else value


def _runnable(pattern: str) -> str:
    compile_untrusted(pattern)
    return pattern


_AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=255)]
_Names = Annotated[tuple[_Name, ...], BeforeValidator(_listed)]
_Count = Annotated[int, Field(ge=0, le=1_000_000)]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _blank_means_default(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        known = cls.model_fields
        return {key: value for key, value in data.items() if value is not None or key not in known}


class Rerun(_Section):
    auto: bool = True
    probe: bool = True
    per_commit: _Count = 2
    per_day: _Count = 50
    max_failed_jobs: _Count = 5
    allow_authors: bool = False


class Issues(_Section):
    enabled: bool = True
    labels: _Names = ("warpwatch",)
    per_day: _Count = 10
    mention_owners: bool = False


class PullRequests(_Section):
    drafts: bool = True
    ignore_label: _Name = "no-warpwatch"


class Signature(_Section):
    name: _Name
    pattern: Annotated[str, AfterValidator(_runnable)]
    kind: Annotated[Kind, _AnyCase]
    role: Annotated[Role, _AnyCase] = Role.CAUSE
    advice: Annotated[str, StringConstraints(strip_whitespace=True, max_length=1000)] | None = None


class Slack(_Section):
    channel: _Name | None = None
    users: dict[_Name, _Name] = Field(default_factory=dict)
    """Maps a Slack user's id to a GitHub login."""


class Commands(_Section):
    aliases: bool = True


class Sanitize(_Section):
    workflow: _Name | None = None


def _workflow_file(name: str) -> str:
    name = name.removeprefix(".github/workflows/")
    if "/" in name or not name.endswith((".yml", ".yaml")):
        raise ValueError("expected a workflow's file name, such as warpwatch-experiments.yml")
    return name


class Experiments(_Section):
    workflow: Annotated[_Name, AfterValidator(_workflow_file)] | None = None
    minutes_per_day: _Count = 240


class Check(_Section):
    enabled: bool = False
    wait_for: _Names | None = None
    """With None, the check waits for the workflows that ran on each recent pull request."""


class Quarantine(_Section):
    days: Annotated[int, Field(ge=1, le=MAX_QUARANTINE_DAYS)] = 30


def _distinct(signatures: tuple[Signature, ...]) -> tuple[Signature, ...]:
    names = [signature.name for signature in signatures]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"two signatures are named {name!r}")
    return signatures


class Config(_Section):
    """A repository's settings. A repository without the file gets `Config()`."""

    model_config = ConfigDict(serialize_by_alias=True)

    mode: Annotated[Mode, _AnyCase] = Mode.ACTIVE
    branches: _Names = ("release/*", "branch-*")
    workflows: _Names = ("*",)
    ignore_jobs: _Names = ()
    gate_jobs: _Names = (*SUMMARY_JOBS, "*gate", "ci")
    optional_jobs: _Names = ()
    backfill_days: _Count = 14
    read_passing_jobs: _Names = (*_LONG_SANITIZERS, *_SHORT_SANITIZERS, "*valgrind*")
    rerun: Rerun = Rerun()
    issues: Issues = Issues()
    pull_requests: PullRequests = PullRequests()
    signature_entries: Annotated[tuple[Signature, ...], AfterValidator(_distinct)] = Field(
        default=(), alias="signatures", max_length=MAX_SIGNATURES
    )
    slack: Slack = Slack()
    commands: Commands = Commands()
    sanitize: Sanitize = Sanitize()
    experiments: Experiments = Experiments()
    check: Check = Check()
    quarantine: Quarantine = Quarantine()

    @property
    def signatures(self) -> tuple[CustomSignature, ...]:
        return tuple(CustomSignature(**dict(entry)) for entry in self.signature_entries)

    def tracks(self, branch: str) -> bool:
        """Whether `branches` matches a branch. The default branch is tracked regardless."""
        return matches_any(branch, self.branches)

    @property
    def names_its_branches(self) -> bool:
        return "branches" in self.model_fields_set

    def watches(self, *workflow_names: str | None) -> bool:
        """Whether `workflows` matches any of a workflow's names: its title or its file name."""
        return any(matches_any(name, self.workflows) for name in workflow_names if name is not None)

    def ignores(self, job: str) -> bool:
        return matches_any(job, self.ignore_jobs)

    def is_gate(self, job: str) -> bool:
        return matches_any(job, self.gate_jobs)

    @property
    def names_its_gates(self) -> bool:
        return "gate_jobs" in self.model_fields_set

    def is_optional(self, job: str) -> bool:
        return matches_any(job, self.optional_jobs)

    def requires(self, job: str) -> bool:
        """Whether a job or a commit status is neither ignored nor optional."""
        return not (self.ignores(job) or self.is_optional(job))

    def reads_passing(self, job: str, *workflow_names: str | None) -> bool:
        """Whether `read_passing_jobs` matches a job, or its workflow's title or file name."""
        workflows = filter(None, workflow_names)
        return matches_any(job, self.read_passing_jobs) or any(map(self._reads_all_of, workflows))

    def _reads_all_of(self, workflow: str) -> bool:
        """Match a workflow. A chance match costs all its logs, so short defaults must be words."""
        globs = self.read_passing_jobs
        if "read_passing_jobs" in self.model_fields_set:
            return matches_any(workflow, globs)
        long_globs = (glob for glob in globs if glob not in _SHORT_SANITIZERS)
        return matches_any(workflow, long_globs) or bool(_SHORT_SANITIZER_WORD.search(workflow))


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


_KEYS = {
    name: [field.alias or key for key, field in section.model_fields.items()]
    for name, section in (
        *(("", Config), ("rerun", Rerun), ("issues", Issues), ("signatures", Signature)),
        *(("slack", Slack), ("commands", Commands), ("sanitize", Sanitize)),
        *(("pull_requests", PullRequests), ("experiments", Experiments)),
        *(("check", Check), ("quarantine", Quarantine)),
    )
}
