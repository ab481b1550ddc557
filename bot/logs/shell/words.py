"""Converts between the words of one shell command and an `Invocation`."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from bot.logs.lazy import regex
from bot.logs.secrets import REDACTED, redact
from bot.models.invocations import UNKNOWN, Invocation
from bot.models.paths import base_name

PROGRAM_VARIABLE = "TEST_PROGRAM"
_UNKNOWN_PROGRAM = f'"${{{PROGRAM_VARIABLE}:?set it to the path of the test program}}"'
"""A shell refuses to run this, and says why, until the variable is set."""

ASSIGNMENT = regex(r"([A-Za-z_][A-Za-z0-9_]*+)=(.*)", re.DOTALL)
_OPTION = regex(r"--?[A-Za-z][\w.-]*+=", re.ASCII)
_WRAPPER = regex(
    r"compute-sanitizer|cuda-memcheck|valgrind|(?:cuda-|roc)?gdb|catchsegv|timeout|time|env|sudo"
    r"|exec|command|nice|nohup|stdbuf|setsid|taskset|numactl|xvfb-run|(?:mpi(?:run|exec)|srun"
    r"|jsrun|aprun|orterun)(?:\.\w++)?"
)
_RUNS = regex(r"conda|(?:micro)?mamba|uv|poetry|pixi|pipenv|flux")
"""These are wrappers when their first argument is `run`."""
_LEFT_OUT = frozenset({"exec", "command", "time", "nohup", "sudo"})
"""These wrappers do not change what the program does, or are not ours to suggest."""
_TAKES_A_NAME = frozenset(
    {
        "--log-file", "--save", "--suppressions", "--coredump-name", "--preload-library", "-ex",
        "--injection-path", "--kernel-name", "--kernel-name-exclude", "--target-processes-filter",
        "--hostfile", "-hostfile", "--machinefile", "-machinefile", "-f", "-wdir", "--wdir", "-x",
        "--prefix", "--host", "-H", "-o", "--output", "-e", "--error", "-J", "--job-name", "-p",
        "--partition", "-A", "--account", "-D", "--chdir", "-C", "-n", "--name", "--environment",
        "--container-image", "--container-mounts", "--with", "--extra", "--group", "--python", "-w",
    }
)  # fmt: skip
"""The value of each of these options of a wrapper can look like a program."""
_TOOL = regex(
    r"(?:python|pypy)[\d.]*+t?|py\.?test[\d.-]*+|ctest\d?|cmake\d?|g?make|ninja|meson|bazel(?:isk)?"
    r"|mvnw?|gradlew?|(?:llvm-)?lit|cargo|go|tox|nox|coverage|pip[\d.]*+|docker|conda|julia|java"
    r"|node|npm|perl|(?:ba|da|z)?sh|configure|test|nvidia-smi|nvcc|gtest-parallel|git|sbt|torchrun"
)
_SCRIPT = regex(r"\.(?:sh|bash|py|pl|rb|bat|cmd|ps1|cmake|jl|js|txt|log|xml|json)$")
_SYSTEM_FOLDER = regex(r"(?:/usr(?:/local)?)?/s?bin/")


def parse(words: Sequence[str]) -> Invocation | None:
    """Read a command's variables, wrappers, program and arguments. Give None with no program."""
    environment: dict[str, str] = {}
    wrappers: list[tuple[str, ...]] = []
    at = 0
    while at < len(words):
        if assigned := ASSIGNMENT.fullmatch(words[at]):
            environment[assigned[1]] = assigned[2]
            at += 1
            continue
        if _is_ours(words, at):
            at = words.index("--", at) + 1
            continue
        if not _is_wrapper(words, at):
            return Invocation(
                program=words[at],
                arguments=tuple(words[at + 1 :]),
                environment=tuple(environment.items()),
                wrappers=tuple(wrappers),
            )
        name = base_name(words[at])
        end = _wrapped_at(words, at)
        if name not in _LEFT_OUT and (name != "env" or end > at + 1):
            wrappers.append((name, *words[at + 1 : end]))
        at = end
    return None


