"""Renders the demo's pages, and shows posts and logs on them as GitHub would."""

import re
from collections.abc import Iterable, Sequence
from importlib.resources import files
from typing import TypeVar

import jinja2
from aiohttp import web
from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markdown_it.utils import EnvType, OptionsDict
from markupsafe import Markup, escape

from bot.demo.posts import split_post
from bot.logs.lines import pieces

T = TypeVar("T")

PREFIX = "/demo"
"""This path takes the place of `https://github.com` in the stand-in's links."""

_HEADERS = {"Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src data:"}
_REFERENCE = re.compile(r"(?<![\w/])(?:([\w-]+/[\w.-]+))?#(\d+)\b")
# A log viewer hides each line's time, and the runner's marks for groups and commands.
_RUNNER_PREFIX = re.compile(r"^\ufeff?\[?\d{4}-[\d:.T-]+Z\]? (?:##\[group\]|\[command\])?")


def page(template: str, **values: object) -> web.Response:
    html = _TEMPLATES.get_template(f"{template}.html.j2").render(values)
    return web.Response(text=html, content_type="text/html", headers=_HEADERS)


async def style_sheet(_request: web.Request) -> web.Response:
    style = (files("bot.demo.pages") / "templates" / "style.css").read_text("utf-8")
    return web.Response(text=style, content_type="text/css")


def found(thing: T | None) -> T:
    if thing is None:
        raise web.HTTPNotFound
    return thing


def log_lines(chunks: Iterable[bytes]) -> list[str]:
    """Return a log's lines without colour codes, times or the runner's marks."""
    lines = b"".join(pieces(chunks)).decode(errors="replace").replace("\0", "").splitlines()
    shown = (_RUNNER_PREFIX.sub("", line) for line in lines)
    return [line.replace("##[error]", "Error: ") for line in shown if line != "##[endgroup]"]


def _with_references(text: str, repo: str) -> Markup:
    """Escape text, and link each `#N` or `OWNER/REPO#N` in it to that issue or pull request."""
    html, start = Markup(), 0
    for match in _REFERENCE.finditer(text):
        url = f"{PREFIX}/{match[1] or repo}/issues/{match[2]}"
        html += text[start : match.start()] + Markup('<a href="{}">{}</a>').format(url, match[0])
        start = match.end()
    return html + text[start:]


def _render_text(
    _renderer: RendererHTML, tokens: Sequence[Token], index: int, _: OptionsDict, env: EnvType
) -> str:
    text = tokens[index].content
    open_links = sum(token.nesting for token in tokens[:index] if token.tag == "a")
    # The result must be a plain string: Markup would escape the HTML that it is added to.
    return str(escape(text) if open_links else _with_references(text, env["repo"]))


def _markdown(post: str, repo: str) -> Markup:
    return Markup(_MARKDOWN.render(post, {"repo": repo}))


_MARKDOWN = MarkdownIt("js-default")  # This preset escapes raw HTML.
_MARKDOWN.add_render_rule("text", _render_text)

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("bot.demo.pages"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.globals.update(prefix=PREFIX, split_post=split_post)
_TEMPLATES.filters.update(markdown=_markdown, with_references=_with_references)
