"""`scan --format json`. Scripts rely on it: add keys, but never rename or drop one."""

import json
from datetime import date

from bot.models.backfill import RankedFailure
from bot.models.scan import ScanReport

SCHEMA = 1
_FINDING_KEYS = ("fingerprint", "title", "kind", "test", "function", "file", "line", "withheld")


def render_json(report: ScanReport) -> str:
    summary, coverage = report.summary, report.coverage
    data = {
        "schema": SCHEMA,
        "repository": report.repo.name,
        "days": report.days,
        "since": coverage.since,
        "complete": report.is_complete,
        "stopped": report.stopped,
        "covered": {"since": coverage.read_from, "until": coverage.until},
        "problems": coverage.problems,
        "config_error": report.config_error,
        "runs": summary.runs,
        "unread_runs": summary.unread_runs,
        "jobs": summary.jobs,
        "failed_jobs": summary.failed_jobs,
        "failed_job_hours": round(summary.failed_seconds / 3600, 3),
        "rerun_jobs": summary.repeated_jobs,
        "rerun_job_hours": round(summary.repeated_seconds / 3600, 3),
        "missing_logs": summary.missing_logs,
        "latest_runs": [*map(vars, report.latest_runs)],
        "broken": [
            _failure(each.failure) | {"failing": [*map(vars, each.jobs)]} for each in report.broken
        ],
        "flaky": [_failure(each) | _rate(each) for each in summary.flakes.worst],
        "hidden": [*map(_failure, summary.hidden.worst)],
    }
    return json.dumps(data, indent=2, default=_iso)


def _failure(failure: RankedFailure) -> dict[str, object]:
    counts = ("jobs", "job_hours", "first_day", "last_day", "url", "muted")
    finding = {key: getattr(failure.finding, key) for key in _FINDING_KEYS}
    return finding | {key: getattr(failure, key) for key in counts}


def _rate(flake: RankedFailure) -> dict[str, object]:
    hits, runs = (flake.rate.hits, flake.rate.runs) if flake.rate else (0, 0)
    return {"runs_struck": hits, "runs": runs, "rate": round(hits / runs, 4) if runs else None}


def _iso(moment: date) -> str:
    return moment.isoformat()
