"""Finds the values that follow the label of a secret, in any syntax that joins the two."""

import re
from collections.abc import Iterator

from bot.logs.lazy import regex
from bot.logs.secrets.labels import STEMS, Holds, Meaning, meaning_of
from bot.logs.secrets.values import (
    PROSE,
    QUOTE,
    SAMPLE,
    Needs,
    Span,
    could_be_secret,
    quoted,
    secret_at,
)

MAX_LABEL = 64
MAX_GROUP = 2000
"""Strings are looked for this far into a list, a mapping or a call."""
MAX_NESTING = 3
"""Groups that overlap are read this many times at most, which keeps the search quick."""

_LABELLED = regex(
    rf"""(?:{STEMS})[a-z\d_.-]{{0,40}}+(?=(?P<joint>
      (?P<entry>{QUOTE}?,?\s{{1,40}}+{QUOTE}?value{QUOTE}?\ ?[:=]\ ?)   # name: LABEL, value: X
    | (?P<equals>(?:{QUOTE}\]?|:\ ?str(?:ing)?)?[\ \t]{{0,40}}+
        (?:=>|:=|=(?!=)|%(?:25)?3d)[\ \t]{{0,3}}+)
    | (?P<colon>(?:{QUOTE}|\ provided)?[\ \t]{{0,40}}+
        (?::(?!:)|(?<=%22)%3a)[\ \t]{{0,40}}+(?:[|>][+-]?\n\ *+)?)
    | (?P<item>{QUOTE}(?:,\s{{0,40}}+|\ )(?=[bu]?{QUOTE}))
    | (?P<element>>(?:<!\[cdata\[)?|(?:\ [\w:]{{1,40}}+="[^"]{{0,80}}+"){{1,3}}+>)
    | (?P<call>(?=\([bu]?{QUOTE}))
    | (?P<space>[\ \t]{{1,8}}+(?!\()(?:is:?\ |\\\n\ *+)?)
    ))""",
    re.VERBOSE,
)
_NAME = regex(r"[A-Za-z\d_.-]*+")
_WORD_BEFORE = regex(r" [A-Za-z]++")
_QUERY = regex(r"(?:x-(?:amz|goog)-)?(?:sig|signature|credential|key|auth|pass)", re.I)
_SETS = regex(
    r"(?:\blogin \S++|\bconfig(?:ure)?\W{1,4}set|\bsetx|\bsetenv|\bENV)['\",]*+\s++['\"]?(?:\S*:)?$"
)
_PROSE = regex(PROSE, re.IGNORECASE)
_CODE = regex(
    r"(?:self|cls|args|os|config|settings)\.[a-z_]|await |[a-z_.]++[(\[](?:[a-z_'\")]|-?\d\])"
)
_GROUP = regex(r"(?:[A-Z][A-Za-z]{2,30}+)?[(\[{](?=\s*+(?:[\w-]++=)?[(\[{]?[bu]?\\*+['\"])")
_IN_GROUP = regex(rf"{QUOTE}|[(\[{{]|(?P<closing>[)\]}}])")
_AFTER_STRING = regex(rf"{QUOTE}?(?P<key>\s?:)?")
_SCHEME = regex(
    rf"(?:[bu]?{QUOTE}|\[)?(?:(?P<known>(?i:bearer|basic|token|negotiate|ntlm))|[A-Za-z][\w-]{{1,19}}+)"
    rf"(?: {{1,3}}+|%20)(?!{PROSE})(?=\S)"
)
_PARAMETERS = regex(r"""(?:,? ?[\w-]++=(?:\\*+"[^"\n]*+"|[^\s,"']++))++""")
_COOKIES = regex(r"""(?:(?<=;) [^\s"']++|(?<==)"[^"\n]*+";?)*+""")
_MORE_WORDS = regex(
    rf"(?:(?<![,;)\]}}]) (?!{PROSE}|[\w.-]++=[^\s=]|[A-Za-z_-]++:)[\w+][^\s:'\"]*+)*+"
)
_ELEMENT = regex(r"\s{0,40}+([^<\n]*+)")


def find(text: str) -> Iterator[Span]:
    done = 0
    groups: list[int] = []  # This holds where each group that was read ends.
    # Going through ASCII keeps every character in its place, which `str.lower` does not.
    for found in _LABELLED.finditer(text.encode("ascii", "replace").lower().decode()):
        if found.start() >= done:
            for span in _after_label(text, found, groups):
                done = span[1]
                yield span


def _after_label(text: str, found: re.Match[str], groups: list[int]) -> list[Span]:
    behind = text[max(found.start() - MAX_LABEL, 0) : found.start()][::-1]
    start = found.start() - _end(_NAME, behind, 0)
    label, before = text[start : found.end()], text[max(start - MAX_LABEL, 0) : start]
    if before.endswith("%"):  # The label follows an escape, such as `%3F` for `?`.
        label, before = label[2:], "?"
    meaning = _meaning(label, before)
    if meaning is None:
        return []
    at = found.end("joint")
    if found["element"]:
        return _element(text, at, meaning) if before.endswith(("<", ":")) else []
    needs = _needs(found, label, before, meaning)
    if needs is None:
        return []
    meaning = Meaning(max(meaning.needs, needs), meaning.holds)
    if found["call"] is not None or _GROUP.match(text, at):
        if found["space"] or sum(end > at for end in groups[-MAX_NESTING:]) == MAX_NESTING:
            return []
        spans, end = _strings(text, at, meaning)
        groups.append(end)
        return spans
    if _is_no_value(text, at, label):
        return []
    whole = bool(found["colon"] or (found["equals"] and not label.startswith("-")))
    span = _value(text, at, meaning, spaces=whole and not before.endswith(("?", "&")))
    return [span] if span else []


