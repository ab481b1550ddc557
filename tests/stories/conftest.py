"""The other CI systems. A test module's `environment` says which of them the bot knows."""

import pytest

from bot.demo.jenkins import FakeJenkins
from tests.support.buildkite import FakeBuildkite


@pytest.fixture
async def jenkins(repo):
    async with FakeJenkins(repo) as jenkins:
        yield jenkins


@pytest.fixture
async def buildkite(repo):
    async with FakeBuildkite(repo, rate_limit=10_000) as buildkite:
        yield buildkite
