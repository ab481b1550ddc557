"""How the demo's pages show a post. `test_demo.py` follows the links of a whole demo."""

from bot.demo.chapters import Block, Chapter
from bot.demo.pages.html import page
from bot.render.markdown import escape
from tests.support.crawl import Page


def shown(*blocks):
    chapter = Chapter("acme/rowkit", "<script>", list(blocks))
    return page("stories", title="Stories", chapters=[chapter]).text


def test_a_number_is_a_link_wherever_github_would_make_it_one():
    post = f"Fixes #1, as in acme/gpulib#2. Not `#3`, [run #4](/run), {escape('#5')} or a#6."
    links = Page(shown(Block("post", post), Block("narration", "Then #7 opens."))).links
    assert links[links.index("#story-1") + 1 :] == [
        "/demo/acme/rowkit/issues/1",
        "/demo/acme/gpulib/issues/2",
        "/run",
        "/demo/acme/rowkit/issues/7",
    ]


def test_a_post_keeps_its_folds_hides_its_markers_and_runs_no_html():
    fold = "<details><summary>More</summary>\n\n<script> & #1\n\n</details>"
    html = shown(Block("post", f"<!-- warpwatch:report -->\n**Fix it.**\n\n{fold}"))
    assert "<strong>Fix it.</strong>" in html
    assert "<details><summary>More</summary><p>&lt;script&gt; &amp; <a " in html
    assert "<script>" not in html and "warpwatch:report" not in html
