"""Tells whether a script ran a command again with nothing changed."""

import re
from collections.abc import Iterable, Sequence

from bot.logs.lazy import regex
from bot.logs.shell.words import ASSIGNMENT, parse
from bot.models.invocations import Invocation

_CHANGE_NOTHING = frozenset(
    {
        "echo", "printf", "tee", "cat", "grep", "tail", "date", "sleep", "true", "false", ":", "[",
        "[[", "((", "test", "expr", "let", "seq", "return", "continue", "nvidia-smi",
    }
)  # fmt: skip
_COUNTER = regex(r"[a-z_]\w*+|\w*(?:ATTEMPT|TRY|TRIES|COUNT|STATUS|EXIT|CODE)\w*|[IN]|RC|RET")
"""A variable with such a name belongs to the script, and is no setting of a program's."""
_UNTIL_IT_PASSES = regex(
    r"&& *+(?:break|exit 0)\b|\bthen\s++(?:break|exit 0)\b|(?:^|; ) *+until "
    r"|(?:^|; )(\S[^|;]{0,300}?) \|\| \1(?: \|\||$)"
)


def retrying_lines(script: str) -> tuple[str, ...]:
    """Find the lines that repeat a command until it passes, in a loop or as `test || test`."""
    lines = re.sub(r"\\\n|(?<=then)\n", " ", script).split("\n")
    return tuple(filter(_UNTIL_IT_PASSES.search, lines))


def only_repeats(traced: Iterable[Sequence[str]], command: Invocation) -> bool:
    """Whether these lines of `set -x` run the command once, and otherwise only count and wait."""
    others = [parse(words) for words in traced if not _changes_nothing(words, command)]
    if len(others) != 1 or others[0] is None:
        return False
    return (others[0].program, others[0].arguments) == (command.program, command.arguments)


def _changes_nothing(words: Sequence[str], command: Invocation) -> bool:
    if words[0] == "set":
        return words[1:] in (["+e"], ["-e"])
    if words[0] in ("for", "local"):
        return bool(words[1:] and _COUNTER.fullmatch(words[1].partition("=")[0]))
    if len(words) == 1 and (assigned := ASSIGNMENT.fullmatch(words[0])):
        return bool(_COUNTER.fullmatch(assigned[1])) or assigned.groups() in command.environment
    return words[0] in _CHANGE_NOTHING
