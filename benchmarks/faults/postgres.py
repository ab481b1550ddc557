"""A throw-away PostgreSQL on loopback, which a run may stop and start."""

import asyncio
import os
import shutil
import socket
from asyncio.subprocess import DEVNULL
from contextlib import asynccontextmanager
from pathlib import Path

import psycopg

OWNER = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root


def programs():
    """The folder with the server's programs, or None."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return found and Path(found).resolve().parent


class Postgres:
    def __init__(self, folder):
        self.folder = folder
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"

    async def create(self):
        self.folder.mkdir()
        if OWNER:
            shutil.chown(self.folder, OWNER)
        options = ("-U", "postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        if await self._run("initdb", *options):
            raise RuntimeError("initdb failed")

    async def start(self):
        """Unless it is running."""
        options = f"-h 127.0.0.1 -p {self.port} -c unix_socket_directories=''"
        log = self.folder / "server.log"
        stopped = await self._run("pg_ctl", "status")
        if stopped and await self._run("pg_ctl", "start", "--wait", "-l", log, "-o", options):
            raise RuntimeError(f"PostgreSQL did not start: {log.read_text()[-2000:]}")

    async def stop(self, mode="immediate"):
        await self._run("pg_ctl", "stop", "--wait", "-m", mode)

    def new_database(self, name):
        """Create an empty database, and give its URL."""
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self.url.rpartition('/')[0]}/{name}"

    async def _run(self, program, *arguments):
        process = await asyncio.create_subprocess_exec(
            *(programs() / program, "-D", self.folder, *arguments),
            user=OWNER,
            cwd="/",
            stdout=DEVNULL,
            stderr=DEVNULL,
        )
        return await process.wait()


@asynccontextmanager
async def own_postgres(folder):
    """`folder` is created, in a place that any user can reach."""
    postgres = Postgres(folder)
    await postgres.create()
    try:
        await postgres.start()
        yield postgres
    finally:
        await postgres.stop()