def _is_ours(words: Sequence[str], at: int) -> bool:
    """Whether this is `warpwatch run --`, whose path may be in a variable."""
    named = base_name(words[at]) in ("warpwatch", UNKNOWN)
    return named and "run" in words[at + 1 : at + 2] and "--" in words[at:]


def _is_wrapper(words: Sequence[str], at: int) -> bool:
    name = base_name(words[at])
    return bool(
        _WRAPPER.fullmatch(name) or (_RUNS.fullmatch(name) and "run" in words[at + 1 :][:1])
    )


def _wrapped_at(words: Sequence[str], wrapper: int) -> int:
    """Find where a wrapper's options end. Each has its own, so look for what can be a program."""
    sets_variables = base_name(words[wrapper]) in ("env", "sudo")
    for at in range(wrapper + 1, len(words)):
        word = words[at]
        if word.startswith("-") or words[at - 1] in _TAKES_A_NAME:
            continue
        if ASSIGNMENT.fullmatch(word):
            if sets_variables:
                return at
        elif _may_be_compiled(word) or _TOOL.fullmatch(word) or _is_wrapper(words, at):
            return at
    return len(words)


def _may_be_compiled(word: str) -> bool:
    return "/" in word or "\\" in word or "test" in word.lower()


def is_executable(program: str) -> bool:
    """Whether this is the project's own compiled program, and not a script or a common tool."""
    name = base_name(program).removesuffix(".exe")
    if not name or _TOOL.fullmatch(name) or _SCRIPT.search(name):
        return False
    return _may_be_compiled(name if _SYSTEM_FOLDER.match(program) else program)


def is_python(invocation: Invocation) -> bool:
    return bool(re.fullmatch(r"(?:python|pypy)[\d.]*t?(?:\.exe)?", invocation.name))


def command_line(invocation: Invocation) -> str:
    """Write an invocation for a POSIX shell, so that every word of it stays text."""
    program = invocation.program
    words = [
        *(f"{name}={shlex.quote(value)}" for name, value in invocation.environment),
        *(_quoted(word) for wrapper in invocation.wrappers for word in wrapper),
        shlex.quote(_as_path(program)) if program else _UNKNOWN_PROGRAM,
        *map(_quoted, invocation.arguments),
    ]
    if invocation.directory is None:
        return " ".join(words)
    return f"(cd {shlex.quote(_as_path(invocation.directory))} && {' '.join(words)})"


def _as_path(path: str) -> str:
    """Keep a path from being read as an option or an assignment."""
    return f"./{path}" if path.startswith("-") or ASSIGNMENT.fullmatch(path) else path


def _quoted(argument: str) -> str:
    if (option := _OPTION.match(argument)) and option.end() < len(argument):
        return option[0] + shlex.quote(argument[option.end() :])
    # zsh replaces a bare `=name` with that command's path.
    quoted = shlex.quote(argument)
    return f"'{quoted}'" if quoted.startswith("=") else quoted


@lru_cache(maxsize=16)  # Thousands of failed tests can share one invocation.
def without_secrets(invocation: Invocation) -> Invocation:
    """Leave out each variable that holds a secret, and redact the other words."""
    settings = (
        (name, value)
        for name, value in invocation.environment
        if "***" not in value
        and all(redact(text) == text for text in (value, f"{name}={shlex.quote(value)}"))
    )
    program, *arguments = _redacted((invocation.program or "", *invocation.arguments))
    return replace(
        invocation,
        program=program or None,
        arguments=tuple(arguments),
        environment=tuple(settings),
        wrappers=tuple(map(_redacted, invocation.wrappers)),
        directory=invocation.directory and redact(invocation.directory),
    )


def _redacted(words: tuple[str, ...]) -> tuple[str, ...]:
    """Redact words as one command, since it can be the word before that marks a secret."""
    words = tuple(map(redact, words))  # Quotes around one word could hide a secret inside it.
    line = " ".join(map(_quoted, words))
    clean = redact(line)
    if clean == line:
        return words
    try:
        return tuple(shlex.split(clean))
    except ValueError:  # A closing quote went with the secret.
        return (redact(words[0]), REDACTED)
