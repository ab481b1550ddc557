import pytest

from tests.github.harness import connected


@pytest.fixture
async def hub():
    async with connected() as harness:
        yield harness
