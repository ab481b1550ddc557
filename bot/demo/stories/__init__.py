"""The demo's stories, and the order in which they are played.

A story does what people and CI would do, and yields wherever Warpwatch must catch up.
"""

from collections.abc import AsyncIterator, Callable, Sequence

from bot.demo.chapters import Chapter
from bot.demo.stage import Stage
from bot.demo.stories import everyday, founding

Story = Callable[[Stage, Chapter], AsyncIterator[None]]

# Those of one act are played side by side, since each wait for the queue costs seconds.
ACTS: Sequence[Sequence[Story]] = (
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
    ],
)


async def tell(stage: Stage) -> AsyncIterator[Chapter]:
    """Gives each story as it ends. Raises `StoryError` if Warpwatch departs from one."""
    for act in ACTS:
        chapters = [Chapter() for _ in act]
        going = [(story(stage, each), each) for story, each in zip(act, chapters, strict=True)]
        while going:
            for story, chapter in going.copy():
                try:
                    await anext(story)
                except StopAsyncIteration:
                    going.remove((story, chapter))
                    stage.chapters.append(chapter)
                    yield chapter
            if going:
                await stage.settle()
