"""Jobs, and the artifacts that they upload."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

from bot.demo.github.clock import stamp
from bot.demo.github.results import Result, passed
from bot.demo.github.webhooks import Json

if TYPE_CHECKING:
    from bot.demo.github.runs import FakeRun

_STEPS = ("Set up job", "Run ci/run.sh", "Complete job")


@dataclass(kw_only=True, eq=False)
class FakeJob:
    run: FakeRun = field(repr=False)
    id: int
    name: str
    attempt: int
    created_at: datetime
    started_at: datetime
    runner: str
    completed_at: datetime | None = None
    result: Result | None = None
    log_requests: int = 0

    @property
    def is_red(self) -> bool:
        return self.result is not None and self.result.conclusion in ("failure", "cancelled")

    def annotations_json(self) -> list[Json]:
        notes = (*self.result.annotations, self.result.error) if self.result else ()
        levelled = [("failure", note) for note in notes if note]
        levelled.append(("warning", "Node.js 20 actions are deprecated."))
        return [
            {"path": ".github", "start_line": 1, "annotation_level": level, "message": message}
            for level, message in levelled
        ]

    def json(self) -> Json:
        run, api_url = self.run, self.run.repo.api_url
        return {
            "id": self.id,
            "run_id": run.id,
            "run_url": f"{api_url}/actions/runs/{run.id}",
            "run_attempt": self.attempt,
            "url": f"{api_url}/actions/jobs/{self.id}",
            "html_url": f"{run.url}/job/{self.id}",
            "check_run_url": f"{api_url}/check-runs/{self.id}",
            "name": self.name,
            "workflow_name": run.workflow,
            "head_sha": run.sha,
            "head_branch": run.branch,
            "status": "completed" if self.result else "in_progress",
            "conclusion": self.result.conclusion if self.result else None,
            "created_at": stamp(self.created_at),
            "started_at": stamp(self.started_at),
            "completed_at": stamp(self.completed_at),
            "labels": list((self.result or passed()).labels),
            "runner_name": self.runner,
            "steps": self._steps_json(),
        }

    def _steps_json(self) -> list[Json]:
        states: list[tuple[str, str | None]] = [("completed", "success")]
        if self.result is None or not self.result.steps_finished:
            states += [("in_progress", None), ("queued", None)]
        elif self.result.conclusion == "skipped":
            return []
        else:
            states += [("completed", self.result.conclusion), ("completed", "success")]
        return [
            {"number": index + 1, "name": _STEPS[index], "status": status, "conclusion": conclusion}
            for index, (status, conclusion) in enumerate(states)
        ]


@dataclass(kw_only=True, eq=False)
class FakeArtifact:
    id: int
    name: str
    content: bytes = field(repr=False)
    created_at: datetime
    expired: bool = False

    def json(self) -> Json:
        return {
            "id": self.id,
            "name": self.name,
            "size_in_bytes": len(self.content),
            "expired": self.expired,
            "created_at": stamp(self.created_at),
        }


def zipped(files: Mapping[str, str | bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()
