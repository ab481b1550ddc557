"""`analyze --format json`. Scripts rely on it: add keys, but never rename or drop one."""

import json

from bot.render.analysis import Entry

SCHEMA = 1
_FINDING_KEYS = (
    *("role", "kind", "fingerprint", "title", "function", "file", "line", "test", "error"),
    *("count", "log_line", "excerpt", "advice", "reproduce"),
    *("tool", "library", "suspect", "victims"),
)


def render_json(entries: list[Entry]) -> str:
    return json.dumps({"schema": SCHEMA, "logs": [_log(entry) for entry in entries]}, indent=2)


def _log(entry: Entry) -> dict[str, object]:
    reading = entry.reading
    return {
        "source": entry.source,
        "findings": [
            {key: getattr(finding, key) for key in _FINDING_KEYS} for finding in reading.findings
        ],
        "tests": [
            {"name": test.name, "outcome": test.outcome, "victim": test.victim}
            for test in reading.tests
        ],
        "seed": reading.seed,
        "retry": reading.retry,
        "partial": reading.partial,
        "ends_early": reading.ends_early,
        "notes": reading.notes,
        "url": entry.url,
        "error": entry.error,
    }
