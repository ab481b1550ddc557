"""Collects what a story shows, and checks that Warpwatch really did what the story says."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from bot.demo.github import FakeIssue, FakePull, FakeRepo
from bot.demo.posts import from_slack
from bot.demo.slack import FakeMessage

Kind = Literal["narration", "post", "outcome", "output"]


class StoryError(Exception):
    """Warpwatch did not do what the story says."""


@dataclass(frozen=True)
class Block:
    kind: Kind
    text: str
    """The text is Markdown in a post, and plain text in the other kinds."""
    caption: str = ""
    url: str | None = None


@dataclass
class Chapter:
    repo_name: str
    """The repository whose issue or pull request a `#N` in this chapter means."""
    title: str = ""
    blocks: list[Block] = field(default_factory=list)

    def expect(self, holds: object, claim: str) -> None:
        if not holds:
            raise StoryError(f"{self.title}: expected that {claim}.")

    def only_issue(self, repo: FakeRepo, words: str) -> FakeIssue:
        found = [issue for issue in repo.issues if words in issue.title]
        self.expect(len(found) == 1, f"one issue would name {words}, not {len(found)}")
        return found[0]

    def say(self, text: str) -> None:
        self.blocks.append(Block("narration", text))

    def outcome(self, text: str, *, only_if: object) -> None:
        """Show something that Warpwatch did or rightly did not do, and fail unless it is so."""
        self.expect(only_if, text.rstrip("."))
        self.blocks.append(Block("outcome", text))

    def output(self, caption: str, text: str, *, saying: tuple[str, ...]) -> None:
        self._show(Block("output", text, caption), saying)

    def comment(self, pull: FakePull, *, saying: tuple[str, ...]) -> None:
        edited = any(block.url == pull.url for block in self.blocks)
        caption = f"Comment on pull request #{pull.number}{', edited' if edited else ''}"
        self._show(Block("post", pull.report or "", caption, pull.url), saying)

    def issue(self, issue: FakeIssue, *, saying: tuple[str, ...]) -> None:
        caption = f"Issue #{issue.number}: {issue.title}"
        self._show(Block("post", issue.body, caption, issue.url), saying)

    def check(self, pull: FakePull, conclusion: str, *, saying: tuple[str, ...]) -> None:
        check = pull.repo.check(pull.sha)
        self.expect(check and check.state == conclusion, f"the check would end in {conclusion}")
        text = f"**{check.title}**\n\n{check.summary}" if check else ""
        caption = f"The check on pull request #{pull.number}: {conclusion}"
        self._show(Block("post", text, caption, pull.url), saying)

    def slack(self, messages: Sequence[FakeMessage], *, saying: tuple[str, ...]) -> None:
        text = "\n\n".join(from_slack(message.text) for message in messages)
        self._show(Block("post", text, "Answers in Slack"), saying)

    def _show(self, block: Block, saying: tuple[str, ...]) -> None:
        for words in saying:
            self.expect(
                words in block.text, f"this would say {words!r}:\n{block.caption}\n{block.text}"
            )
        self.blocks.append(block)
