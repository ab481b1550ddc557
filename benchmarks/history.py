"""Replay a project's real CI history through the service, and list the issues that it leads to.

    python -m benchmarks.history FOLDER [--bodies]

FOLDER, or each folder in it, has a `runs.jsonl`: a run a line, oldest first, with `at`, `commit`
and `jobs`. A job has a `name`, a `pool`, a `conclusion` and a gzipped `log`, or null for no log.
"""

import argparse
import asyncio
import gzip
import json
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.demo.github import FakeGitHub, failed, passed
from tests.support.databases import migrate_file
from tests.support.service import open_bot
from tests.support.stories import configure, tracked


def result_of(job, folder):
    log = job["log"] and gzip.decompress((folder / job["log"]).read_bytes())
    return (passed if job["conclusion"] == "success" else failed)(log, labels=[job["pool"]])


async def replay(folder):
    """Return the issues, and for each the runs after which its body or state had changed."""
    lines = (folder / "runs.jsonl").read_text("utf-8-sig").splitlines()
    runs = [json.loads(line) for line in lines if line.strip()]
    changes, last_seen = {}, {}
    with TemporaryDirectory() as scratch:
        await migrate_file(Path(scratch) / "warpwatch.db")
        database = f"sqlite:///{scratch}/warpwatch.db"
        async with FakeGitHub() as github, open_bot(github, DATABASE_URL=database) as bot:
            # The history is moved to end yesterday, since nothing is done about very old runs.
            shift = datetime.now(UTC) - timedelta(days=1) - datetime.fromisoformat(runs[-1]["at"])
            shift = timedelta(days=shift.days)
            github.clock.now = datetime.fromisoformat(runs[0]["at"]) + shift - timedelta(hours=1)
            repo, commits = github.add_repo(f"acme/{folder.name}"), {}
            configure(repo, "rerun: {auto: false}\n")  # The history has no reruns to play.
            for number, run in enumerate(runs, start=1):
                github.clock.now = datetime.fromisoformat(run["at"]) + shift
                if run["commit"] not in commits:
                    commits[run["commit"]] = repo.push()
                results = {job["name"]: result_of(job, folder) for job in run["jobs"]}
                await bot.run(repo, "main", results, sha=commits[run["commit"]], event="schedule")
                for issue in repo.issues:
                    if last_seen.get(issue) != (issue.body, issue.state):
                        changes.setdefault(issue, []).append((number, issue.state))
                        last_seen[issue] = issue.body, issue.state
    return len(runs), changes


def report(folder, runs, changes, *, bodies):
    print(f"## {folder.name}, {runs} runs\n")
    print("| title | fingerprints | opened in run | edited in runs | state |")
    print("| --- " * 5 + "|")
    for issue, ((opened, _), *later) in changes.items():
        edits = ", ".join(f"{run}{' (closed)' * (state == 'closed')}" for run, state in later)
        title = issue.title.replace("|", "\\|")
        print(f"| {title} | {len(tracked(issue))} | {opened} | {edits} | {issue.state} |")
    states = Counter(issue.state for issue in changes)
    edits = sum(len(each) - 1 for each in changes.values())
    print(f"\n{len(changes)} issues, {states['closed']} closed, {edits} edits\n")
    for issue in changes if bodies else ():
        print(f"### #{issue.number} {issue.title}\n\n{issue.body}\n")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--bodies", action="store_true", help="print each issue's last body too")
    args = parser.parse_args()
    folders = [path.parent for path in sorted(args.folder.glob("**/runs.jsonl"))]
    if not folders:
        parser.error(f"there is no runs.jsonl in {args.folder}")
    for folder in folders:
        report(folder, *asyncio.run(replay(folder)), bodies=args.bodies)


if __name__ == "__main__":
    main()
