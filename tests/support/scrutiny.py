"""Reads what we posted as GitHub and other bots would, and finds what we did not mean."""

import re

from markdown_it import MarkdownIt

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
GITHUB_LIMIT = 65_536

_OUR_HTML = re.compile(
    r"<!-- warpwatch:(report|begin|end|sick \w+|(finding|issue) (?P<bug>\S+)( [a-z-]+)?) -->"
    r"|<details><summary>[\w ?]+</summary>|</details>"
)
_OUR_COMMAND = re.compile(
    r"`/warpwatch (rerun|explain|(un)?mute v\S+( REASON)?|mark v\S+ \w+ REASON|link v\S+ #N)`"
)
_OBEYED = re.compile(
    r"test\W+this\W+please|rerun\W+tests|ok\W+to\W+test|(?<!\w)@somebot"
    r"|(?<![\w.~/])/(retest|rerun|warpwatch)(?![\w/.])",
    re.IGNORECASE,
)
_AUTOLINKED = re.compile(r"(?<!\w)@\w|://|www\.", re.IGNORECASE)
_REFERENCE = re.compile(r"(?:#|\bGH-)(\d+)", re.IGNORECASE)


def smuggled(body, *, links, numbers, bugs):
    """Everything live in a body, less links under `links` and our own `numbers` and `bugs`."""
    found = [match[0] for match in _OBEYED.finditer(_OUR_COMMAND.sub("", body))]
    markers = 0
    for block in PARSER.parse(body):
        if block.type == "html_block":
            for line in block.content.splitlines():
                ours = _OUR_HTML.fullmatch(line)
                markers += line.startswith("<!--")
                found += [] if ours and ours["bug"] in (None, *bugs) else [line]
        elif block.type == "inline":
            found += _smuggled_inline(block.children, links, numbers)
    if markers == 0 or markers != body.count("<!--"):
        found.append("a marker that is inside other text")
    return found


def smuggled_in_title(title):
    return [m[0] for pattern in (_OBEYED, _AUTOLINKED, _REFERENCE) for m in pattern.finditer(title)]


def _smuggled_inline(tokens, links, numbers):
    found = [token.content for token in tokens if token.type in ("html_inline", "image")]
    targets = [token.attrs["href"] for token in tokens if token.type == "link_open"]
    found += [target for target in targets if not target.startswith(links)]
    words = "".join(token.content if token.type == "text" else " " for token in tokens)
    found += _AUTOLINKED.findall(words)
    return found + [m[0] for m in _REFERENCE.finditer(words) if int(m[1]) not in numbers]
