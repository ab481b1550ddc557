"""The baselines: an aiohttp handler that only reads the body, and one that only enqueues it.

python -m benchmarks.load.bare DATABASE_URL

Neither checks a signature, and nothing works the queue. It prints its address.
"""

import asyncio
import sqlite3
import sys
from contextlib import closing

from aiohttp import web
from dbos import DBOS, DBOSPortableJSONSerializer, SetWorkflowID

from bot.history.database import sync_url


@DBOS.workflow(name="bare")
async def work(body: str) -> None:
    """Never run."""


async def read(request):
    await request.read()
    return web.Response(status=202)


async def enqueue(request):
    body = await request.text()
    with SetWorkflowID(request.headers["X-GitHub-Delivery"]):
        await DBOS.enqueue_workflow_async("bare", work, body)
    return web.Response(status=202)


async def main(database_url):
    url = sync_url(database_url)
    config = {
        "name": "bare",
        "system_database_url": url.render_as_string(hide_password=False),
        "dbos_system_schema": "bare",
        "serializer": DBOSPortableJSONSerializer(),
        "log_level": "ERROR",
    }
    if url.drivername == "sqlite":  # tuned as ours is; DBOS's defaults would be an easy baseline
        with closing(sqlite3.connect(url.database)) as connection:
            connection.execute("PRAGMA journal_mode=WAL")
        config["sys_db_pool_size"] = 2
    DBOS(config=config)
    DBOS.listen_queues([])
    DBOS.launch()
    await DBOS.register_queue_async("bare")
    app = web.Application()
    app.add_routes([web.post("/read", read), web.post("/enqueue", enqueue)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    print(f"http://127.0.0.1:{runner.addresses[0][1]}", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
