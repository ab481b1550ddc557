"""The file of quarantined failures."""

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from bot.lab.quarantine.list_file import MAX_BYTES, ListError, parse_list

ONE = "v1-0123456789ab"
FINGERPRINTS = st.builds("v{}-{:012x}".format, st.integers(1, 3), st.integers(0, 16**12 - 1))
SPACES = st.text(" \t\xa0", max_size=3)
COMMENTS = st.just("") | st.text(st.characters(codec="utf-8", exclude_characters="\r\n")).map(
    "#{}".format
)


def parsed(data):
    return {each.fingerprint: each.steady for each in parse_list(data)}


@seed(18)
@given(
    listed=st.dictionaries(FINGERPRINTS, st.booleans(), max_size=5),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    data=st.data(),
)
def test_any_way_of_saving_a_list_gives_that_list(listed, newline, encoding, data):
    lines = []
    for fingerprint, steady in listed.items():
        before, between, comment = data.draw(st.tuples(SPACES, SPACES, COMMENTS))
        lines += [f"{before}{fingerprint}{between}{' steady' * steady}{comment}", before + comment]
    assert parsed(newline.join(lines).encode(encoding)) == listed


@seed(18)
@given(st.binary(max_size=40), st.binary(max_size=40))
def test_other_bytes_give_an_error_or_only_what_they_spell(before, after):
    try:
        assert parsed(before + ONE.encode() + after) in ({}, {ONE: False})
    except ListError as error:
        assert str(error).startswith("line ")


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("v1-0123", "expected a fingerprint such as v1-3fa9c2d41b7e, not 'v1-0123'"),
        ("steady", "expected a fingerprint"),
        (
            f"{ONE} flaky",
            "expected only `steady` or a # comment after the fingerprint, not 'flaky'",
        ),
        (f"{ONE} {ONE}", "expected only `steady`"),
    ],
)
def test_a_malformed_line_is_named(line, said):
    with pytest.raises(ListError) as raised:
        parse_list(f"{ONE}\r\n\r\n{line}".encode())
    assert str(raised.value).startswith(f"line 3: {said}")


def test_a_failure_that_is_listed_both_ways_must_pass_on_a_retry():
    assert parsed(f"{ONE} steady\n{ONE}\n{ONE} steady".encode()) == {ONE: False}


def test_a_huge_file_is_refused():
    with pytest.raises(ListError, match="larger than 4 MiB"):
        parse_list(b"\n" * (MAX_BYTES + 1))
