import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from bot.models.commands import (
    HELP,
    Bisect,
    Command,
    EndQuarantine,
    Explain,
    Flaky,
    Help,
    LinkIssue,
    Mark,
    MarkAs,
    Medium,
    Misuse,
    Mute,
    Reproduce,
    Rerun,
    RerunScope,
    Sanitize,
    SlackCommand,
    StartQuarantine,
    Target,
    TooMany,
    Typo,
    Unmute,
    Verify,
)
from bot.models.text import plain
from bot.triage.commands.from_comments import MAX_COMMANDS, parse_comment
from bot.triage.commands.from_slack import parse_slack
from bot.triage.commands.permissions import refusal

FP = "v1-3fa9c2d41b7e"
PULL = "https://github.com/acme/gpulib/pull/7"
RUN = "https://github.com/acme/gpulib/actions/runs/21000000001"
COMMAND = TypeAdapter(Command)
SLACK_COMMAND = TypeAdapter(SlackCommand)
quick = settings(derandomize=True, max_examples=150, deadline=None)


def glob(pattern):
    return Rerun(scope=RerunScope.GLOB, glob=pattern)


GRAMMAR = {
    "reproduce": Reproduce(),
    f"reproduce `{FP}`.": Reproduce(fingerprint=FP),
    f"bisect {FP}": Bisect(fingerprint=FP),
    "verify #12": Verify(issue=12),
    f"verify {FP}": Verify(fingerprint=FP),
    f"quarantine `{FP}` a driver bug": StartQuarantine(fingerprint=FP, reason="a driver bug"),
    "quarantine v2 is flaky": StartQuarantine(reason="v2 is flaky"),
    "unquarantine": EndQuarantine(),
    f"unquarantine {FP}": EndQuarantine(fingerprint=FP),
    "rerun": Rerun(),
    "RERUN Failed": Rerun(),
    "rerun.": Rerun(),
    "rerun all": Rerun(scope=RerunScope.ALL),
    "rerun *CUDA*_12_*": glob("*CUDA*_12_*"),
    "rerun tests / cpp (12.2, arm64)": glob("tests / cpp (12.2, arm64)"),
    "rerun `*arm64*`": glob("*arm64*"),
    "rerun \u201cgpu tests\u201d": glob("gpu tests"),
    "explain": Explain(),
    "flaky": Flaky(),
    "flaky\u00a0 Sizes/Sum.Works/0": Flaky(test="Sizes/Sum.Works/0"),
    f"mute {FP} Benign:  see #4": Mute(fingerprint=FP, reason="Benign:  see #4"),
    f"unmute `{FP.upper()}`": Unmute(fingerprint=FP),
    f"mark {FP} Real It is": Mark(fingerprint=FP, verdict=MarkAs.REAL, reason="It is"),
    f"mark {FP} flaky x": Mark(fingerprint=FP, verdict=MarkAs.FLAKY, reason="x"),
    f"mark {FP} infrastructure x": Mark(fingerprint=FP, verdict=MarkAs.INFRASTRUCTURE, reason="x"),
    f"mark {FP} auto": Mark(fingerprint=FP, verdict=MarkAs.AUTO, reason=""),
    f"link {FP} #412": LinkIssue(fingerprint=FP, number=412),
    "sanitize t/test_a.py::test_b[x y-__z__]": Sanitize(test="t/test_a.py::test_b[x y-__z__]"),
    "sanitize Sum<int>.Works": Sanitize(test="Sum<int>.Works"),
    "help": Help(),
    "": Help(),
    "rerunn all": Typo(nearest="rerun"),
    "retry": Typo(nearest="rerun"),
    "Sanitise A.B": Typo(nearest="sanitize"),
    "unmuet": Typo(nearest="unmute"),
    "xyzzy": Typo(nearest="help"),
}


@pytest.mark.parametrize(("text", "command"), GRAMMAR.items())
def test_comments_and_slack_share_one_grammar(text, command):
    assert parse_comment(f"/WarpWatch {text}") == (command,)
    assert parse_slack(f"{text} acme/gpulib#7") == SlackCommand(
        command=command, target=Target(repo="acme/gpulib", number=7)
    )


