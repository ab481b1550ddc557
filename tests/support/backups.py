"""Backing up and restoring, with the manual's own commands."""

import asyncio
import os
import re
from pathlib import Path

MANUAL = Path(__file__).parents[2] / "docs" / "backup.md"


async def back_up(folder, url):
    await _run(0, folder, url, DATABASE_URL=url)


async def restore(folder, url):
    """On PostgreSQL, `url` is an empty database. A SQLite file is `warpwatch.db` in `folder`."""
    await _run(1, folder, url, EMPTY_DATABASE_URL=url)


async def _run(block, folder, url, **variables):
    blocks = re.findall(r"```sh\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    on_sqlite, on_postgres = blocks[block].splitlines()
    command = on_sqlite if url.startswith("sqlite") else on_postgres
    shell = await asyncio.create_subprocess_shell(command, cwd=folder, env=os.environ | variables)
    assert await shell.wait() == 0, command
