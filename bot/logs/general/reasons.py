"""Gives a failure that no parser explains a title, an excerpt and an identity of its own."""

from dataclasses import replace

from bot.logs.fingerprints import masked, message_parts, with_sets_in_order
from bot.logs.general.forms import Form, form_of
from bot.logs.general.telling import TellingLines
from bot.logs.lazy import regex
from bot.logs.matches import UNKNOWN, ErrorMatch, Strength
from bot.logs.secrets import redact
from bot.models.findings import Kind, Parts
from bot.models.paths import base_name

MAX_TITLE = 110
MAX_BESIDE = 12
"""This many lines of output are shown beside an error that a parser has found."""
MIN_SPECIFIC = 20
"""A shorter reason, such as `Not found`, can come from any step, so the step joins its identity."""

_LEAD = regex(
    r"(?:[^\w\s]++(?=\s)|\s|::error[^:]*+::|#\d++ |npm (?:error|ERR!) |Caused by: "
    r"|[EF]\d{4} [^]]*+\]|\[[^]]*\d\d:\d\d[^]]*+\]|\d[\d/:.,T-]{7,}+Z?"
    r"|[\[(]?(?i:error|fatal|critical)[\]):]++"
    r"|(?:ERROR|FATAL|CRITICAL|[Ee]:|error|critical)(?=\s))*+"
)
_PLACE = regex(
    r"(?<![\w./\\:-])((?:[A-Z]:)?[\w./\\+@-]*\.[A-Za-z]\w{0,5})(?::|\(|, line )(\d{1,7})\b"
    r"(?:[:,]\d++)?\)?(?!\.\d|/)"
)
_HOST = regex(r"^//|\.(?:com|org|net|io|local|dev|cloud)$")
_RULE_CODE = regex(r"[: ]++\[?[A-Z]{1,4}\d{2,4}[\]: ]")
_FAILED_TEST = regex(
    r"\W{0,4}(?i:test(?: ?case)?|case|trial|scenario)\b[\w #./-]{0,60}+: FAIL(?:ED)?\b"
)
"""A project's own harness reports a test this way. `Upload: FAILED` is no test's result."""
_FOLDERS = regex(r"(?<![\w:/.-])(?:[A-Z]:)?[/\\](?:[\w.+@-]++[/\\]){2,}+")
_COMMAND = regex(r"""^.*?\b[Cc]ommand ['"`](.+)['"`] (?:returned|failed|exited).*""")
_URL_QUERY = regex(r"(?<=\w)\?\w++=\S++")


def unknown(telling: TellingLines, step: str | None) -> ErrorMatch:
    """Describe a failed step by its telling lines alone."""
    where = (("step", masked(step)),) if step else ()
    excerpt = telling.excerpt() or None
    if telling.reason:
        match = with_reason(replace(UNKNOWN, title=""), telling)
        is_specific = len(dict(match.identity)["reason"]) >= MIN_SPECIFIC
        match = match if is_specific else replace(match, identity=(*match.identity, *where))
        if match.kind is Kind.UNKNOWN and _FAILED_TEST.match(telling.reason.text):
            title = f"Test failure: {match.title}"
            return replace(match, kind=Kind.TEST_FAILURE, title=title, outer=match)
        return match
    verdicts = [each for each in telling.lines if each.form is Form.VERDICT]
    if named := next((each for each in verdicts if _COMMAND.search(each.text)), None):
        command = _COMMAND.sub(r"\1", named.text)
        title = f"Failed command: {_title(command)}"
        return replace(UNKNOWN, title=title, identity=(*_parts(command), *where), excerpt=excerpt)
    last = telling.last_output
    if last and (not telling.command or telling.command.number < last.number):
        title = f"Failure after: {_title(last.text)}"
        return replace(UNKNOWN, title=title, identity=(*_parts(last.text), *where), excerpt=excerpt)
    if said := next(iter(verdicts), telling.command):
        title = _title(said.text) if verdicts else f"Failed command: {said.text.lstrip('+$ ')}"
        return replace(UNKNOWN, title=title, identity=(*_parts(said.text), *where), excerpt=excerpt)
    if step:
        return replace(UNKNOWN, title=f"Failure with no output: {step}", identity=where)
    return UNKNOWN


def with_reason(match: ErrorMatch, telling: TellingLines) -> ErrorMatch:
    """Add the telling lines' reason to a match that says only that something failed."""
    reason = telling.reason
    if reason is None:
        return with_last_lines(match, telling)
    place = _PLACE.search(reason.text[:400])
    if place and not match.file and not _HOST.search(place[1]):
        match = replace(match, file=place[1], line=int(place[2]))
        if match.kind is Kind.UNKNOWN and _RULE_CODE.match(reason.text, place.end()):
            match = replace(match, kind=Kind.CHECK, title="Failed check", outer=UNKNOWN)
    title = _title(reason.text)
    if match.title and not title.lower().startswith(f"{match.title.lower()}: "):
        title = f"{match.title}: {title}"
    return replace(
        match,
        title=title[:1].upper() + title[1:] if match.title else title,
        identity=(*match.identity, *_parts(reason.text)),
        excerpt=telling.excerpt(),
        advice=None if match.strength is Strength.SECONDARY else match.advice,
    )


def with_own_line(match: ErrorMatch, line: str) -> ErrorMatch:
    """Let the line that a signature matched tell this failure from others of its kind."""
    title = match.title if ": " in match.title else f"{match.title}: {_title(line)}"
    return replace(match, title=title, identity=(*match.identity, *_parts(line)))


def with_last_lines(
    match: ErrorMatch, telling: TellingLines, *, own_first: bool = False
) -> ErrorMatch:
    """Show how the output ends, and leave the failure's identity as it is."""
    own = match.excerpt or ""
    if own.count("\n") > 2:
        return match
    shown = telling.excerpt(size=MAX_BESIDE if telling.reason else MAX_BESIDE * 2 // 3)
    if own[:100] not in shown:
        shown = f"{own}\n…\n{shown}" if own_first else f"{shown}\n{own}"
    return replace(match, excerpt=shown.strip("\n") or None)


def _parts(text: str) -> Parts:
    return message_parts(_URL_QUERY.sub("", _message(text)), "reason")


def _message(text: str) -> str:
    """Take the time, the level and other decoration off the start of a line."""
    lead = _LEAD.match(text)
    return text[lead.end() if lead else 0 :] or text


def _title(text: str) -> str:
    """Shorten a line. Tools put the outer errors first, so a long one loses its first clauses."""
    text = _message(redact(text))
    if (place := _PLACE.match(text)) and (rest := _message(text[place.end() :].lstrip(":- "))):
        text = rest if len(rest) >= MIN_SPECIFIC else f"{rest} in {base_name(place[1])}"
    text = with_sets_in_order(_FOLDERS.sub("", text)).rstrip(" .:")
    while len(text) > MAX_TITLE and len(rest := text.partition(": ")[2]) >= 2 * MIN_SPECIFIC:
        if form_of(rest) > Form.COMPLAINT:
            break
        text = rest
    return text
