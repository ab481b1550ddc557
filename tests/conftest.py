"""Fixtures for testing through the front door: an event in, and what GitHub then shows."""

import asyncio
import gc
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path

import pytest
import structlog

from bot.demo.github import FakeGitHub
from bot.history import clock
from bot.proxies import ProxySettings
from tests.support.databases import KINDS, fresh_database, make_databases_quick, migrate_url
from tests.support.service import WAYS_IN, open_bot, open_polling_bot


def pytest_addoption(parser):
    parser.addoption("--way-in", choices=WAYS_IN, default="webhook", help="See the fixture way_in.")


def pytest_configure():
    make_databases_quick()
    # The stand-ins are on loopback, which a developer's own proxy cannot reach.
    for name in [name for name in os.environ if name.lower() in ProxySettings.model_fields]:
        del os.environ[name]
    os.environ.pop("GITHUB_ACTIONS", None)  # Our own CI is not a workflow of the test's repository.


def pytest_collection_modifyitems(items):
    """Drop all but the first PostgreSQL case of each test that has `ONCE_ON_POSTGRESQL`."""
    firsts = {}

    def is_needed(item):
        if not item.get_closest_marker("once_on_postgresql"):
            return True
        is_on_postgresql = item.callspec.params["database_url"] == "postgresql"
        return not is_on_postgresql or firsts.setdefault(item.function, item) is item

    items[:] = filter(is_needed, items)


def pytest_collection_finish():
    """Or the collector walks every imported module again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def default_logs():
    """A command that runs in this process sets the logs' level, which must not outlast its test."""
    yield
    structlog.reset_defaults()


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    """Gives a migrated database's URL, by its kind. A copy is much quicker than a migration."""

    @cache
    def migrated(kind):
        url = stack.enter_context(fresh_database(kind, tmp_path_factory.mktemp("migrated")))
        with ThreadPoolExecutor(1) as thread:  # This thread may have a running loop.
            thread.submit(asyncio.run, migrate_url(url)).result()
        return url

    with ExitStack() as stack:
        yield migrated


@pytest.fixture
def migrated_file(migrated):
    return Path(migrated("sqlite").removeprefix("sqlite:///"))


@pytest.fixture(params=KINDS)
def database_url(request, tmp_path_factory, migrated):
    """A new database. It is empty, but for a test with `bot`, which would migrate it at once."""
    kind, folder = request.param, tmp_path_factory.getbasetemp() / "database"
    source = migrated(kind) if "bot" in request.fixturenames else None
    with fresh_database(kind, folder, copy_of=source) as url:
        yield url


@pytest.fixture
async def github():
    async with FakeGitHub() as github:
        yield github


@pytest.fixture
def repo(github):
    files = {
        "src/copying.cu": "",
        "src/runtime.cu": "",
        "tests/runtime_tests.cpp": "",
        ".github/CODEOWNERS": "* @acme/maintainers\nsrc/*.cu @acme/kernels\n",
    }
    return github.add_repo("acme/gpulib", files=files)


@pytest.fixture
def environment():
    """More settings for `bot`. A test module overrides it."""
    return {}


@pytest.fixture
def way_in(request):
    """How `bot` learns of events. `EVERY_WAY_IN` also plays a story by `sync`, with each token."""
    return request.config.getoption("way_in")


@pytest.fixture
async def bot(github, database_url, environment, monkeypatch, way_in):
    # Time passes for the service as a story moves GitHub's clock.
    monkeypatch.setattr(clock, "now", lambda: max(datetime.now(UTC), github.clock.now))
    tokens = {"person": github.auth.personal_token, "workflow": github.auth.workflow_token}
    opener = open_bot if way_in == "webhook" else partial(open_polling_bot, token=tokens[way_in])
    async with opener(github, DATABASE_URL=database_url, **environment) as bot:
        yield bot