@pytest.mark.parametrize("command", [*GRAMMAR.values(), Rerun(alias=True), TooMany(limit=1)])
def test_a_command_survives_the_queue(command):
    assert COMMAND.validate_json(COMMAND.dump_json(command)) == command


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("explain why", "no arguments"),
        ("mute", "fingerprint"),
        (f"quarantine {FP}", "reason"),
        (f"quarantine {FP}: flaky", "fingerprint"),
        ("mute this race", "fingerprint"),
        (f"mute {FP}", "reason"),
        (f"unmute {FP} {FP}", "one fingerprint"),
        (f"mark {FP} harmless x", "real, flaky"),
        (f"mark {FP} flaky", "reason"),
        (f"link {FP}", "number"),
        (f"link {FP} #0", "number"),
        (f"link {FP} #{'9' * 30}", "number"),
        (f"link {FP} other/repo#3", "same repository"),
        ("sanitize", "Name the test"),
        ("sanitize ``", "Name the test"),
        ("sanitize a\x00b", "control character"),
        pytest.param("sanitize " + "a" * 1001, "1,000 characters", id="too long"),
    ],
)
def test_bad_arguments_give_the_usage(text, problem):
    [misuse] = parse_comment(f"/warpwatch {text}")
    assert problem in misuse.problem
    assert misuse.usage == HELP[text.split()[0]].usage
    assert parse_slack(f"{text} {PULL}").command == Misuse(
        problem=misuse.problem, usage=f"{misuse.usage} TARGET"
    )


SPOKEN = {
    "among prose": "Looks unrelated.\n{}\nThanks!",
    "with CRLF": "Hm.\r\n\r\n{}\r\n",
    "with a BOM and spaces": "\ufeff  {}  \t",
    "twice": "{0}\n{0}",
    "after a quote": "> It failed\n\n{}",
    "after a fence": "```\nlog\n```\n{}",
    "after an HTML comment": "<!-- note -->\n{}",
    "after inline code": "See `<pre>` and `<!--`\n{}",
    "after a lone backtick": "it`s odd\n{}",
    "under a list": "- one\n- two\n{}",
    "after details": "<details>\n\n```\nlog\n```\n\n</details>\n\n{}",
    "above a mail signature": "{}\n-- \nSent from a phone",
    "above a quoted mail": "{}\r\n\r\nOn Fri, 25 Dec, A wrote:\r\n\r\n> /warpwatch help",
    "below a quoted mail": "On Fri, 25 Dec, A wrote:\n\n> /warpwatch help\n\n{}",
    "above Outlook's quote": "{}\n\n________\nFrom: A\nSent: Friday\n\n/warpwatch help",
}
SILENT = {
    "mid-line": "Try {}",
    "inline code": "`{}`",
    "inline code over lines": "`a\n{}\nb`",
    "a fence": "```text\n{}\n```",
    "a fence with CRLF": "~~~\r\n\r\n{}\r\n~~~",
    "an unclosed fence": "```\n\n{}",
    "a fence in a longer fence": "````\n```\n{}\n```\n````",
    "a fence in a list": "- a\n  ```\n  {}\n  ```",
    "indented code": "Run:\n\n    {}",
    "a list item": "- {}",
    "a heading": "# {}",
    "a quote": "> {}",
    "a quote's lazy line": "> They said\n{}",
    "an HTML comment": "<!--\n\n{}\n\n-->",
    "an inline HTML comment": "a <!--\n{}\n-->",
    "an HTML comment inside a block": "<div>\n<!--\n\n{}\n\n-->\n</div>",
    "an HTML quote": "<BLOCKQUOTE cite='x'>\n\n{}\n\n</BLOCKQUOTE>",
    "nested HTML quotes": "<blockquote><blockquote></blockquote>\n\n{}",
    "HTML code": "a <code>\n{}\n</code>",
    "preformatted HTML": "<pre>\n\n{}\n</pre>",
    "an HTML attribute": 'a <b title="\n{}\n">',
    "an original message": "No.\n\n-----Original Message-----\n\n{}",
    "Outlook's quote": "No.\r\n\r\nFrom: A\r\nSent: Friday\r\n\r\n{}",
    "a mail quoted bare": "No.\n\nOn Fri, 25 Dec, A <\na@example.com> wrote:\n\n{}",
    "after a Unicode line separator": "a\u2028{}",
}


