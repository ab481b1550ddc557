"""HTML templates that are safe by default: every value is escaped, and only web URLs are linked."""

import zlib
from datetime import date, datetime
from pathlib import Path
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from bot.history.readings import MAX_TEST_NAME_LENGTH
from bot.models.text import Code, Link, Number, Piece, Text, counted, plain, times
from bot.render import experiments, naming
from bot.render.comment import verdict_label
from bot.render.controls import is_on_the_web, printable
from bot.web.dashboard.previews import preview


def render(template: str, values: dict[str, object]) -> str:
    return _ENVIRONMENT.get_template(f"{template}.html.j2").render(values)


def link(label: object, url: str | None) -> Markup:
    """Make a link, or only its label if the URL, which a CI system gave us, is not a web URL."""
    label = _shown(label)
    if url and is_on_the_web(url):
        return Markup('<a href="{}">{}</a>').format(printable(url), label)
    return Markup.escape(label)


def sentence(text: Text, repo_url: str = "") -> Markup:
    return Markup().join(_piece(piece, repo_url) for piece in text)


def _piece(piece: Piece, repo_url: str) -> Markup:
    match piece:
        case Code(code):
            return Markup("<code>{}</code>").format(printable(code))
        case Link(label, url):
            return link(label, url)
        case Number(number):
            return link(f"#{number}", f"{repo_url}/issues/{number}")
        case _:
            return Markup.escape(printable(piece))


def _shown(value: object) -> object:
    is_plain = isinstance(value, str) and not isinstance(value, Markup)
    return printable(str(value)) if is_plain else value


def _address(path: str, *kept: dict[str, object], **changes: object) -> str:
    """Build a URL with a query string. A change to None removes that parameter."""
    merged = {name: value for each in (*kept, changes) for name, value in each.items()}
    query = urlencode({name: value for name, value in merged.items() if value is not None})
    return f"{path}?{query}" if query else path


def _day(day: date) -> str:
    return f"{day.day} {day:%b}"


def _moment(at: datetime) -> Markup:
    return Markup('<time datetime="{0:%Y-%m-%dT%H:%MZ}">{1}, {0:%H:%M}</time>').format(at, _day(at))


def _duration(hours: float) -> str:
    if hours >= 1:
        return f"{hours:,.{0 if hours >= 100 else 1}f}\N{NO-BREAK SPACE}h"
    return f"{hours * 60:.0f}\N{NO-BREAK SPACE}min"


def _percent(part: int, whole: int, digits: int = 0) -> str:
    """Format a percentage, without ever rounding it to 0% or to 100%."""
    step = 10**-digits
    share = min(max(100 * part / whole, step if part else 0), 100 - step if part < whole else 100)
    return f"{share:.{digits}f}%"


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("bot.web.dashboard"),
    autoescape=True,
    finalize=_shown,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_ENVIRONMENT.globals.update(
    address=_address,
    counted=counted,
    experiment_summary=experiments.summary,
    link=link,
    naming=naming,
    percent=_percent,
    times=times,
    verdict_label=verdict_label,
    # This goes in the style sheet's URL, so that no browser keeps an earlier release's copy.
    style_version=zlib.crc32((Path(__file__).parent / "static" / "style.css").read_bytes()),
)
_ENVIRONMENT.filters.update(
    day=_day,
    duration=_duration,
    moment=_moment,
    number="{:,}".format,
    plain=plain,
    preview=preview,
    sentence=sentence,
    stored_name=lambda test: test[:MAX_TEST_NAME_LENGTH],
)
