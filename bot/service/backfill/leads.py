"""What a repository's config and its commits on GitHub say about where its past runs are."""

from contextlib import suppress
from dataclasses import dataclass

from bot.github.payloads import PullShape, Shape
from bot.models.errors import RefusedError, UnavailableError
from bot.service.context import Project

# Each commit's statuses take one call. A few commits find the projects that build them all.
RECENT_COMMITS = 30


class _Status(Shape):
    target_url: str | None = None


@dataclass(frozen=True)
class ProjectLeads:
    project: Project

    def may_track(self, branch: str) -> bool:
        return self.project.config.tracks(branch)

    async def recent_commits(self) -> list[str]:
        """Return the default branch's last commits and the last pull requests' heads, if it can."""
        github, branch = self.project.github, self.project.repo.default_branch
        found = []
        with suppress(RefusedError, UnavailableError):
            found.append(await github.branches.tip(branch))
            found += await github.branches.latest_commits(branch, count=RECENT_COMMITS)
        with suppress(RefusedError, UnavailableError):
            route = "/pulls?state=all&sort=updated&direction=desc{&per_page}"
            pulls = await github.api.get(route, PullShape.many, per_page=RECENT_COMMITS)
            found += [pull.head_sha for pull in pulls]
        return found

    async def status_links(self, sha: str) -> list[str]:
        route = "/commits/{sha}/statuses{?per_page}"
        try:
            statuses = await self.project.github.api.get(route, _Status.many, sha=sha)
        except RefusedError:  # The commit may be another repository's.
            return []
        return [status.target_url for status in statuses if status.target_url]
