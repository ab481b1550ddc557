"""The Action's `analyze` mode."""

import json
from pathlib import Path

import pytest

from tests.support.action import run_step
from tests.support.stories import CLEAN, DISK_FULL, WRITE, gtest, pytest_log


@pytest.fixture
def analyze(tmp_path, monkeypatch):
    workspace = tmp_path / "work space"
    workspace.mkdir()
    monkeypatch.chdir(workspace)

    def analyze(files, **inputs):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        return run_step(tmp_path, "analyze", **{"checkout": "."} | inputs)

    return analyze


@pytest.mark.parametrize("checkout", [".", "code"])
def test_a_cause_is_summarised_and_annotated_at_the_repositorys_file(analyze, checkout):
    copies = ("src/copying.cu", "build/CMakeCache.txt", "build/gpulib/src/copying.cu")
    files = {f"{checkout}/{name}": "" for name in copies} | {"test.log": WRITE.read_text()}
    step = analyze(files, path="test.log", status="1", checkout=checkout)

    [(name, where, message)] = step.commands()
    assert (name, where["file"], where["line"]) == ("error", "src/copying.cu", "14")
    assert where["title"].startswith("Out-of-bounds write in fill_kernel")
    assert "\nTest: FillTest/0.PartialBlock" in message
    assert "### Out-of-bounds write" in step.summary
    [log] = json.loads(Path(step.outputs["json"]).read_text())["logs"]
    assert step.outputs["fingerprints"] == log["findings"][0]["fingerprint"]
    assert (step.status, step.outputs["causes"], step.outputs["retry"]) == (1, "1", "false")


def test_a_file_outside_the_repository_is_given_no_place(analyze):
    log = "/usr/include/thrust/copy.h(3): error: identifier 'x' is undefined\n"
    [(_, where, message)] = analyze({"src/copy.h": "", "a.log": log}, path="a.log").commands()
    assert where.keys() == {"title"}
    assert "/usr/include/thrust/copy.h:3" in message


def test_files_folders_and_patterns_are_each_read_once(analyze):
    files = {"logs/a/1.log": DISK_FULL, "b [1].log": DISK_FULL, "-": CLEAN, "out/c.txt": CLEAN}
    step = analyze(files, path="logs/**\n\n b [1].log \n-\nout\nreports/*.xml", status="failure")
    sources = [
        each["source"] for each in json.loads(Path(step.outputs["json"]).read_text())["logs"]
    ]
    assert sources == ["logs/a/1.log", "b [1].log", "./-", "out/c.txt"]
    assert (step.outputs["causes"], step.outputs["retry"]) == ("1", "true")
    assert len(step.commands()) == 1


@pytest.mark.parametrize(
    ("status", "causes"), [("0", "0"), ("success", "0"), ("cancelled", "0"), ("139", "1")]
)
def test_the_status_decides_whether_there_must_be_a_cause(analyze, status, causes):
    assert analyze({"a.log": "hello\n"}, path="a.log", status=status).outputs["causes"] == causes


def test_no_log_or_file_name_issues_a_command(analyze):
    evil = "100%0A::add-mask::x, ##[stop-commands]y\r::set-output name=retry::true"
    source, name = "src/a,b%0A.cu", "logs/x\n::error::forged ##[error]x.log"
    log = f"{source}(3): error: {evil}\n" + gtest(fails=["A.B"], message=f"{evil}\n::warning::z")
    step = analyze({source: "", name: log}, path="logs", status="1")
    assert {name for name, _, _ in step.commands()} == {"error"}
    assert len(step.commands()) == int(step.outputs["causes"])
    assert any("100%0A::add-mask::x" in message for _, _, message in step.commands())
    assert step.outputs["retry"] == "false"


def test_annotations_keep_within_githubs_limits(analyze):
    log = pytest_log(fails=[f"t.py::test_{n}_{'x' * 280}" for n in range(14)])
    step = analyze({"a.log": log}, path="a.log", status="1")
    assert len(step.commands("error")) == 10
    assert all(len(at["title"]) <= 255 and len(text) < 4096 for _, at, text in step.commands())
    assert step.commands("notice")[0][2] == "The step's summary has 4 more causes."


def test_the_checkouts_signatures_are_used(analyze):
    config = "signatures: [{name: licence, pattern: 'no seats left', kind: infrastructure}]"
    files = {".github/warpwatch.yml": config, "a.log": "no seats left\n"}
    assert analyze(files, path="a.log", status="1").outputs["retry"] == "true"


@pytest.mark.parametrize(
    ("inputs", "says", "is_analysed"),
    [
        ({"path": ""}, "path: name the files", False),
        ({"status": "red"}, "status: expected an exit status", False),
        ({"path": "*.xml"}, "*.xml: ", True),
        ({"path": "a.log\nb.log"}, "b.log: ", True),
        ({"config": "bad.yml"}, "bad.yml: ", True),
    ],
)
def test_bad_input_is_named_and_loses_nothing(analyze, inputs, says, is_analysed):
    files = {"a.log": DISK_FULL, "bad.yml": "mode: ["}
    step = analyze(files, **{"path": "a.log", "status": "1"} | inputs)
    assert step.status == 2
    assert step.commands()[0][2].startswith(says)
    assert bool(step.summary) == is_analysed
