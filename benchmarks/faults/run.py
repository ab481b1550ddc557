"""Plays the story through real servers while it breaks them and all that they use."""

import asyncio
import json
import random
import time
from collections import Counter
from contextlib import AsyncExitStack, aclosing, suppress
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import select

from benchmarks.faults.disk import scratch_disk
from benchmarks.faults.fleet import Courier, Fleet
from benchmarks.faults.postgres import own_postgres
from benchmarks.faults.story import Story
from bot.demo.github import FakeGitHub
from bot.demo.github.webhooks import Event
from bot.history.database import Database
from bot.history.tables.workers import DeliveryRow
from bot.web.events import work_for
from tests.support.backups import back_up, restore
from tests.support.process import until
from tests.support.proxy import open_proxy

BACKLOG = 300  # the story waits for the servers, so that the faults fall all through its work
PATIENCE = 900  # seconds without room for a new pull request, or for the work to end
TAKEOVER_SECONDS = 60
LATE_LOG_SECONDS = 300  # The wait for a log is not pending work, so the run waits for it too.


@dataclass(frozen=True, kw_only=True)
class Plan:
    database: str
    pulls: int = 1000
    repos: int = 10
    seed: int = 1
    kills: int = 10
    outages: tuple[float, ...] = (1, 35, 3)
    """Seconds for which PostgreSQL is down. One outlasts the heartbeats' expiry."""
    full_seconds: float = 10
    proxy_down_seconds: float = 10
    backup_age: float = 20
    """Seconds of work that the restore forgets."""
    clock_fast_by: float = 120
    chaos: float = 0.05
    """The share of GitHub's answers that are spoilt. Writes fare worse."""
    hang: float = 35
    """Seconds; past our client's timeout."""
    mount: bool = True


@dataclass
class Report:
    lost: list[str] = field(default_factory=list)
    doubled: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    figures: Counter = field(default_factory=Counter)


