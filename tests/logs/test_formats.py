"""Each tool's formats, as named cases in `cases/*.toml`: a log, and what it must read as."""

import tomllib
from pathlib import Path

import pytest

from bot.logs.reader import read_log
from tests.logs.reading import read

CASES = {
    f"{path.stem}: {name}": case
    for path in sorted((Path(__file__).parent / "cases").glob("*.toml"))
    for name, case in tomllib.loads(path.read_text(encoding="utf-8")).items()
}


@pytest.mark.parametrize("name", CASES)
def test_reads_as_expected(name):
    case = CASES[name]
    reading = read(case["log"])
    assert [cause.kind for cause in reading.causes] == [cause["kind"] for cause in case["causes"]]
    for found, wanted in zip(reading.causes, case["causes"], strict=True):
        assert {key: getattr(found, key) for key in wanted} == wanted
    if "tests" in case:
        assert {test.name: test.outcome for test in reading.tests} == case["tests"]


def test_a_console_note_of_jenkins_is_not_quoted():
    note = b"\x1b[8mha:////4AAAAlh+LCAAAAAAAAP9b85aBtbiIQTGjNKU4P08vOT+v==\x1b[0m"
    [cause] = read_log([note + b"frobnicate: error: the table is stale\n"], failed=True).causes
    assert cause.excerpt == "frobnicate: error: the table is stale"
