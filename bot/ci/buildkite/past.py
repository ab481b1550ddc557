"""Lists an organisation's past builds, however often the rate limit interrupts."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from bot.ci.buildkite.builds import PAGE_SIZE, Build
from bot.ci.server import Query

# No organisation has so many builds in a few days. The limit ends an endless listing.
MAX_PAGES = 1000

_OVERLAP = timedelta(seconds=1)  # Builds that were created together may fall on two pages.


@dataclass
class Listing:
    """The wanted builds of a span. It goes back in time, and keeps its place between calls."""

    since: datetime
    until: datetime
    page: int = 1
    pages_read: int = 0
    is_whole: bool = False
    found: dict[tuple[str | None, int], Build] = field(default_factory=dict)

    @property
    def builds(self) -> list[Build]:
        """The builds found so far, oldest first."""
        return sorted(self.found.values(), key=lambda build: (build.created_at, build.number))

    async def finish(
        self, fetch: Callable[[Query], Awaitable[list[Build]]], wants: Callable[[Build], bool]
    ) -> None:
        """Read the remaining pages."""
        while not self.is_whole and self.pages_read < MAX_PAGES:
            span = {"created_from": self.since.isoformat(), "created_to": self.until.isoformat()}
            builds = await fetch({**span, "page": self.page})
            self.pages_read += 1
            for build in filter(wants, builds):
                self.found[build.pipeline.slug, build.number] = build
            self.is_whole = len(builds) < PAGE_SIZE
            # Narrowing the span keeps our place when builds are added or deleted meanwhile.
            if (
                builds
                and (until := min(each.created_at for each in builds) + _OVERLAP) < self.until
            ):
                self.until, self.page = until, 1
            else:
                self.page += 1
