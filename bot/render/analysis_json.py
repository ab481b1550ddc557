"""`analyze --format json`. Scripts rely on it: add keys, but never rename or drop one."""

import json
from collections.abc import Sequence

from bot.models.environments import Environment
from bot.models.findings import Finding
from bot.render.analysis import Entry

SCHEMA = 1
_FINDING_KEYS = (
    *("role", "kind", "fingerprint", "title", "function", "file", "line", "test", "error"),
    *("count", "log_line", "excerpt", "advice", "reproduce"),
    *("tool", "library", "suspect", "victims", "vague", "programs", "reproduce_note"),
    *("passed_on_retry", "forgiven"),
)


def render_json(entries: list[Entry], *, skipped: Sequence[str] = ()) -> str:
    logs = [_log(entry) for entry in entries]
    return json.dumps({"schema": SCHEMA, "logs": logs, "skipped": skipped}, indent=2)


def finding_json(finding: Finding) -> dict[str, object]:
    started = finding.invocation
    invocation = started and {
        "program": started.program,
        "arguments": started.arguments,
        "environment": dict(started.environment),
        "wrappers": started.wrappers,
        "directory": started.directory,
    }
    return {key: getattr(finding, key) for key in _FINDING_KEYS} | {"invocation": invocation}


def _environment(environment: Environment) -> dict[str, object]:
    gpus, packages = environment.gpus, environment.packages
    fields = {key: value for key, value in vars(environment).items() if key != "lists_all_packages"}
    return fields | {"gpus": [*map(vars, gpus)], "packages": [*map(vars, packages)]}


def _log(entry: Entry) -> dict[str, object]:
    reading = entry.reading
    return {
        "source": entry.source,
        "findings": [finding_json(finding) for finding in reading.findings],
        "tests": [
            {"name": test.name, "outcome": test.outcome, "victim": test.victim}
            for test in reading.tests
        ],
        "environment": reading.environment and _environment(reading.environment),
        "seed": reading.seed,
        "retry": reading.retry,
        "partial": reading.partial,
        "read_in_part": reading.read_in_part,
        "ends_early": reading.ends_early,
        "tests_left_unrun": reading.tests_left_unrun,
        "notes": reading.notes,
        "url": entry.url,
        "error": entry.error,
    }
