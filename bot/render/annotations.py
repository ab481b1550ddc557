"""Words causes as annotations: for a check run, and as commands that an Actions runner obeys."""

from collections.abc import Mapping, Sequence

from bot.models.findings import Finding
from bot.models.text import counted, plain, shortened
from bot.render import analysis, naming
from bot.render.controls import one_line, printable

MAX_ANNOTATIONS = 10  # GitHub shows no more errors than this for one step.
MAX_TITLE = 255  # This is the limit of a check run's annotation.
MAX_MESSAGE = 4000  # The runner cuts a message at 4,096 characters.

_IN_A_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_IN_A_PROPERTY = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def workflow_command(name: str, message: str, **properties: str | int | None) -> str:
    """Return one line, whatever the message and the properties hold."""
    listed = ",".join(
        f"{key}={one_line(str(value)).translate(_IN_A_PROPERTY)}"
        for key, value in properties.items()
        if value
    )
    text = shortened(printable(message), MAX_MESSAGE).translate(_IN_A_MESSAGE)
    # The runner finds a command in its older form anywhere in a line.
    return f"::{name} {listed}::{text}".replace("##[", "## [")


def annotations(causes: Sequence[Finding], paths: Mapping[str, str]) -> list[str]:
    """Annotate the leading causes. `paths` gives the repository's path for a logged file."""
    lines = [_annotation(each, paths.get(each.file or "")) for each in causes[:MAX_ANNOTATIONS]]
    if rest := len(causes) - len(lines):
        more = f"The step's summary has {counted(rest, 'more cause')}."
        lines.append(workflow_command("notice", more, title="Warpwatch"))
    return lines


def title(cause: Finding) -> str:
    return shortened(one_line(plain(naming.name(cause))), MAX_TITLE)


def message(cause: Finding, *, opening: str | None = None) -> str:
    facts = "\n".join(f"{label}: {plain(fact)}" for label, fact in analysis.facts(cause))
    command = cause.reproduce and " ".join(filter(None, ("To reproduce:", cause.reproduce_note)))
    how = command and f"{command}\n{cause.reproduce}"
    parts = (opening, facts, cause.advice, how, cause.excerpt)
    return shortened(printable("\n\n".join(filter(None, parts))), MAX_MESSAGE)


def _annotation(cause: Finding, path: str | None) -> str:
    line = cause.line if path else None
    return workflow_command("error", message(cause), file=path, line=line, title=title(cause))
