import pytest

from tests.support.dashboard import visiting


@pytest.fixture
async def visitor(bot):
    async with visiting(bot.url) as visitor:
        yield visitor
