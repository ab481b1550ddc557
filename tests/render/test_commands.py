"""Wherever a finding is shown, its programs and the note on its command are shown too."""

from dataclasses import replace

import pytest

from bot.models.comment import Source
from bot.render.analysis import Entry
from bot.render.analysis_markdown import render_markdown
from bot.render.analysis_text import render_text
from bot.render.templating import render
from tests.logs.reading import FIXTURES, read

READING = read((FIXTURES / "commands" / "loop_quiet.log").read_text())
CAUSE = READING.causes[0]


@pytest.mark.parametrize(
    "page",
    [
        lambda: render_text([Entry("job.log", READING)]),
        lambda: render_markdown([Entry("job.log", READING)]),
        lambda: (
            render("facts.md.j2", finding=CAUSE, source=Source())
            + render("evidence.md.j2", finding=CAUSE)
        ),
    ],
    ids=["text", "Markdown", "comment and issue"],
)
def test_shows_the_programs_and_the_note(page):
    text = page().replace("`", "").replace(":**", "")
    assert "Programs AVRO_TEST and ORC_TEST" in text
    assert text.index("./AVRO_TEST") < text.index("The log names the program, but not its folder")


def test_a_long_list_of_programs_is_cut():
    many = replace(CAUSE, programs=tuple(f"T{n}" for n in range(40)))
    assert "`T29` and 10 others" in render("facts.md.j2", finding=many, source=Source())
