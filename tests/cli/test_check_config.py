"""`warpwatch check-config`."""

from pathlib import Path

from tests.support.cli import warpwatch


def test_the_repositorys_file_is_the_default(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(".github").mkdir()
    Path(".github/warpwatch.yml").write_text("mode: observe")
    done = warpwatch("check-config")
    assert (done.status, done.out) == (
        0,
        ".github/warpwatch.yml is valid: mode observe, 0 signatures.\n",
    )


def test_each_fault_gets_a_line_with_no_escape_codes(tmp_path):
    file = tmp_path / "w.yml"
    file.write_text('mdoe: observe\n"\\e[2J": 1')
    done = warpwatch("check-config", file)
    assert done.status == 1
    assert done.err.startswith(f"{file}: line 1: mdoe: unknown key; did you mean 'mode'?\n")
    assert f"{file}: line 2: \ufffd[2j: unknown key" in done.err


def test_a_missing_file_is_not_taken_for_the_defaults(tmp_path):
    done = warpwatch("check-config", tmp_path / "absent.yml")
    assert done.status == 2
    assert "absent.yml: No such file" in done.err
