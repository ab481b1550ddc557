"""The demo's stories, and the order in which they are played.

A story does what people and CI would do, and yields wherever Warpwatch must catch up.
"""

from collections.abc import AsyncIterator, Callable, Sequence

from bot.demo.chapters import Chapter
from bot.demo.sandbox import Sandbox
from bot.demo.stories import everyday, founding, merging

Story = Callable[[Sandbox, Chapter], AsyncIterator[None]]

# The stories of one batch are played side by side, since each wait for the queue takes seconds.
BATCHES: Sequence[Sequence[Story]] = (
    [everyday.fault_in_a_matrix],
    [everyday.first_day],
    [
        founding.error_in_a_green_job,
        founding.write_in_a_flood,
        founding.sticky_error,
        everyday.observe_mode,
        everyday.lost_runner,
        everyday.known_flake,
        founding.three_failures_on_jenkins,
        founding.flake_that_spreads,
        merging.quarantined_flake,
    ],
)


async def play_stories(sandbox: Sandbox) -> AsyncIterator[Chapter]:
    """Yield each story's chapter as it ends. Raise `StoryError` if Warpwatch departs from one."""
    for batch in BATCHES:
        chapters = [Chapter(sandbox.repo.name) for _ in batch]
        running = [
            (story(sandbox, each), each) for story, each in zip(batch, chapters, strict=True)
        ]
        while running:
            for story, chapter in running.copy():
                try:
                    await anext(story)
                except StopAsyncIteration:
                    running.remove((story, chapter))
                    sandbox.chapters.append(chapter)
                    yield chapter
            if running:
                await sandbox.settle()
