"""Markdown templates that are safe by default: every value is escaped unless it is `Markdown`."""

import re
from collections.abc import Callable

import jinja2

from bot.models.text import Code, Link, Number, commit, counted, times
from bot.render import experiments, markdown, naming

MAX_CHARACTERS = 60_000  # GitHub refuses 65,536, and people add their own words to an issue.

_BLANK_LINES = re.compile(r"\n{3,}")


class Markdown(str):
    """Text that has been escaped, or that we wrote ourselves."""


def render(template: str, **values: object) -> str:
    text = _ENVIRONMENT.get_template(template).render(values)
    return _BLANK_LINES.sub("\n\n", text).strip() + "\n"


def fitted(with_lines: Callable[[int], str], lines: int) -> str:
    """Render a post, and halve the lines of its lists until GitHub would accept it."""
    while len(text := with_lines(lines)) > MAX_CHARACTERS and lines:
        lines //= 2
    return text


def _escaped(value: object) -> str:
    match value:
        case Markdown():
            return value
        case tuple():
            return markdown.text(value)
        case Code() | Link() | Number():
            return markdown.text((value,))
        case _:
            return markdown.escape(str(value))


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("bot.render"),
    finalize=_escaped,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.globals.update(
    experiments=experiments,
    link=Link,
    number=Number,
    commit=commit,
    counted=counted,
    times=times,
    naming=naming,
)
_ENVIRONMENT.filters.update(
    code=Code,
    fence=lambda text, language: Markdown(markdown.fence(text, language)),
    argument=lambda text, stand_in: Markdown(markdown.argument(text, stand_in)),
    ours=Markdown,
)
