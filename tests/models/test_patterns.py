"""Safe patterns and globs."""

from fnmatch import fnmatchcase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.models.patterns import Pattern, PatternError, alternation, compile_untrusted, matches_any


def test_groups_are_read_by_name_or_number():
    found = Pattern(r"(?P<file>\S+):(\d+)(?P<column>:\d+)?").search(b"at a\xff.cu:14")
    assert (found["file"], found.text("file"), found[2]) == (b"a\xff.cu", "a\ufffd.cu", b"14")
    assert (found["column"], found["absent"]) == (None, None)
    assert (found.start(), found.end("file")) == (3, 8)


def test_no_match_spans_lines():
    assert Pattern(r"a\s+b|a[^x]b").search(b"a\nb") is None


def test_match_is_anchored_and_sub_replaces_all():
    pattern = Pattern(r"(\d)\d")
    assert pattern.match(b"a12") is None
    assert pattern.match(b"a12", 1)[0] == b"12"
    assert pattern.sub(rb"\1x", b"12 34") == b"1x 3x"


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [
        ("license (server", r"missing \)"),
        (r"a(?=b)", "invalid perl operator"),
        (r"(a)\1", "invalid escape"),
        ("a" * 501, "longer than 500"),
        ("a[ab]{900}c", "too complex"),
        ("(.{1,30}x){30}y", "too complex"),
        ("error|", "empty line"),
        ("\ud800", "Unicode"),
    ],
)
def test_a_bad_pattern_is_refused_quietly_with_its_reason(pattern, reason, capfd):
    with pytest.raises(PatternError, match=reason):
        compile_untrusted(pattern)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("pattern", "line"),
    [
        (r"^licen[cs]e lost$", "license lost"),
        (r"\Alost\z", "lost"),
        (r"cost [$^]\d \$", "cost ^5 $"),
        (r"[^]$]x[[:^alpha:]$]", "ax$"),
        (r"\Q^(a", "^(a"),
        (r"(?i)LOST", "lost"),
        ("échec", "échec"),
    ],
)
def test_an_alternation_finds_the_raw_line_of_each_match(pattern, line):
    assert compile_untrusted(pattern).search(line.encode())
    chunk = f"first\n2026-10-02T16:13:02Z {line}\r\nOTHER\n".encode()
    [hit] = alternation([pattern, "other"]).finditer(chunk)
    assert hit.text() == line


@pytest.mark.parametrize(
    ("name", "glob", "matches"),
    [
        ("Tests / MemCheck (12.9)", "*memcheck*", True),
        ("build [arm64] (12.9)", "build [arm64] (*)", True),
        ("build a", "build [arm64]", False),
        ("build [!a-z] []", "BUILD [!a-z] []", True),
        ("release/2.4", "release/?.?", True),
        ("ci-nightly", "ci", False),
        ("a\nb", "a*", True),
        ("a\\b", "a\\?", True),
        ("a" * 5000, "*a" * 50 + "*b", False),
    ],
    ids=lambda value: str(value)[:24],
)
def test_globs(name, glob, matches):
    assert matches_any(name, ["unrelated", glob]) is matches


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("ab.", max_size=7), st.text("ab.*?", max_size=6))
def test_globs_agree_with_the_standard_library(name, glob):
    assert matches_any(name, [glob]) == fnmatchcase(name, glob)
