"""The check runs that the App has made."""

from dataclasses import dataclass, field

from bot.demo.github.webhooks import Json
from bot.demo.github.world import RefusalError

MAX_ANNOTATIONS = 50
MAX_SUMMARY = 65_535


@dataclass(kw_only=True, eq=False)
class FakeCheck:
    id: int
    app: int
    name: str
    sha: str
    external_id: str = ""
    status: str = "queued"
    conclusion: str | None = None
    title: str = ""
    summary: str = field(default="", repr=False)
    annotations: list[Json] = field(default_factory=list, repr=False)
    states: list[str] = field(default_factory=list)
    """Its status or conclusion after each write."""

    @property
    def state(self) -> str:
        return self.conclusion or self.status

    def update(self, body: Json) -> None:
        """Apply a write. As on GitHub, annotations are appended and a completed check stays so."""
        output = body.get("output", {})
        notes = output.get("annotations", [])
        if len(notes) > MAX_ANNOTATIONS or len(output.get("summary", "")) > MAX_SUMMARY:
            raise RefusalError(422, "Validation Failed: the output is too large")
        self.conclusion = body.get("conclusion", self.conclusion)
        self.status = "completed" if self.conclusion else body.get("status", self.status)
        self.external_id = body.get("external_id", self.external_id)
        self.title = output.get("title", self.title)
        self.summary = output.get("summary", self.summary)
        self.annotations += notes
        self.states.append(self.state)

    def json(self) -> Json:
        return {
            "id": self.id,
            "name": self.name,
            "head_sha": self.sha,
            "external_id": self.external_id,
            "status": self.status,
            "conclusion": self.conclusion,
            "app": {"id": self.app},
            "output": {"title": self.title, "summary": self.summary},
        }