class FaultRun:
    def __init__(self, plan, github, proxy, disk, postgres, folder):
        self.plan, self.github, self.disk, self.postgres = plan, github, disk, postgres
        self.proxy = proxy
        url = postgres.url if postgres else f"sqlite:///{disk.folder}/warpwatch.db"
        self.story = Story(github, repos=plan.repos)
        environment = proxy.environment | {"DATABASE_URL": url}
        self.fleet = Fleet(github, folder, environment, random.Random(plan.seed))
        self.courier = Courier(self.fleet, random.Random(plan.seed))
        self.report = Report()
        self.after_the_backup = set()
        """The events that a restore may have taken out of the database. Their effects must stay."""

    @property
    def url(self):
        return self.fleet.environment["DATABASE_URL"]

    async def play(self):
        began = time.monotonic()
        await self.fleet.start(3 if self.postgres else 1)
        self._spoil_github()
        async with asyncio.TaskGroup() as group:
            carrying = group.create_task(self.courier.run())
            await asyncio.gather(self._tell_story(), self._break_things())
            await until(self._is_settled, PATIENCE)
            with suppress(TimeoutError):
                await until(self.story.late_logs_are_read, LATE_LOG_SECONDS)
            await until(self._is_settled, PATIENCE)
            carrying.cancel()
        self.report.figures["seconds"] = round(time.monotonic() - began)
        await self._audit()
        return self.report

    def _spoil_github(self):
        faults, plan = self.github.faults, self.plan
        for path in ("/comments$", "/issues$", "/rerun"):
            faults.add("POST", path, status=502, after=True)
            faults.add("POST", path, status=None, after=True, hang=plan.hang, times=None, rate=0.04)
            faults.add("POST", path, status=500, after=True, times=None, rate=0.1)
        faults.chaos(plan.chaos, seed=plan.seed)

    async def _tell_story(self):
        async def has_room():
            await self.story.play_sequels()
            await asyncio.sleep(0.5)
            pending = await self.fleet.metric("warpwatch_pending_work")
            return pending + self.courier.backlog < BACKLOG

        for number in range(self.plan.pulls):
            if number % 10 == 0:
                await until(has_room, PATIENCE)
            await self.story.open_pull()

    async def _break_things(self):
        faults = [self._kill] * self.plan.kills + [self._cut_proxy, self._restore]
        if self.disk.mounted or not self.postgres:
            faults.append(self._fill_disk)
        if self.postgres:
            faults += [lambda s=seconds: self._restart_postgres(s) for seconds in self.plan.outages]
        rng = random.Random(self.plan.seed)
        rng.shuffle(faults)
        if self.postgres:
            faults.append(self._kill_for_good)
        for number, fault in enumerate(faults, 1):
            due = self.plan.pulls * number // (len(faults) + 1)
            await until(lambda due=due: len(self.story.cases) >= due, PATIENCE)
            await asyncio.sleep(rng.uniform(1, 3))
            await fault()

    async def _kill(self):
        await self.fleet.kill_one()
        self.report.figures["kills"] += 1
        await self.fleet.start()

    async def _kill_for_good(self):
        await self.fleet.kill_one()
        self.report.figures["kills for good"] += 1

    async def _restart_postgres(self, seconds):
        restarts = self.report.figures["PostgreSQL restarts"]
        await self.postgres.stop("fast" if restarts % 2 else "immediate")
        await asyncio.sleep(seconds)
        await self.postgres.start()
        self.report.figures["PostgreSQL restarts"] += 1

    async def _cut_proxy(self):
        self.proxy.refusal = 503
        await asyncio.sleep(self.plan.proxy_down_seconds)
        self.proxy.refusal = None
        self.report.figures["proxy outages"] += 1

    async def _restore(self):
        """Follow the manual: back up while serving, then stop every process and restore."""
        webhooks, servers = self.github.webhooks, len(self.fleet.live)
        kept = {event.guid for event in webhooks.events if event.acknowledged}
        await back_up(self.disk.folder, self.url)
        await self.story.break_main()  # Even a short story then has something to forget.
        await asyncio.sleep(self.plan.backup_age)
        while self.fleet.live:
            await self.fleet.kill_one()
        self.after_the_backup = {each.guid for each in webhooks.events if each.acknowledged} - kept
        if self.postgres:
            self.fleet.environment["DATABASE_URL"] = self.postgres.new_database("restored")
        await restore(self.disk.folder, self.url)
        await self.fleet.start(servers)
        self.report.figures["restores"] += 1
        self.report.figures["events after the backup"] = len(self.after_the_backup)

    async def _fill_disk(self):
        server = self.fleet.live[0]
        sample = next(e for e in self.github.webhooks.events if e.name == "pull_request")

        async def answer_to_a_new_event():
            event = Event(name=sample.name, action=sample.action, body=sample.body)
            self.github.webhooks.url = f"{server.url}/webhooks/github"
            return await self.github.webhooks.deliver(event)

        async def refuses():
            refused = await answer_to_a_new_event() == 503
            return refused and (await server.get("/readyz"))[0] == 503

        async def accepts():
            ready = (await server.get("/readyz"))[0] == 200
            return ready and await answer_to_a_new_event() == 202

        with self.disk.full([each.process.pid for each in self.fleet.live]):
            await until(refuses, PATIENCE)
            await asyncio.sleep(self.plan.full_seconds)
        if self.postgres:
            await self.postgres.start()  # it stops if it cannot write its log
        await until(accepts)
        self.report.figures["full disks (tmpfs)" if self.disk.mounted else "file size limits"] += 1

    async def _is_settled(self):
        await asyncio.sleep(0.5)
        await self.github.webhooks.drain()
        events = len(self.github.webhooks.events)
        quiet = self.courier.backlog == 0
        idle = await self.fleet.metric("warpwatch_pending_work") == 0
        played = await self.story.play_sequels()
        return quiet and idle and not played and events == len(self.github.webhooks.events)

    async def _audit(self):
        report, webhooks = self.report, self.github.webhooks
        report.lost, report.doubled, made = self.story.audit()
        async with aclosing(Database(self.url)) as db, db.read() as session:
            stored = set(await session.scalars(select(DeliveryRow.id)))
        acknowledged = {attempt.event for attempt in webhooks.attempts if attempt.succeeded}
        wanted = [e.guid for e in acknowledged if work_for(e.name, json.loads(e.body))]
        missing = set(wanted) - stored - self.after_the_backup
        report.lost += [f"delivery {guid}" for guid in sorted(missing)]
        if self.proxy.carried(self.github.api_url) < len(self.github.calls):
            report.problems.append("a call went round the proxy")
        if failed := await self.fleet.metric("warpwatch_failed_work"):
            report.problems.append(f"{failed} pieces of work failed for good")
        report.problems += [
            f"a server exited with {server.process.returncode}"
            for server in self.fleet.live
            if server.process.returncode is not None
        ]
        self._audit_rescues()
        report.figures.update(made)
        report.figures.update({
            "pull requests": len(self.story.cases),
            "events stored": len(wanted),
            "deliveries": len(webhooks.attempts),
            "deliveries that failed": sum(not each.succeeded for each in webhooks.attempts),
            "GitHub calls": len(self.github.calls),
            "GitHub calls spoilt": sum(rule.hits for rule in self.github.faults.rules),
            "of them after a write that creates": sum(
                rule.hits for rule in self.github.faults.rules if rule.method == "POST"
            ),
        })  # fmt: skip

    def _audit_rescues(self):
        figures, killed_at = self.report.figures, self.fleet.killed_at
        last = max(killed_at, key=killed_at.get, default=None)
        for server in self.fleet.started:
            for entry in server.entries("work put back in its queue"):
                figures[f"pieces rescued: {entry['reason']}"] += entry["pieces"]
                at = datetime.fromisoformat(entry["timestamp"]).timestamp()
                for worker in entry.get("workers", ()):
                    waited = at - killed_at.get(worker, at + 1)
                    if waited < 0:
                        self.report.problems.append(f"{worker} was taken over while it lived")
                    elif worker == last:  # no outage follows that one
                        figures["seconds to take over"] = round(waited)
        if figures["seconds to take over"] > TAKEOVER_SECONDS:
            self.report.problems.append("the takeover came late")


async def fault_run(plan, folder):
    """The servers' logs go to `folder`."""
    async with AsyncExitStack() as stack:
        disk = stack.enter_context(scratch_disk(mount=plan.mount))
        postgres = None
        if plan.database == "postgresql":
            postgres = await stack.enter_async_context(own_postgres(disk.folder / "postgres"))
        github = FakeGitHub(rate_limit=10**9, clock_ahead=-plan.clock_fast_by)
        await stack.enter_async_context(github)
        proxy = await stack.enter_async_context(open_proxy())
        run = FaultRun(plan, github, proxy, disk, postgres, folder)
        await stack.enter_async_context(aclosing(run.fleet))
        return await run.play()
