"""Runs the Action's steps as a runner does, and reads what they tell it."""

import asyncio
import io
import re
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from urllib.parse import unquote

import pytest
import typer

from bot.demo.github.artifacts import FakeArtifact, zipped
from bot.demo.github.runs import FakeRun

ROOT = Path(__file__).parents[2]
HISTORY = "warpwatch-history"


@dataclass
class Step:
    status: int
    log: str
    outputs: dict
    summary: str

    def commands(self, name=None):
        """The workflow commands that a runner would obey, as (name, properties, message)."""
        found, resume = [], None
        for line in re.split(r"[\r\n]", self.log):
            if resume:
                resume = None if line == resume else resume
            elif command := re.match(r"\s*::([\w-]+) ?(.*?)::(.*)", line):
                if command[1] == "stop-commands":
                    resume = f"::{command[3]}::"
                    continue
                pairs = (each.split("=", 1) for each in command[2].split(",") if each)
                found.append((command[1], {k: unquote(v) for k, v in pairs}, unquote(command[3])))
            elif "##[" in line:
                found.append(("older form", {}, line))
        assert resume is None
        return [each for each in found if name in (None, each[0])]


def run_step(folder, name, *arguments, **inputs):
    files = {key: folder / key for key in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(io.StringIO()) as log:
        patch.setenv("RUNNER_TEMP", str(folder))
        for key, file in files.items():
            file.write_text("")
            patch.setenv(key, str(file))
        for key, value in inputs.items():
            patch.setenv(f"WARPWATCH_INPUT_{key.upper()}", str(value))
        try:
            with redirect_stderr(log):
                status = import_module(f"bot.action.{name}").main(*arguments)
        except typer.Exit as stop:
            status = stop.exit_code
        except SystemExit as stop:
            status = stop.code
    outputs = dict(line.split("=", 1) for line in files["GITHUB_OUTPUT"].read_text().splitlines())
    return Step(status, log.getvalue(), outputs, files["GITHUB_STEP_SUMMARY"].read_text())


def workflow_variables(github, repo):
    return {
        "GITHUB_ACTIONS": "true",
        "GITHUB_API_URL": github.api_url,
        "GITHUB_REPOSITORY": repo.name,
        "GITHUB_WORKFLOW_REF": f"{repo.name}/.github/workflows/warpwatch.yml@refs/heads/main",
    }


def our_run(repo, target="main", *, event="schedule", workflow="Warpwatch"):
    return FakeRun(repo, target, workflow=workflow, event=event)


def upload(run, content):
    """Add a history to a run: a database's bytes, or `{"zip": bytes}` for the whole artifact."""
    world = run.repo.world
    content = content["zip"] if isinstance(content, dict) else zipped({"warpwatch.db": content})
    made = FakeArtifact(
        id=world.new_id(), name=HISTORY, content=content, created_at=world.clock.tick()
    )
    run.artifacts.append(made)
    return made


def histories(repo):
    return [each for run in repo.runs for each in run.artifacts if each.name == HISTORY]


class Job:
    """One job of the `sync` mode, on a fresh runner. Its steps follow `action.yml`."""

    def __init__(self, repo, folder, monkeypatch, **options):
        self.run = our_run(repo, **options)
        self.folder = folder / str(self.run.id)
        self.folder.mkdir()
        self.database = self.folder / "warpwatch.db"
        monkeypatch.setenv("DATABASE_URL", f"sqlite:///{self.database}")
        self.steps, self.packed = {}, None

    async def step(self, *names, **inputs):
        done = await asyncio.to_thread(run_step, self.folder, *names, **inputs)
        self.steps[names[-1]] = done
        return done

    async def restore(self):
        return await self.step("history", "restore")

    async def save(self):
        restored = self.steps["restore"].outputs
        if file := (await self.step("history", "pack", **restored)).outputs.get("file"):
            self.packed = await asyncio.to_thread(Path(file).read_bytes)
            uploaded = upload(self.run, self.packed)
            await self.step("history", "tidy", uploaded=uploaded.id, **restored)

    async def play(self):
        if (await self.restore()).status == 0:
            await self.step("sync")
            await self.save()
        await self.run.finish("failure" if self.failed else "success")
        return self

    @property
    def failed(self):
        return any(step.status for step in self.steps.values())

    @property
    def log(self):
        return "".join(step.log + step.summary for step in self.steps.values())