@pytest.mark.parametrize("body", SPOKEN.values(), ids=SPOKEN)
def test_a_whole_line_of_the_writer_s_own_is_a_command(body):
    assert parse_comment(body.format("/warpwatch rerun")) == (Rerun(),)


@pytest.mark.parametrize("line", ["/warpwatch rerun", "retest this please"])
@pytest.mark.parametrize("body", SILENT.values(), ids=SILENT)
def test_code_quotes_and_hidden_text_do_nothing(body, line):
    assert parse_comment(body.format(line)) == ()


@pytest.mark.parametrize(
    "line", ["/rerun", "/RETEST", "Retest this please.", "retest this, please", "Rerun tests!"]
)
def test_an_alias_is_flagged(line):
    assert parse_comment(line) == (Rerun(alias=True),)


@pytest.mark.parametrize(
    "line", ["rerun", "/retest e2e", "/rerun-failed", "rerun tests later", "/warpwatcher rerun"]
)
def test_prose_and_other_bots_commands_are_left_alone(line):
    assert parse_comment(line) == ()


def test_a_comment_holds_a_bounded_number_of_commands():
    lines = [f"/warpwatch flaky T{n}" for n in range(500)]
    obeyed = tuple(Flaky(test=f"T{n}") for n in range(MAX_COMMANDS))
    assert parse_comment("\n".join(lines[:MAX_COMMANDS] * 2)) == obeyed
    assert parse_comment("\n".join(lines)) == (*obeyed, TooMany(limit=MAX_COMMANDS))


def test_a_flood_of_typos_is_bounded_too():
    assert parse_comment("\n".join(f"/warpwatch rerun{n}" for n in range(500))) == (
        Typo(nearest="rerun"),
        TooMany(limit=MAX_COMMANDS),
    )


ON_GITHUB = {"repo": "acme/gpulib", "host": "github.com"}


@pytest.mark.parametrize(
    ("text", "target"),
    [
        (PULL, Target(**ON_GITHUB, number=7)),
        (f"<{PULL}>", Target(**ON_GITHUB, number=7)),
        (f"<{PULL}|Fix other/repo#9>", Target(**ON_GITHUB, number=7)),
        (f"<{PULL}/files?a=1&amp;b=2#diff>  ", Target(**ON_GITHUB, number=7)),
        ("https://GitHub.com/acme/gpulib/issues/9#top", Target(**ON_GITHUB, number=9)),
        (RUN, Target(**ON_GITHUB, run_id=21000000001)),
        (f"{RUN}/job/5?pr=7", Target(**ON_GITHUB, run_id=21000000001)),
        ("http://git.test:81/a/b.js/pull/1", Target(repo="a/b.js", number=1, host="git.test:81")),
        ("`acme/gpulib#7`", Target(repo="acme/gpulib", number=7)),
    ],
)
def test_slack_targets(text, target):
    assert parse_slack(f"rerun {text}") == SlackCommand(command=Rerun(), target=target)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "#7",
        "acme/gpulib",
        "acme/..#7",
        f"{PULL}x",
        f"{PULL} all",
        f"<https://example.com/|{PULL}>",
        "https://github.com/acme/../pull/7",
        "https://github.com@example.com/acme/gpulib/pull/7",
    ],
)
def test_slack_asks_for_a_missing_target(text):
    parsed = parse_slack(f"rerun {text}")
    assert parsed.target is None
    assert "owner/repo#N" in parsed.command.problem


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("", Help()),
        ("help", Help()),
        ("rerunn", Typo(nearest="rerun")),
        (f"sanitize Sum&lt;a&amp;lt;&gt;.Works {PULL}", Sanitize(test="Sum<a&lt;>.Works")),
        (f"sanitize <http://Sum.Works|Sum.Works> <{PULL}>", Sanitize(test="Sum.Works")),
        (f"mute {FP} see\n<{RUN}> <{PULL}>", Mute(fingerprint=FP, reason=f"see {RUN}")),
    ],
)
def test_slack_s_own_markup_is_undone(text, command):
    assert parse_slack(text).command == command


