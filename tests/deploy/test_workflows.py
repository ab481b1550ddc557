"""Lints the workflows with `actionlint`, and runs the Action with `act`."""

import os
import re
import shutil
import subprocess
import sys
import tomllib

import pytest
import yaml

from bot.action.artifacts import NAME, TRIGGERS
from tests.support.action import ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
WORKFLOW = yaml.safe_load((ROOT / "deploy/warpwatch.yml").read_text())
# actionlint 1.7.12 is older than `cache-mode`, and cannot know the labels of people's runners.
UNKNOWN_TO_ACTIONLINT = ('unexpected key "cache-mode"', 'label "gpu" is unknown')


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def test_the_workflow_has_the_trusted_triggers_and_no_script_holds_an_expression():
    assert set(WORKFLOW[True]) == set(TRIGGERS)  # YAML reads the key `on` as true.
    [step] = WORKFLOW["jobs"]["sync"]["steps"]
    assert step == {"uses": "OWNER/warpwatch@COMMIT"}
    steps = ACTION["runs"]["steps"]
    assert not any("${{" in each.get("run", "") for each in steps)
    assert [each["with"]["name"] for each in steps if each.get("id") == "upload"] == [NAME]


def test_both_workflows_that_sanitize_list_and_run_a_test_in_the_same_way():
    shared = re.compile(r"^( +)sanitize\(\) \{$.*?^\1try_gtest\(\) \{$", re.MULTILINE | re.DOTALL)
    first, second = (
        shared.search((ROOT / f"deploy/warpwatch-{name}.yml").read_text())[0]
        for name in ("sanitize", "experiments")
    )
    assert first == second


@needs("actionlint")
def test_actionlint_accepts_every_workflow_and_the_actions_steps(tmp_path):
    # It does not look inside an action, so the steps are given to it as a workflow's.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    job["outputs"] = {name: output["value"] for name, output in ACTION["outputs"].items()}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    (tmp_path / "action.yml").write_text(yaml.safe_dump(steps))
    files = [*ROOT.glob("deploy/warpwatch*.yml"), *ROOT.glob(".github/workflows/*.yml")]
    ignored = [f"-ignore={each}" for each in UNKNOWN_TO_ACTIONLINT]
    command = ["actionlint", *ignored, *files, tmp_path / "action.yml"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


@needs("act")
@needs("unshare")
@needs("ip")
def test_act_runs_the_action_against_the_stand_in(tmp_path):
    """act always opens a socket towards the internet, so its stories run with no network."""
    if subprocess.run(["unshare", "-n", "true"], capture_output=True).returncode:
        pytest.skip("unshare -n is not allowed")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = [*project["project"]["dependencies"], *project["build-system"]["requires"]]
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", tmp_path / "wheels"]
    subprocess.run([*pip, "--constraint", ROOT / "constraints.txt", *packages], check=True)
    stories = [sys.executable, "-m", "pytest", "-q", "--tb=short", "tests/deploy/act_stories.py"]
    done = subprocess.run(
        ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *stories],
        env=os.environ | {"WARPWATCH_TEST_WHEELS": str(tmp_path / "wheels")},
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
