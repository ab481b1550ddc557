"""How many connections a real process opens to PostgreSQL under a flood."""

import asyncio
import uuid

import psycopg
import pytest
import sqlalchemy as sa

from bot.demo.github import failed, lost
from bot.settings import MIN_CONNECTIONS
from tests.support.databases import POSTGRES
from tests.support.process import serve
from tests.support.stories import WRITE, verdicts

pytestmark = pytest.mark.skipif(not POSTGRES, reason="WARPWATCH_TEST_POSTGRES is not set")


@pytest.fixture
def limited_url():
    """A database whose owner is refused one connection more than the fewest that we allow."""
    name = f"warpwatch_{uuid.uuid4().hex}"
    with psycopg.connect(POSTGRES, autocommit=True) as server:
        if not server.execute("SELECT rolsuper FROM pg_roles WHERE rolname = user").fetchone()[0]:
            pytest.skip("only a superuser can make a role and give it a database")
        server.execute(f"CREATE ROLE {name} LOGIN PASSWORD 'p' CONNECTION LIMIT {MIN_CONNECTIONS}")
        server.execute(f"CREATE DATABASE {name} OWNER {name}")
        url = sa.make_url(POSTGRES).set(username=name, password="p", database=name)
        yield url.render_as_string(hide_password=False)
        server.execute(f"DROP DATABASE {name} WITH (FORCE)")
        server.execute(f"DROP ROLE {name}")


async def test_the_fewest_connections_get_through_a_flood(github, limited_url, tmp_path):
    repos = [github.add_repo(f"acme/lib-{number}") for number in range(6)]
    fewest = {"DATABASE_URL": limited_url, "WARPWATCH_DATABASE_CONNECTIONS": str(MIN_CONNECTIONS)}
    async with serve(github, tmp_path, **fewest) as server:
        pulls = await asyncio.gather(*(repo.open_pull() for repo in repos for _ in range(2)))
        results = {"memcheck": failed(WRITE), "test": lost()}
        await asyncio.gather(*(pull.repo.run(pull, results) for pull in pulls))
        await server.settle(github)
        assert (await server.get("/readyz"))[0] == 200
    assert {attempt.status for attempt in github.webhooks.attempts} == {202}
    assert all("new" in verdicts(pull) for pull in pulls)
    assert not server.entries("database unavailable")
