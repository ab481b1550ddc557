"""The shipped workflow for experiments: as much of a runner as its steps need, and its logs."""

import base64
import json
import os
import re
import subprocess
from pathlib import Path

import yaml

from bot.demo.github import failed, passed
from tests.support.chat import set_up

NAME = "warpwatch-experiments.yml"
SOURCE = (Path(__file__).parents[2] / "deploy" / NAME).read_text()
WORKFLOW = yaml.safe_load(SOURCE)
[JOB] = WORKFLOW["jobs"].values()


def install(repo, *, minutes=240, more="", source=SOURCE):
    repo.push(files={f".github/workflows/{NAME}": source})
    set_up(repo, f"experiments: {{workflow: {NAME}, minutes_per_day: {minutes}}}\n{more}")


def result_line(run, report, word="result"):
    text = report if isinstance(report, str) else json.dumps({"schema": 1} | report)
    return f"warpwatch-{word} {run.inputs['request']} {base64.b64encode(text.encode()).decode()}\n"


async def answer(bot, run, *, minutes=0, **report):
    """End an experiment's run with this JSON."""
    ending = passed if report["outcome"] in ("steady", "flaky", "found", "fixed") else failed
    await bot.replay(run, {"experiment": ending(result_line(run, report), minutes=minutes)})


class Runner:
    """Runs the workflow's `run` steps in a folder. What is in `bin` stands for the installation."""

    def __init__(self, folder):
        self.checkout, self.temp, self.bin = (folder / each for each in ("the code", "temp", "bin"))
        for each in (self.checkout, self.temp, self.bin):
            each.mkdir()

    def write(self, path, text):
        path = self.checkout / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)

    def run(self, inputs, *, install_from=None, during=None, **settings):
        """Return the job's status. `during` is given the process of the experiment's own step."""
        values = {f"${{{{ inputs.{name} }}}}": value for name, value in inputs.items()}
        values["${{ vars.WARPWATCH_GIT_URL }}"] = install_from
        base = {"PATH": f"{self.bin}:{os.environ['PATH']}", "RUNNER_TEMP": str(self.temp)}
        base["GITHUB_PATH"] = str(self.temp / "path")
        self.log, status = "", 0
        for step in JOB["steps"]:
            is_skipped = step.get("name") == "Install Warpwatch" and install_from is None
            if "run" not in step or is_skipped or not _runs(step, inputs, status):
                continue
            env = WORKFLOW["env"] | JOB["env"] | step.get("env", {})
            env = {k: values.get(v, "") if v.startswith("${{") else v for k, v in env.items()}
            with subprocess.Popen(
                ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
                cwd=self.checkout,
                env=base | env | settings,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            ) as process:
                if during and step["name"] == "Run the experiment":
                    during(process)
                self.log += process.stdout.read()
            status = status or process.returncode
        assert not list(self.checkout.rglob("canary"))
        return status


def _runs(step, inputs, status):
    condition = step.get("if", "")
    kinds = re.findall(r"inputs\.experiment ([=!])= '(\w+)'", condition)
    applies = not kinds or any((inputs["experiment"] == k) == (sign == "=") for sign, k in kinds)
    return applies and (not status or "always()" in condition)
