"""Migrations, and telling a database's outage from a wrong statement."""

import asyncio
import socket
from contextlib import aclosing

import pytest
from alembic import command
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from bot.history import workers
from bot.history.database import Database, is_outage
from bot.history.schema import SchemaError, alembic_config, migrate, require_current
from bot.queue.dbos_setup import migrate_queue


@pytest.fixture
async def db(database_url):
    async with aclosing(Database(database_url)) as db:
        yield db


async def test_the_migrations_match_the_tables(db):
    await migrate(db)
    await migrate_queue(db)
    async with db.engine.connect() as connection:
        await connection.run_sync(lambda sync: command.check(alembic_config(sync)))


async def test_a_newer_releases_database_is_refused(db):
    await migrate(db)
    async with db.write() as session:
        await session.execute(text("UPDATE warpwatch_version SET version_num = '9999'"))
    with pytest.raises(SchemaError, match="a newer release"):
        await migrate(db)
    with pytest.raises(SchemaError, match="revision 9999"):
        await require_current(db)


async def test_copies_that_start_together_take_turns(db):
    async def start():
        async with aclosing(db.twin()) as own:
            await migrate(own)
            await migrate_queue(own)

    await asyncio.gather(*(start() for _ in range(3)))
    await require_current(db)


async def test_a_wrong_statement_is_no_outage_but_a_database_that_cannot_write_is(db):
    await migrate(db)
    with pytest.raises(DBAPIError) as wrong:
        async with db.read() as session:
            await session.execute(text("SELECT missing FROM workers"))
    assert not is_outage(wrong.value)
    read_only = "PRAGMA query_only = ON" if db.is_sqlite else "SET TRANSACTION READ ONLY"
    with pytest.raises(DBAPIError) as refused:
        async with db.write() as session:
            await session.execute(text(read_only))
            await workers.write_health_check(session)
    assert is_outage(refused.value)


async def test_a_server_that_is_down_is_an_outage():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        async with aclosing(Database(f"postgres://u@127.0.0.1:{closed.getsockname()[1]}/d")) as db:
            with pytest.raises(DBAPIError) as down:
                await migrate(db)
    assert is_outage(down.value)
