"""Markdown and sentences as HTML."""

from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.models.text import Code, Link
from bot.web.dashboard.html import sentence
from bot.web.dashboard.previews import preview

TAGS = {"p", "strong", "em", "a", "code", "pre", "ul", "ol", "li", "blockquote", "hr", "br"}
TAGS |= {f"h{level}" for level in range(1, 7)}
PIECES = ["<script>", "<img src=x>", "<details>", "<summary>", "</summary>", "<!--", "-->", "<"]
PIECES += ["[a](", "![a](", "javascript:x", "https://a.test", ")", '"', ">", "&lt;", "`", "\n\n"]
PIECES += ["```", "\n", "# ", "- ", " onclick=", "[a]: "]
hostile = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join)


class Inspector(HTMLParser):
    def handle_starttag(self, tag, attributes):
        found = dict(attributes)
        assert tag in TAGS
        assert set(found) <= {"href", "title", "class", "start"}
        assert (found.get("href") or "http").lower().startswith("http")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(hostile)
def test_no_text_brings_its_own_tag_or_scheme(text):
    Inspector().feed(preview(text))
    Inspector().feed(sentence((text, Code(text), Link(text, text))))


@pytest.mark.parametrize(
    ("markdown", "html"),
    [
        ("<!-- warpwatch:report -->", ""),
        ("<details><summary>a &lt;b</summary>\n\n</details>", "<p><strong>a &lt;b</strong></p>"),
        ("`<!-- x -->`", "<p><code>&lt;!-- x --&gt;</code></p>"),
        ("[log](https://a.test/1)", '<p><a href="https://a.test/1">log</a></p>'),
    ],
)
def test_our_own_markup_is_shown_as_meant(markdown, html):
    assert preview(markdown).strip() == html
