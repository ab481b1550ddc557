"""Finds the secrets after a flag that says nothing by itself, such as `docker login -p`."""

import re
from collections.abc import Iterator

from bot.logs.lazy import regex
from bot.logs.secrets.values import QUOTE, SAMPLE, Needs, Span, could_be_secret, secret_at, value_at

MAX_COMMAND = 500
"""A flag's program is looked for this many characters before it."""

_FLAG = regex(
    rf"""-(?<![^\s"'`]-)(?:(?P<long>-(?:proxy-)?user)\b|[sSfLkv]{{0,5}}(?=u\b)u|[uUptabkPw])
    (?P<gap>=|(?:{QUOTE},?)?\ {{1,8}}+|{QUOTE},)?""",
    re.VERBOSE,
)
_COMMAND_END = regex(r"&&|\|\|?|; |(?<!\\)\n")
_PROGRAMS = {
    "p": r"login|sshpass(?=\W*+$)|twine|mongo(?:sh|dump|restore)?|htpasswd|unlock-keychain",
    "P": r"sqlcmd|bcp|zip|unzip|ipmitool|mosquitto_[ps]ub",
    "t": r"anaconda|binstar|codecov(?:cli)?|coveralls",
    "a": r"redis-cli|http",
    "b": r"curl",
    "k": r"nuget",
    "w": r"ldap[a-z]++",
}
"""Each of these programs takes a secret after the flag of this letter."""
_MYSQL = r"mysql[a-z]*+|mariadb|7za?"
"""These programs take a password only if it is joined to `-p`."""
_ARGUMENT = regex(r" (?:login|auth|config(?:ure)?(?: set)? \S*(?:token|key|pass)\S*+) ++(\S++)")
"""A command such as `wandb login` takes a secret with no flag."""
_USER = regex(r"[^\s:]{0,100}+:")


def find(text: str) -> Iterator[Span]:
    for found in _ARGUMENT.finditer(text):
        if could_be_secret(found[1], Needs.RANDOM):
            yield found.span(1)
    done = 0
    for flag in _FLAG.finditer(text):
        if flag.start() >= done and (span := _after_flag(text, flag)):
            done = span[1]
            yield span


def _after_flag(text: str, flag: re.Match[str]) -> Span | None:
    letter = "u" if flag["long"] else text[flag.end() - len(flag["gap"] or "") - 1]
    at = flag.end()
    if letter in "uU":
        start, end = value_at(text, at, at + SAMPLE)
        user = _USER.match(text, start, end)
        # Other programs take a user and a group in the same form, as `docker run -u` does.
        needs = Needs.ANYTHING if user and _runs("curl", text, flag) else Needs.RANDOM
        if user and could_be_secret(text[user.end() : end], needs):
            return user.end(), value_at(text, at, len(text))[1]
        is_token = user and user.end() == end and could_be_secret(user[0][:-1], Needs.RANDOM)
        return (start, end - 1) if is_token else None
    if letter == "p" and not flag["gap"] and _runs(_MYSQL, text, flag):
        return secret_at(text, at, Needs.ANYTHING)
    if _runs(_PROGRAMS[letter], text, flag):
        return secret_at(text, at, Needs.ANYTHING if flag["gap"] else Needs.NO_WORD)
    return None


def _runs(programs: str, text: str, flag: re.Match[str]) -> bool:
    command = _COMMAND_END.split(text[max(flag.start() - MAX_COMMAND, 0) : flag.start()])[-1]
    return bool(re.search(rf"(?<![\w.-])(?:{programs})(?:\.exe)?(?![^\s\"'\\])", command))
