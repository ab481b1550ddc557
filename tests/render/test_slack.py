"""Untrusted text stays text in Slack, and within its limits."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from bot.models.messages import Bullets, Excerpt, Message, RerunButton
from bot.models.text import Code, Link
from bot.render import markdown, slack

TRICKS = ["<!channel>", "<@U1>", "<https://a.test|b>", "@here", "```", "`", "&amp;", "\n", "|", ">"]
hostile = st.lists(st.sampled_from(TRICKS) | st.text(max_size=5)).map("".join)


def sections(*parts):
    return [block["text"]["text"] for block in slack.render(Message(parts))["blocks"]]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(hostile, st.sampled_from([1, 900]))
def test_nothing_pings_links_or_overflows(text, repeats):
    text *= repeats
    link = Link(text, f"https://ci.test/{text[:20]}")
    shown = sections(("See ", text, Code(text), link), Bullets(((text,),) * 3), Excerpt(text))
    assert all(0 < len(each) <= slack.MAX_IN_A_SECTION for each in shown)
    whole = re.sub(r"<https://ci\.test/[^<>|\s]*\|([^<>]*)>", r"\1", "\n".join(shown))
    assert not re.search(r"[<>]|&(?!amp;|lt;|gt;)|@here", whole)
    assert whole.count("`") == 2 + 6


def test_template_arguments_survive():
    assert sections((Code("sum<int, 4>"), " & fill_kernel")) == [
        "`sum&lt;int, 4&gt;` &amp; fill_kernel"
    ]


def test_a_button_is_read_back():
    button = RerunButton(1, 2, 3)
    actions = slack.render(Message((("Broken.",),), button))["blocks"][-1]
    assert slack.read_button(actions["elements"][0]["value"]) == button
    assert slack.read_button("1:2:x") is None


def test_only_a_plain_name_goes_into_a_command_to_copy():
    assert markdown.argument("a/b.py::test_c[int32-1]", "TEST") == "a/b.py::test_c[int32-1]"
    for name in ("a`b", "a\n/merge", "@bot", "x[/retest]", "retest.this.please"):
        assert markdown.argument(name, "TEST") == "TEST"
