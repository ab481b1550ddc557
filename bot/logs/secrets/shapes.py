"""Finds the secrets that need no label: tokens with a known prefix, keys, and parts of a URL."""

import re
from collections.abc import Iterator

from bot.logs.lazy import regex
from bot.logs.secrets.values import Needs, Span, could_be_secret

# The pattern opens with the letters that a match can start with, which makes the search several
# times faster. Extend those when you add a kind of token.
_TOKEN = regex(
    r"""(?=[-ASbdeghnpstxy])(?<![A-Za-z0-9](?<!%[0-9A-F]{2})(?<!\\n))(?:
      gh[pousr]_[A-Za-z0-9_.-]{16,}+ | github_pat_\w{20,}+ | gl(?:pat|rt|dt|cbt|ptt)-[\w.-]{16,}+
    | xox[a-z][-.][\w.-]{10,}+ | xapp-[\w-]{10,}+
    | (?:AKIA|ASIA)[A-Z0-9]{16} | AKCp[A-Za-z0-9]{30,}+
    | bk[a-z]{1,4}_[A-Za-z0-9_.-]{30,}+
    | hf_[A-Za-z0-9]{30,}+ | nvapi-[\w-]{30,}+ | sk-[\w-]{32,}+ | AIza[\w-]{35} | ya29\.[\w.-]{20,}+
    | pypi-Ag[\w-]{30,}+ | npm_[A-Za-z0-9]{36,}+ | dckr_[op]at_[^\s"']++ | tskey-[\w-]{20,}+
    | sk_(?:live|test)_[A-Za-z0-9]{16,}+ | hv[sb]\.[\w-]{24,}+ | sq[apu]_[0-9a-f]{40}
    | SG\.[\w-]{22}\.[\w-]{20,}+
    | (?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+(?:\.[\w-]*+)?
    | hooks\.slack\.com/[\w/-]{20,}+ | discord(?:app)?\.com/api/webhooks/[\w/-]{20,}+
    )""",
    re.VERBOSE,
)
_PRIVATE_KEY = regex(
    r"-----BEGIN[A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?s:.*?)(?:-----END[A-Z ]{0,50}-----|\Z)"
)
_KEY_END = regex(r"-----END[A-Z ]{0,30}PRIVATE KEY")
_KEY_LINES = regex(r"(?:\s++[A-Za-z\d+/=]++(?!\S))++")
"""This matches a key's lines backwards from its end, since an excerpt may lack its start."""
# A password may hold a slash or an at sign of its own. A port is what tells a host from a user.
_USER = regex(
    r"""://(?:
      ((?: [^\s/@:"'\[]{0,200}+:(?!\d{1,5}+[/?\#"',)]|[$\{\\/])(?:(?!://)[^\s@]){1,1000}+
      | [^\s/@]{1,1000}+ | [A-Za-z\d+/]{20,1000}+=*+
      )(?:@(?:[^\s/@"',]*+|[^\s.@"',:]*+)(?=@))*+)@(?!sha256:)
    | (?<!docker://)[\w.-]{1,200}+:(?P<cut>[A-Za-z\d]{8,}+)(?=\.\.\.|…|$)
    )""",
    re.VERBOSE | re.MULTILINE,
)
_DSN_USER = regex(r":([^\s:@]{1,200}+)@(?:tcp|unix)\(")
_ENCODED_USER = regex(r"%3A%2F%2F((?:(?!%2F|%40)[\w.%~-]){1,1000}+)%40")
_CHANNEL = regex(
    r"/t/(/?[^\s/\"']++(?:/++[a-z\d]*+[A-Z+=][A-Za-z\d+=]*+(?=/))*+)(?=(?P<path>/[^\s\d])?)"
)
"""This is where a conda channel's URL has its token. A forum's has a topic and then its number."""
_URL_BEFORE = regex(r"(?:://\S*+|url: )$")
_TOPIC = regex(r"(?:[a-z\d]{1,11}+-)++[a-z\d]{1,11}+\W*+")


def find(text: str) -> Iterator[Span]:
    for pattern in (_TOKEN, _PRIVATE_KEY):
        for found in pattern.finditer(text):
            yield found.span()
    if end := _KEY_END.search(text):
        lines = _KEY_LINES.match(text[: end.start()][::-1])
        yield from [(end.start() - lines.end(), end.start())] if lines else []
    for pattern in (_USER, _DSN_USER, _ENCODED_USER):
        for found in pattern.finditer(text):
            yield found.span(found.lastindex or 0)
    for found in _CHANNEL.finditer(text):
        in_url = _URL_BEFORE.search(text, max(found.start() - 200, 0), found.start())
        if in_url and found["path"]:
            is_token = could_be_secret(found[1], Needs.ANYTHING)
        else:
            needs = Needs.NO_WORD if in_url else Needs.RANDOM
            is_token = could_be_secret(found[1], needs) and not _TOPIC.fullmatch(found[1])
        if is_token:
            yield found.span(1)