def _meaning(label: str, before: str) -> Meaning | None:
    if before.endswith(("?", "&", "&amp;")) and _QUERY.fullmatch(label):
        return Meaning(Needs.ANYTHING)
    if label.lower() in ("key", "token") and (word := _WORD_BEFORE.match(before[::-1])):
        # The word before may be part of the label, as in `API key` and `unexpected token`.
        alone, joined = meaning_of(label), meaning_of(word[0][::-1] + label)
        return alone if joined and joined.needs is Needs.NO_WORD else joined
    return meaning_of(label)


def _needs(found: re.Match[str], label: str, before: str, meaning: Meaning) -> Needs | None:
    """Return what a value needs after this joint. A space or a colon also occurs in sentences."""
    is_string = found.string.startswith(("'", '"'), found.end("joint"))
    if found["equals"] == " = " and label.lower() == "token" and not is_string:
        return Needs.NO_WORD  # A lexer's or a model's source code assigns to this name.
    if found["equals"] or found["entry"] or label.startswith("-"):
        return Needs.ANYTHING
    if label.lower() == "pass" and (label != "pass" or not found["colon"]):
        return None  # This is a test's result, or a compiler's pass.
    if label.rpartition(".")[2].lower().startswith("test") and not label.isupper():
        return Needs.RANDOM
    if colon := found["colon"]:
        is_key = colon[0] not in ": " or (colon != ":" and label.lower() != "token")
        return Needs.ANYTHING if is_key or is_string else Needs.NO_WORD
    if found["call"] is not None:
        return Needs.ANYTHING if label.endswith(("Auth", "Password")) else Needs.NO_WORD
    if _SETS.search(before) or (found["item"] and "(" in before[-4:]):
        return Needs.ANYTHING
    is_sure = meaning.needs <= Needs.TEXT
    return Needs.NO_WORD if is_sure or label.lower() in ("bearer", "token") else None


def _is_no_value(text: str, at: int, label: str) -> bool:
    """Whether a sentence, source code, another flag or a usage message's own word follows."""
    word = text[at : _end(_NAME, text, at, at + SAMPLE)]
    if label.startswith("-") and text[at - 1] == " " and re.fullmatch(r"--[a-z-]++|-\w", word):
        return True
    if word.lower() == label.lstrip("-").replace("-", "_").lower():
        return True
    return bool(_PROSE.match(text, at) or _CODE.match(text, at, at + SAMPLE))


def _value(text: str, at: int, meaning: Meaning, *, spaces: bool) -> Span | None:
    if meaning.holds is Holds.AUTHORIZATION and (scheme := _SCHEME.match(text, at)):
        if scheme["known"]:
            return secret_at(text, scheme.end(), Needs.ANYTHING)
        if meaning.needs is Needs.ANYTHING and not quoted(text, at, at + SAMPLE):
            span = secret_at(text, scheme.end(), Needs.ANYTHING)
            return span and (at, max(span[1], _end(_PARAMETERS, text, scheme.end())))
    span = secret_at(text, at, meaning.needs)
    if span and span[0] == at and spaces:
        if meaning.holds is Holds.COOKIES:
            return at, _end(_COOKIES, text, span[1])
        if meaning.holds is Holds.PHRASE:
            return at, _end(_MORE_WORDS, text, span[1])
    return span


def _element(text: str, at: int, meaning: Meaning) -> list[Span]:
    found = _ELEMENT.match(text, at)
    assert found is not None  # The pattern matches the empty string.
    # With no closing tag, `<token>` is more likely a usage message's word than an element.
    closed = text.startswith(("</", "\n"), found.end()) and found.start(1) == at
    needs = meaning.needs if closed else max(meaning.needs, Needs.NO_WORD)
    return [found.span(1)] if could_be_secret(found[1][:SAMPLE], needs) else []


def _strings(text: str, at: int, meaning: Meaning) -> tuple[list[Span], int]:
    """Return the secrets among the strings of a list, a mapping or a call, and where it ends."""
    spans: list[Span] = []
    depth, stop = 0, at + MAX_GROUP
    is_login = meaning.holds is Holds.AUTHORIZATION and text[at] not in "[{"
    while found := _IN_GROUP.search(text, at, stop):
        at = found.end()
        if inside := quoted(text, found.start(), stop):
            after = _AFTER_STRING.match(text, inside[1])
            assert after is not None  # The pattern matches the empty string.
            at = after.end()
            needs = Needs.ANYTHING if is_login and text.startswith(")", at) else meaning.needs
            if not after["key"] and (span := secret_at(text, found.start(), needs)):
                spans.append(span)
        elif not (depth := depth + (-1 if found["closing"] else 1)):
            return spans, at
    return spans, stop


def _end(pattern: re.Pattern[str], text: str, at: int, stop: int | None = None) -> int:
    found = pattern.match(text, at, stop or len(text))
    return found.end() if found else at
