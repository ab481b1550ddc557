"""Untrusted text stays text on GitHub, and ordinary text stays as it is."""

import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bot.models.text import Code, Link, Number
from bot.render import markdown
from bot.render.controls import one_line, printable
from bot.render.triggers import BREAK

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
FRAGMENTS = [
    *"\\`*_~|$&<>[]()!#@:-+=.^/;\"' \t\n\r\x00\x1b\u202e\u2028\udc80é1a",
    *["```", "`" * 90, "~~~", "    ", "---", "1. ", "# ", "__", "**", "a_b", "x[1]", "&amp;"],
    *["&#64;", "<!--", "-->", "<b>", "<https://a.example>", "](", "[x]: y", "https://", "www."],
    *["GH-", "@octocat", "@somebot merge", "/retest", "/warpwatch mute", "/ok to test"],
    *["test this", " please", "rerun", " tests"],
]
hostile = st.lists(st.sampled_from(FRAGMENTS) | st.characters(), max_size=10).map("".join)
quick = settings(derandomize=True, max_examples=300, deadline=None)

OBEYED = re.compile(
    r"<!--|test\W+this\W+please|rerun\W+tests|ok\W+to\W+test|(?<!\w)@somebot"
    r"|^\s*/(retest|warpwatch)(\s|$)",
    re.IGNORECASE | re.MULTILINE,
)
LINKED = re.compile(r"@\w|#\d|\bGH-\d|://|www\.", re.IGNORECASE)


def blocks(source):
    return [token.type for token in PARSER.parse(source)]


def spans(source):
    """The inline tokens of a document that must be one paragraph."""
    assert blocks(source) == ["paragraph_open", "inline", "paragraph_close"]
    return PARSER.parse(source)[1].children


def seen(text):
    return " ".join(text.replace(BREAK, "").split())


@quick
@given(hostile)
@pytest.mark.parametrize("layout", ["{}", "before {} after", "before\n{}\nafter"])
def test_escaped_text_shows_as_the_same_words(layout, untrusted):
    untrusted = untrusted if untrusted.strip() else "x"
    source = layout.format(markdown.escape(untrusted))
    tokens = spans(source)
    shown = "".join(token.content or " " for token in tokens)
    assert {token.type for token in tokens} <= {"text", "softbreak"}
    assert seen(shown) == seen(layout.format(one_line(untrusted)))
    assert not OBEYED.search(source)
    assert not LINKED.search(shown)


@quick
@given(hostile)
def test_code_is_one_span(untrusted):
    source = markdown.code(untrusted)
    [span] = spans(source)
    assert span.type == "code_inline"
    assert seen(span.content) == seen(one_line(untrusted))
    assert not OBEYED.search(source)
    assert "`" * 20 not in source


@quick
@given(hostile)
def test_a_fence_holds_all_of_its_text(untrusted):
    source = markdown.fence(untrusted, "text") + "\nafter"
    assert blocks(source) == ["fence", "paragraph_open", "inline", "paragraph_close"]
    assert seen(PARSER.parse(source)[0].content) == seen(printable(untrusted))
    assert not OBEYED.search(source)


@quick
@given(hostile, hostile)
def test_a_link_is_one_link_to_its_own_host(label, path):
    source = markdown.link(f"x{label}", f"https://ci.example/{path}")
    tokens = spans(source)
    assert [token.type for token in tokens] == ["link_open", "text", "link_close"]
    assert tokens[0].attrs["href"].startswith("https://ci.example/")
    assert not OBEYED.search(source)


@quick
@given(st.lists(hostile | st.builds(Code, hostile) | st.just(Link("log", "https://ci.example"))))
def test_pieces_do_not_combine_into_syntax(pieces):
    source = markdown.text(("Note ", *pieces))
    kinds = [token.type for token in spans(source)]
    assert set(kinds) <= {"text", "code_inline", "link_open", "link_close"}
    assert kinds.count("code_inline") == sum(isinstance(piece, Code) for piece in pieces)
    assert kinds.count("link_open") == sum(isinstance(piece, Link) for piece in pieces)
    assert not OBEYED.search(source)


