"""Decides by its words whether a name such as `dbPassword` or `eos_token` labels a secret."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

from bot.logs.lazy import regex
from bot.logs.secrets.values import Needs

STEMS = "pass|pw|secret|token|key|auth|cred|cookie|sess|sig|jwt|bearer|api|pat(?![a-z])"
"""Every label of a secret holds one of these. Extend them when you add a meaning."""


class Holds(Enum):
    WORD = auto()
    PHRASE = auto()
    """A person chose the value, so it may have spaces."""
    AUTHORIZATION = auto()
    """The value may begin with a scheme, or be a user and a password."""
    COOKIES = auto()


@dataclass(frozen=True)
class Meaning:
    needs: Needs
    holds: Holds = Holds.WORD


def _any(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


_WORD = regex(r"[A-Z]++(?![a-z])|[A-Z]?[a-z]++")
_ENCODING = regex(rf"(?: {_any('value val str string text raw plain b base hex header')})++$")
_ABOUT = regex(
    _any(
        "files? path dir url uri host server endpoint ids? names? user(?:name)? type kind mode"
        " method len(?:gth)? size count num limit index idx ttl timeout expir[a-z]+ policy stdin"
        " env var prefix format helper provider store error exception sock py cpp go java h rs"
    )
    + "$"
)
"""A label that ends in one of these words says something about a secret, and does not hold it."""
_GRANTS = _any(
    "access api app auth oauth bearer refresh session security secret private personal deploy"
    " admin client service account license registry upload bot github gh gitlab hf hub npm pypi"
    " slack vault"
)
_OF_A_MODEL = _any(
    "eos bos eot pad padding unk sep cls mask special stop start end next last first new prev"
    " current cur cached per to num max min image video audio input output prompt draft target"
    " unexpected expected unknown unrecognized illegal invalid bad cancel cancellation page"
)
_OF_A_TABLE = _any(
    "cache sort primary foreign partition public pub host step group dispatch hash dict map lookup"
    " by row index config object restore query missing unexpected unknown duplicate"
)
_LOGS_IN = _any(
    "db database user admin root login smtp mail ftp ssh proxy registry docker redis mysql pg sql"
    " postgres store key auth http"
)

# The first pattern that is found in a label's words gives its meaning. In English the last word
# says what a thing is, so `hf token` is a token and `token ids` is not.
_MEANINGS = tuple(
    (regex(pattern), meaning)
    for pattern, meaning in (
        (r"pass ?(?:word|wd|phrase|code)s?$", Meaning(Needs.ANYTHING, Holds.PHRASE)),
        (rf"\b{_LOGS_IN} ?(?:pass|pwd?)$", Meaning(Needs.ANYTHING, Holds.PHRASE)),
        (r"secret$", Meaning(Needs.ANYTHING)),
        (r"authori[sz]ation$", Meaning(Needs.ANYTHING, Holds.AUTHORIZATION)),
        (r"cookies?$", Meaning(Needs.TEXT, Holds.COOKIES)),
        (rf"(?:\b{_GRANTS}|api|access|secret) ?(?:token|key)$", Meaning(Needs.ANYTHING)),
        (rf"\b(?:{_OF_A_TABLE} key|old ?pwd)$", None),
        (rf"\b{_OF_A_MODEL} token$", Meaning(Needs.RANDOM)),
        (r"\bauth$", Meaning(Needs.TEXT, Holds.AUTHORIZATION)),
        (r"token$|\bpwd$|\bjwt$|\bart api$", Meaning(Needs.TEXT)),
        (r"\b(?:account|signing|encryption|master|subscription|ssh) ?key$", Meaning(Needs.TEXT)),
        (
            r"\b(?:oauth|authentication|cred(?:ential)?s?)$",
            Meaning(Needs.NO_WORD, Holds.AUTHORIZATION),
        ),
        (r"^key$|\b(?:sig|signature|session|tokens|api)$", Meaning(Needs.RANDOM)),
        (r"\b(?:key|pass|pw|pat|bearer|secrets)$|sess(?:ion)? ?id$", Meaning(Needs.NO_WORD)),
    )
)
_WITHIN = regex(rf"password|passwd|secret|credential|\b{_GRANTS} ?(?:token|key)")
_OF_A_VARIABLE = regex(r"[A-Z][A-Z\d_]*_(?:KEY|PASS|PW|PAT|AUTH|CREDS|CREDENTIALS)|PASS")


@lru_cache(maxsize=4096)
def meaning_of(label: str) -> Meaning | None:
    words = _ENCODING.sub("", " ".join(_WORD.findall(label)).lower())
    for pattern, meaning in _MEANINGS:
        if pattern.search(words):
            # What is a key or a pass in code is a credential as a variable of the environment.
            if meaning and _OF_A_VARIABLE.fullmatch(label):
                return Meaning(min(meaning.needs, Needs.TEXT), meaning.holds)
            return meaning
    if _ABOUT.fullmatch(words.rpartition(" ")[2]):
        return None
    if _WITHIN.search(words) or (label.isupper() and "token" in words.split()):
        return Meaning(Needs.NO_WORD)  # A later word only says which one, as in `TOKEN_PROD`.
    return None