READS = {"explain", "flaky", "help"}
ONE_OF_EACH = {command.name: command for command in GRAMMAR.values() if command.name in HELP}


def ask(command, permission, medium, *, is_author=False, allow_authors=False):
    return refusal(
        command,
        permission=permission,
        is_author=is_author,
        allow_authors=allow_authors,
        medium=medium,
    )


@pytest.mark.parametrize(
    ("medium", "permission", "is_author", "allow_authors", "allowed"),
    [
        (Medium.GITHUB, "admin", False, False, set(HELP)),
        (Medium.GITHUB, "write", False, False, set(HELP)),
        (Medium.GITHUB, "read", False, True, READS),
        (Medium.GITHUB, "read", True, False, READS),
        (Medium.GITHUB, "none", False, False, READS),
        (Medium.GITHUB, "none", True, True, READS | {"rerun"}),
        (Medium.GITHUB, "unheard-of", False, False, READS),
        (Medium.SLACK, "write", False, False, set(HELP)),
        (Medium.SLACK, "read", False, True, READS),
        (Medium.SLACK, "read", True, True, READS | {"rerun"}),
        (Medium.SLACK, "none", True, True, {"help"}),
    ],
)
def test_who_may_do_what(medium, permission, is_author, allow_authors, allowed):
    assert allowed == {
        name
        for name, command in ONE_OF_EACH.items()
        if not ask(command, permission, medium, is_author=is_author, allow_authors=allow_authors)
    }


def test_a_refusal_says_how_to_get_access():
    assert plain(ask(Rerun(), "read", Medium.GITHUB, is_author=True)) == (
        "rerun needs write access to the repository. "
        "A maintainer can run it, or set rerun.allow_authors."
    )
    assert "slack.users" in plain(ask(Explain(), "none", Medium.SLACK))


def test_a_stranger_in_slack_learns_nothing_from_a_refusal():
    assert ask(Rerun(), "none", Medium.SLACK) == ask(
        Rerun(), "none", Medium.SLACK, is_author=True, allow_authors=True
    )


def test_help_lists_every_command_and_no_alias():
    assert set(HELP) == set(ONE_OF_EACH)
    for name, row in HELP.items():
        assert row.usage.split()[:2] == ["/warpwatch", name]
        for phrase in ("/rerun", "/retest", "retest this", "rerun tests"):
            assert phrase not in str(row).lower()


WORDS = ["/warpwatch ", "/rerun", *HELP, FP, PULL, " ", "\n", "\r", "`", "```", ">", "<!--", "-->"]
ODD = ["<", "|", "&lt;", "\ud800", "\x00", "\ue0000\ue000", "&#xe000;9&#xe000;"]
texts = st.lists(st.sampled_from(WORDS + ODD) | st.text(max_size=4), max_size=25).map("".join)


@quick
@given(st.sampled_from(["", *(f"{name} {FP} " for name in HELP)]), texts)
def test_any_text_gives_values_that_can_be_queued(start, text):
    for command in parse_comment(f"/warpwatch {start}{text}"):
        assert COMMAND.validate_json(COMMAND.dump_json(command)) == command
    parsed = parse_slack(f"{start}{text} {PULL}")
    assert SLACK_COMMAND.validate_json(SLACK_COMMAND.dump_json(parsed)) == parsed


@quick
@given(texts)
def test_nothing_fenced_or_quoted_is_a_command(text):
    lines = f"{text}\n/warpwatch rerun".replace("\r", "\n").split("\n")
    assert parse_comment("\n".join(["~" * 200, *lines])) == ()
    assert parse_comment("\n".join(f"> {line}" for line in lines)) == ()


@quick
@given(texts)
def test_line_endings_change_nothing(text):
    text = text.replace("\r", "")
    assert parse_comment(text.replace("\n", "\r\n")) == parse_comment(text)
