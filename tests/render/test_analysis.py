"""What `analyze` prints for people."""

import re
from dataclasses import replace

from markdown_it import MarkdownIt

from bot.models.findings import FailedTest, Finding, Kind, Reading, Role, TestOutcome
from bot.render.analysis import Entry
from bot.render.analysis_markdown import render_markdown
from bot.render.analysis_text import render_text

CAUSE = Finding(
    role=Role.CAUSE,
    kind=Kind.INVALID_ACCESS,
    fingerprint="v1-3fa9c2d41b7e",
    title="Out-of-bounds write in fill_kernel",
    file="src/copying.cu",
    line=14,
    test="Fill.Partial",
    count=32,
    log_line=8,
    victims=1,
    excerpt="Invalid write\n  at fill_kernel",
    advice="Check the bound on index.",
    reproduce="compute-sanitizer \\\n  ./TEST",
)
NOISE = Finding(role=Role.NOISE, kind=Kind.API_ERROR, fingerprint="v1-0", title="Polling", count=9)
READING = Reading(
    findings=(CAUSE, NOISE),
    tests=(FailedTest("Fill.Partial"), FailedTest("Fill.Next", TestOutcome.CRASHED, victim=True)),
    notes=("It stopped at its print limit.",),
)
ENTRIES = [
    Entry("green.log"),
    Entry("a.log", READING),
    Entry("b.log", Reading(findings=(CAUSE,)), url="https://ci.example/b"),
    Entry("c.log", error="No such file"),
]
EVIL = "\x1b]0;x\x07\x9b2J\u202e\n::error::x ##[error]x\n```\n<!-- x --> @octocat <img src=x>"
HOSTILE = Entry(
    EVIL,
    Reading(
        findings=(
            replace(CAUSE, **dict.fromkeys(["title", "file", "test", "excerpt", "advice"], EVIL)),
            replace(CAUSE, fingerprint="v1-1", reproduce=EVIL),
        ),
        tests=(FailedTest(EVIL),),
        notes=(EVIL,),
    ),
)


def test_text():
    assert render_text(ENTRIES).splitlines() == [
        "green.log: no cause found",
        "",
        "a.log: 1 cause",
        "",
        "1. Out-of-bounds write in fill_kernel",
        "   Where   src/copying.cu:14",
        "   Test    Fill.Partial",
        "   Victims 1 later test failed because of it",
        "   Seen    32 times, first at line 8 of the log",
        "   Id      v1-3fa9c2d41b7e (invalid-access)",
        "",
        "   | Invalid write",
        "   |   at fill_kernel",
        "",
        "   Check the bound on index.",
        "",
        "   To reproduce:",
        "     compute-sanitizer \\",
        "       ./TEST",
        "",
        "Noise",
        " - Polling (9 times)",
        "",
        "Failed tests",
        " - Fill.Partial",
        " - Fill.Next (crashed, victim)",
        "",
        "Note: It stopped at its print limit.",
        "",
        "b.log: 1 cause",
        "",
        "1. Out-of-bounds write in fill_kernel",
        "   The same as in a.log.",
        "",
        "c.log: could not be read: No such file",
        "",
        "1 distinct cause in 2 of 4 logs; 1 could not be read.",
    ]


def test_colour_adds_only_codes():
    painted = render_text(ENTRIES, colour=True)
    assert "\x1b[1;31m1. Out-of-bounds" in painted
    assert re.sub(r"\x1b\[[\d;]+m", "", painted) == render_text(ENTRIES)


def test_text_steers_neither_a_terminal_nor_a_runner():
    text = render_text([HOSTILE])
    assert not re.search(r"[\x1b\x07\x9b\u202e]|^\s*::|##\[", text, re.MULTILINE)
    assert text.count("<!-- x --> @octocat <img src=x>") == 9  # Each hostile value is still shown.


def test_markdown_leads_with_what_failed():
    page = render_markdown(ENTRIES)
    assert page.startswith(
        "**1 distinct cause in 2 of 4 logs; 1 could not be read.**\n\n## `a.log`: 1 cause\n\n"
        "### Out-of-bounds write in fill_kernel\n\n- **Where:** `src/copying.cu:14`\n"
    )
    assert "Check the bound on index.\n\nTo reproduce:\n```sh\ncompute-sanitizer \\\n" in page
    assert "## [b.log](https://ci.example/b): 1 cause" in page
    assert page.endswith("`green.log`: no cause found")


def test_markdown_holds_no_html_but_ours():
    html = MarkdownIt().render(render_markdown([HOSTILE]))
    ours = "h2 h3 p ul li strong code pre details summary blockquote"
    assert set(re.findall(r"</?([^\s>]+)", html)) == set(ours.split())
    assert html.count("&lt;img src=x&gt;") == 9


def test_long_lists_are_cut_and_a_summary_fits_githubs_limit():
    causes = [replace(CAUSE, fingerprint=f"v1-{n}", excerpt="é" * 2000) for n in range(1000)]
    assert " - and 970 more" in render_text([Entry("a", Reading(findings=tuple(causes)))])
    page = render_markdown([Entry("a", Reading(findings=(cause,))) for cause in causes])
    assert len(page.encode()) < 1 << 20
    assert page.endswith("`--format json` has it all.")
