"""Reads the commands of a script that a CI system printed before it ran it."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from bot.logs.lazy import regex
from bot.logs.shell.variables import worth_keeping
from bot.logs.shell.words import ASSIGNMENT, parse
from bot.models.invocations import UNKNOWN, Invocation

MAX_CHARACTERS = 20_000
MAX_COMMANDS = 50
"""A script past either limit does too much to say which of its commands ran a test."""
MAX_VALUE = 500

HOUSEKEEPING = frozenset(
    {
        "echo", "printf", "tee", "cat", "grep", "egrep", "sed", "awk", "tail", "head", "tr", "ts",
        "c++filt", "cu++filt", "true", "false", ":", "[", "[[", "((", "test", "for", "case", "set",
        "export", "local", "read", "shift", "trap", "ulimit", "cd", "pushd", "popd", "date",
        "sleep", "wait", "exit", "return", "basename", "dirname", "nproc", "pwd", "xcpretty",
    }
)  # fmt: skip
"""These commands start no test, though they may run beside one in a pipeline."""

QUOTING = regex(r"['\"\\]")
"""A line with none of these is split without `shlex`, which is many times slower."""

_TOKEN = regex(r"[;&|()]++|[^\s;&|()]++")
_SUBSTITUTION = regex(r"\$\([^()\n]*+\)|`[^`\n]*+`")
_VARIABLE = regex(r"\$(?:\{([^{}]*+)\}|(\w++|[@*]))")
_REDIRECTION = regex(r"(?<!\S)[\d&]?[<>]{1,2}(?:&\d| *+(?:\"[^\"]*+\"|[^\s;|&)]++))")
_COMMENT = regex(r"(?<!\S)#[^'\"]*+$|^#.*")
_OPENS = ("if", "case")
_CLOSES = ("fi", "esac")
_KEYWORDS = frozenset(
    {*_CLOSES, "if", "then", "elif", "else", "until", "do", "done", "{", "}", "!"}
)
_ROOTS = {"GITHUB_WORKSPACE": ".", "CI_PROJECT_DIR": ".", "WORKSPACE": "."}


@dataclass
class _Shell:
    """What the commands so far have set."""

    exported: dict[str, str]
    values: dict[str, str]
    directories: list[str | None] = field(default_factory=lambda: [None])
    conditions: int = 0
    """The number of open `if` and `case` statements, whose commands may not have run."""


def read_step(header: Sequence[str]) -> tuple[str, dict[str, str]]:
    """Split the lines that open a GitHub Actions step into its script and its variables."""
    end = max((n for n, text in enumerate(header) if text.startswith("shell: ")), default=0)
    pairs = (text.partition(": ") for text in header[end + 1 :])
    variables = {name: value for name, _, value in pairs if ASSIGNMENT.fullmatch(f"{name}=")}
    return "\n".join(header[:end]), variables


def commands_in(script: str, variables: Mapping[str, str]) -> tuple[Invocation, ...]:
    """List the commands that could start a test. What the shell would expand is `UNKNOWN`."""
    if len(script) > MAX_CHARACTERS or "<<" in script:
        return ()
    shell = _Shell(dict(variables), {**_ROOTS, **variables})
    found = (
        _run(shell, words)
        for text in re.sub(r"\\\n", " ", script).split("\n")
        for words in _split(shell, text)
    )
    commands = tuple(islice(filter(None, found), MAX_COMMANDS + 1))
    return commands if len(commands) <= MAX_COMMANDS else ()


def _lexed(text: str) -> Iterator[str]:
    lexer = shlex.shlex(text, posix=True, punctuation_chars=";&|()")
    lexer.whitespace_split, lexer.commenters = True, ""
    return lexer


def _split(shell: _Shell, text: str) -> Iterator[list[str]]:
    """Yield the words of each command in a line."""
    text = _REDIRECTION.sub("", _SUBSTITUTION.sub(UNKNOWN, _COMMENT.sub("", text)))
    try:
        tokens = [*(_lexed(text) if QUOTING.search(text) else _TOKEN.findall(text)), ";"]
    except ValueError:  # A quoted word goes on in the next line.
        return
    words: list[str] = []
    for token in tokens:
        if token.strip(";&|()") or not token:
            quoted = f"{token}'" in text or f'{token}"' in text
            is_glob = "*" in token and not quoted and not token.startswith("-")
            word = token if f"{token}'" in text else _expanded(token, shell.values)
            words.append(word.replace("*", UNKNOWN) if is_glob else word)
            continue
        yield words
        words = []
        if "(" in token:
            shell.directories.append(shell.directories[-1])
        if ")" in token and len(shell.directories) > 1:
            shell.directories.pop()


def _expanded(word: str, values: Mapping[str, str]) -> str:
    def value(found: re.Match[str]) -> str:
        known = values.get(found[1] or found[2], UNKNOWN)
        return UNKNOWN if " " in known or len(known) > MAX_VALUE else known

    return _VARIABLE.sub(value, word)


def _run(shell: _Shell, words: list[str]) -> Invocation | None:
    """Apply a command that changes the shell, or else return it with what the shell passes on."""
    while words and words[0] in _KEYWORDS:
        shell.conditions += (words[0] in _OPENS) - (words[0] in _CLOSES)
        words = words[1:]
    command = parse(words)
    if command is None or command.program == "export":
        for assigned in filter(None, map(ASSIGNMENT.fullmatch, words)):
            name = assigned[1]
            shell.values[name] = UNKNOWN if shell.conditions else assigned[2]
            if command or name in shell.exported:
                shell.exported[name] = shell.values[name]
    elif command.program == "case":
        shell.conditions += 1
    elif command.program == "for" and len(words) > 1:
        folder = posixpath.dirname(words[3]) if len(words) == 4 else ""
        shell.values[words[1]] = posixpath.join(folder or UNKNOWN, UNKNOWN)
    elif command.program in ("cd", "pushd", "popd"):
        if command.program == "pushd":
            shell.directories.append(shell.directories[-1])
        if command.program == "popd":
            shell.directories = shell.directories[:-1] or [None]
        else:
            shell.directories[-1] = moved(shell.directories[-1], command.arguments)
    elif command.name not in HOUSEKEEPING:
        environment = worth_keeping(shell.exported) | dict(command.environment)
        return replace(
            command, environment=tuple(environment.items()), directory=shell.directories[-1]
        )
    return None


def moved(directory: str | None, arguments: Sequence[str]) -> str | None:
    """Give the folder after a `cd` with these arguments. None is the folder of the job's start."""
    if len(arguments) != 1 or arguments[0].startswith(("-", "~")):
        return UNKNOWN
    path = posixpath.normpath(posixpath.join(directory or "", arguments[0]))
    return None if path == "." else path