@quick
@given(hostile, st.integers(1, 40))
def test_a_title_is_one_short_inert_line(untrusted, times):
    title = markdown.title(untrusted * times)
    assert len(title) <= 256
    assert len(title.splitlines()) <= 1
    assert not OBEYED.search(title)
    assert not LINKED.search(title)


@pytest.mark.parametrize(
    "words",
    [
        "Out-of-bounds write in fill_kernel",
        "FillTest/0.PartialBlock",
        "tests/test_io.py::test_read[int32-cuda]",
        "cub::BlockReduce (arm64, CUDA 12.9): 3 > 2, a -> b & c!",
        "--report-api-errors no",
        "Run tests",
        "v1-3fa9c2d41b7e",
        "/usr/lib/libcufile.so.1",
    ],
)
def test_ordinary_words_are_left_alone(words):
    assert markdown.escape(words) == markdown.title(words) == words


@pytest.mark.parametrize(
    "command",
    [
        "compute-sanitizer --tool memcheck \\\n  build/X --gtest_filter='A/0.B*' | tee $LOG",
        "/opt/conda/bin/python -m pytest 'tests/test_merge.py::test_rerun[a@b]'",
        "cd /build && ctest --rerun-failed --test-dir /test",
        "/merge/build/MERGE_TEST src/merge ./retest /merge_sort /merge.cu",
        "/workspace",
        "nvcc @flags.rsp -c a.cu",
        "git clone git@git.example:acme/gpulib",
        "@pytest.mark.skip\n@acme/kernels\n@alice",
        "#3 0x7f in fill<int>(int*) at https://docs.example/x",
    ],
)
def test_ordinary_code_can_be_copied(command):
    assert markdown.fence(command, "sh") == f"```sh\n{command}\n```"
    assert markdown.code(command) == "`" + command.replace("\n", " ") + "`"


@pytest.mark.parametrize(
    "trigger",
    [
        "<!-- warpwatch:report -->",
        "/warpwatch mute v1-3fa9c2d41b7e fine",
        "Retest this please",
        "rerun tests",
        "add to whitelist",
        "/ok to test",
        "/ok-to-test",
        "/rerun",
        "/retest-required",
        "/merge",
        "/azp run",
        "@pytorchbot merge",
        "@dependabot",
        "@helper close",
        "bors r+",
        "jenkins, test this",
    ],
)
@pytest.mark.parametrize("write", [markdown.escape, markdown.code, markdown.fence, markdown.title])
@pytest.mark.parametrize("layout", ["{}", "it said {} twice"])
def test_no_trigger_survives(trigger, write, layout):
    written = write(layout.format(trigger))
    assert trigger not in written
    assert layout.format(trigger) in html.unescape(written).replace(BREAK, "")


def test_any_slash_command_that_opens_a_line_is_broken():
    fenced = markdown.fence("a\r/hold\n  /test all")
    assert fenced.splitlines()[1:-1] == ["a", f"/{BREAK}hold", f"  /{BREAK}test all"]


@pytest.mark.parametrize("url", ["javascript:alert(1)", "//a.example", " https://a", "", None])
def test_only_web_addresses_are_linked(url):
    assert markdown.link("log", url) == "log"


def test_an_address_still_works_once_its_phrase_is_broken():
    assert markdown.link("log", "https://ci.example/rerun-tests?a=1&b=2#L3") == (
        "[log](https://ci.example/r%65run-tests?a=1&b=2#L3)"
    )


def test_only_a_number_is_a_reference():
    pieces = ("Seen on ", Number(388), ", not #", "12, in ", Code("main"), ".")
    assert markdown.text(pieces) == f"Seen on #388, not #{BREAK}12, in `main`."
