"""`warpwatch analyze --status`."""

from pathlib import Path

import pytest

from tests.support.cli import warpwatch

ROOT = Path(__file__).parents[2]
FAULT = (ROOT / "tests/fixtures/captured/memcheck_fill_write_int.log").read_text()
SURVIVED = """Traceback (most recent call last):
  File "warm_up.py", line 3, in <module>
KeyError: 'cache'
carrying on
"""
FLAKE = "a.py::test_a RERUN [100%]\na.py::test_a PASSED [100%]\n= 1 passed, 1 rerun in 0.1s =\n"
GREEN = '<testsuite name="pytest"><testcase classname="test_a" name="test_ok"/></testsuite>'
RED = GREEN.replace("/>", '><failure message="assert 0"/></testcase>')


@pytest.mark.parametrize(
    ("files", "status", "expected"),
    [
        ({"a.log": SURVIVED}, 0, {}),
        ({"a.log": FLAKE}, 0, {}),
        ({"a.log": FAULT}, 0, {"a.log": "invalid-access"}),
        ({"a.log": SURVIVED}, 1, {"a.log": "crash"}),
        ({"a.log": "starting\n"}, 1, {"a.log": "unknown"}),
        ({"a.log": ""}, 3, {"a.log": "unknown"}),
        ({"a.log": "starting"}, 139, {"a.log": "crash"}),
        ({"a.log": "starting\n"}, -6, {"a.log": "crash"}),
        ({"a.log": "starting\n"}, 124, {"a.log": "timeout"}),
        ({"a.log": FAULT}, 137, {"a.log": "invalid-access"}),
        ({"a.log": "Finished: SUCCESS\n"}, 1, {"a.log": "unknown"}),
        ({"a.xml": RED}, 0, {}),
        ({"a.xml": RED}, 1, {"a.xml": "test-failure"}),
        ({"a.xml": GREEN}, 139, {"a.xml": "crash"}),
        ({"a.xml": GREEN, "b.xml": GREEN}, 1, {"exit status 1": "unknown"}),
        ({"a.log": "starting\n", "b.xml": GREEN}, 1, {"a.log": "unknown"}),
        ({"a.log": "starting\n", "b.log": FAULT}, 1, {"b.log": "invalid-access"}),
        ({"a.log": SURVIVED, "b.log": SURVIVED}, 0, {}),
    ],
)
@pytest.mark.parametrize("as_folder", [False, True])
def test_the_status_decides_what_counts(tmp_path, files, status, expected, as_folder):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    sources = [tmp_path] if as_folder else [tmp_path / name for name in files]
    done = warpwatch("analyze", "--format", "json", "--status", status, *sources)
    found = [
        (Path(log["source"]).name, finding["kind"])
        for log in done.logs
        for finding in log["findings"]
        if finding["role"] == "cause"
    ]
    assert (done.status, found) == (int(bool(expected)), list(expected.items()))


def test_a_failing_status_does_not_hide_that_nothing_was_read(tmp_path):
    assert warpwatch("analyze", "--status", 1, tmp_path / "absent.log").status == 2


def test_a_cause_that_only_the_status_shows_has_no_line(tmp_path):
    (tmp_path / "a.log").write_text("starting\n")
    done = warpwatch("analyze", "--format", "json", "--status", 139, tmp_path / "a.log")
    assert [finding["log_line"] for finding in done.logs[0]["findings"]] == [None]


def test_a_url_takes_no_status():
    done = warpwatch("analyze", "--status", 1, "https://example.com/a/b/actions/runs/1")
    assert (done.status, "--status" in done.err) == (2, True)
