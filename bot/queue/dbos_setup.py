"""How DBOS is set up, and how work reaches it from outside a workflow."""

import asyncio
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import psycopg
import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSConfig, DBOSPortableJSONSerializer, EnqueueOptions
from dbos import error as dbos_error
from sqlalchemy.orm import Session

from bot.history.database import POSTGRES_OPTIONS, SQLITE_OPTIONS, Database
from bot.history.database.connections import INTAKE
from bot.history.schema import SchemaError
from bot.queue.envelopes import Envelope
from bot.reading.child import MAX_READS
from bot.service.work import WORKERS_PER_OWNER, QueueName

APPLICATION = "warpwatch"
# DBOS's default is a hash of the workflows' source, so each change would strand pending work.
APPLICATION_VERSION = "v1"
WORKFLOW = "work"
WORKERS = {
    QueueName.QUICK: 6 * WORKERS_PER_OWNER,
    QueueName.READS: MAX_READS,
    QueueName.PERIODIC: 2,
}
# Each queue is polled this often, to notice delayed work and work that another machine queued.
POLL_SECONDS = {QueueName.QUICK: 0.2, QueueName.READS: 0.5, QueueName.PERIODIC: 1.0}
SQLITE_CONNECTIONS = 2  # More connections would only compete for SQLite's one write lock.
RECONNECT_SECONDS = 1


async def migrate_queue(db: Database) -> None:
    """Migrate DBOS's own tables. DBOS takes a lock, so two processes can safely do this at once."""
    try:
        await asyncio.to_thread(DBOS.migrate, _url(db))
    except dbos_error.DBOSException as error:
        raise SchemaError(str(error)) from None


def config(db: Database, worker: str, stopping: threading.Event) -> DBOSConfig:
    connecting: dict[str, Any] = (
        {"connect_args": _options(db)}
        if db.is_sqlite
        else {"creator": partial(_connect_with_retries, db, stopping)}
    )
    return DBOSConfig(
        name=APPLICATION,
        system_database_url=_url(db),
        application_version=APPLICATION_VERSION,
        executor_id=worker,
        serializer=DBOSPortableJSONSerializer(),
        sys_db_pool_size=SQLITE_CONNECTIONS if db.is_sqlite else db.pools.queue,
        db_engine_kwargs=connecting | {"hide_parameters": True},
        run_migrations=False,
        use_listen_notify=False,
        # A shutdown waits for this poll, although we send no notifications.
        notification_listener_polling_interval_sec=0.25,
        log_level="WARNING",
    )


def new_id() -> str:
    """Make a workflow id. DBOS's default extends the parent's id, and would outgrow its index."""
    return uuid.uuid4().hex


@dataclass(frozen=True)
class Client:
    """Enqueues work without running any. Its calls block, and fail if the database is down."""

    engine: sa.Engine
    dbos: DBOSClient

    def register_queues(self) -> None:
        for queue, workers in WORKERS.items():
            self.dbos.register_queue(
                queue.value,
                worker_concurrency=workers,
                partition_concurrency=1,
                polling_interval_sec=POLL_SECONDS[queue],
            )

    def enqueue(self, session: Session, envelope: Envelope) -> None:
        """Enqueue the work as part of the session's transaction."""
        options = EnqueueOptions(
            workflow_name=WORKFLOW,
            workflow_id=new_id(),
            app_version=APPLICATION_VERSION,
            queue_name=envelope["queue"],
            queue_partition_key=envelope["partition"],
        )
        self.dbos.enqueue_in_transaction(session, options, envelope)


@contextmanager
def open_client(db: Database) -> Iterator[Client]:
    engine = sa.create_engine(
        db.url,
        connect_args=_options(db),
        pool_size=INTAKE,
        max_overflow=0,
        pool_pre_ping=not db.is_sqlite,
        hide_parameters=True,
    )
    db.guard(engine)
    dbos = DBOSClient(
        system_database_engine=engine,
        serializer=DBOSPortableJSONSerializer(),
        application_name=APPLICATION,
        retry_connection_errors=False,
        lazy=True,
    )
    try:
        yield Client(engine, dbos)
    finally:
        dbos.destroy()
        engine.dispose()


def _connect_with_retries(db: Database, stopping: threading.Event) -> psycopg.Connection:
    """Try to connect every second. DBOS's own backoff could sleep a minute past an outage's end."""
    _, parameters = db.engine.dialect.create_connect_args(db.url)
    while True:
        try:
            return psycopg.connect(**{**parameters, **_options(db)})
        except psycopg.OperationalError:
            if stopping.wait(RECONNECT_SECONDS):
                raise


def _options(db: Database) -> dict[str, Any]:
    return dict(SQLITE_OPTIONS if db.is_sqlite else POSTGRES_OPTIONS)


def _url(db: Database) -> str:
    return db.url.render_as_string(hide_password=False)
