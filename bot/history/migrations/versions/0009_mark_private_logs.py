"""Take every stored log of Jenkins and Buildkite for private, and mark what came from one."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from alembic import op

from bot.history.privacy import is_on_actions
from bot.triage.privacy.names import bare_test

revision = "0009"
down_revision = "0008"

_ROWS_AT_ONCE = 1000
_SYSTEMS = "('jenkins', 'buildkite')"
# A stored sentence does not say where its names came from, so only commits and settings are kept.
_NOT_FROM_A_LOG = re.compile(r"[0-9a-f]{7}|mode: observe|rerun\.\w+")


def upgrade() -> None:
    whole_number = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.add_column("repos", sa.Column("closings", whole_number, nullable=False, server_default="0"))
    for table, name in (
        ("repos", "quoted"),
        ("jobs", "private_to"),
        ("failed_tests", "private_to"),
        ("failed_tests", "bare_name"),
    ):
        op.add_column(table, sa.Column(name, sa.Text(), nullable=True))
    op.execute(
        "UPDATE jobs SET private_to = (SELECT system FROM runs WHERE runs.id = jobs.run_id)"
        f" WHERE run_id IN (SELECT id FROM runs WHERE system IN {_SYSTEMS})"
    )
    op.execute(
        "UPDATE failed_tests"
        " SET private_to = (SELECT private_to FROM jobs WHERE jobs.id = failed_tests.job_id)"
        " WHERE job_id IN (SELECT id FROM jobs WHERE private_to IS NOT NULL)"
    )
    _change("failed_tests", "job_id, name", "bare_name", "private_to", lambda r: bare_test(r.name))
    of_its_job = "(SELECT private_to FROM jobs WHERE jobs.id = sightings.job_id)"
    for column in ("finding", "original"):
        _change("sightings", "job_id, fingerprint", column, of_its_job, _marked)
    marker = _Marker()
    _change("fingerprints", "repo_id, fingerprint", "finding", "example", marker.fingerprint)
    commit = "repo_id, sha, pull, branch, fingerprint"
    _change("assessments", commit, "assessment", "assessment", marker.assessment)
    _change("issues", "repo_id, id", "story", "story", marker.story)
    is_rerun = "CASE WHEN subject = 'rerun' THEN 1 END"
    _change("decisions", "repo_id, subject, key", "reason", is_rerun, marker.rerun)
    marker.save_quoted()


class _Marker:
    """Marks the rows that do not name their job. Each method returns a new value, or None."""

    def __init__(self) -> None:
        self._bugs = {
            (repo, name): system
            for repo, name, system in _rows(
                "SELECT DISTINCT s.repo_id, s.fingerprint, j.private_to FROM sightings s"
                " JOIN jobs j ON j.id = s.job_id WHERE j.private_to IS NOT NULL"
            )
        }
        # A rerun's reason can name a cause as another run of its commit showed it.
        self._runs = dict(
            _rows(
                "SELECT r.id, other.system FROM runs other JOIN runs r"
                " ON r.repo_id = other.repo_id AND r.sha = other.sha"
                f" WHERE other.system IN {_SYSTEMS}"
            )
        )
        self._branches = dict(_rows("SELECT id, default_branch FROM repos"))

    def fingerprint(self, row: Any) -> str | None:
        key, url = (row.repo_id, row.fingerprint), json.loads(row.source)["url"]
        if not is_on_actions(url):  # Its run may have been pruned.
            self._bugs[key] = "buildkite" if "//buildkite.com/" in url else "jenkins"
        # Even a public example may have been given the message of a private log.
        system = self._bugs.get(key)
        return system and _dumps(json.loads(row.value) | {"private_to": system})

    def assessment(self, row: Any) -> str | None:
        if (system := self._bugs.get((row.repo_id, row.fingerprint))) is None:
            return None
        value = json.loads(row.value)
        value["finding"]["private_to"] = system
        judgement = value["judgement"]
        judgement["evidence"] = self._sentence(row.repo_id, judgement["evidence"], system)
        return _dumps(value)

    def story(self, row: Any) -> str | None:
        story = json.loads(row.value)
        for test in story.get("tests", ()):
            test["private_to"] = self._bugs.get((row.repo_id, test["fingerprint"]))
        return _dumps(story) if any(test["private_to"] for test in story.get("tests", ())) else None

    def rerun(self, row: Any) -> str | None:
        system = self._runs.get(int(row.key.partition(":")[0]))
        return system and _dumps(self._sentence(row.repo_id, json.loads(row.value), system))

    def save_quoted(self) -> None:
        quoted = defaultdict(set)
        used = _rows(f"SELECT DISTINCT repo_id, system FROM runs WHERE system IN {_SYSTEMS}")
        for repo, system in [*used, *((repo, system) for (repo, _), system in self._bugs.items())]:
            quoted[repo].add(system)
        update = sa.text("UPDATE repos SET quoted = :quoted WHERE id = :id")
        for repo, systems in quoted.items():
            op.get_bind().execute(update, {"id": repo, "quoted": _dumps(sorted(systems))})

    def _sentence(self, repo: int, pieces: list[Any], system: str) -> list[Any]:
        def is_in_doubt(piece: Any) -> bool:
            code = piece.get("code") if isinstance(piece, dict) else None
            return bool(
                code and code != self._branches[repo] and not _NOT_FROM_A_LOG.fullmatch(code)
            )

        mark = {"private_to": system, "instead": "(name withheld)"}
        return [piece | mark if is_in_doubt(piece) else piece for piece in pieces]


def _marked(row: Any) -> str | None:
    return _dumps(json.loads(row.value) | {"private_to": row.source}) if row.value else None


def _dumps(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _rows(query: str) -> list[Any]:
    return list(op.get_bind().execute(sa.text(query)))


def _change(
    table: str, keys: str, column: str, source: str, new_value: Callable[[Any], str | None]
) -> None:
    """Rewrite a column in batches, in the rows where the expression `source` is not null."""
    names = keys.split(", ")
    values = ", ".join(f":{name}" for name in names)
    rows = f"SELECT {keys}, {column} AS value, {source} AS source FROM {table}"
    rows += f" WHERE {source} IS NOT NULL"
    order = f" ORDER BY {keys} LIMIT {_ROWS_AT_ONCE}"
    update = sa.text(f"UPDATE {table} SET {column} = :value WHERE ({keys}) = ({values})")
    connection, after = op.get_bind(), ""
    last: dict[str, Any] = {}
    while batch := connection.execute(sa.text(rows + after + order), last).all():
        changes = [row._asdict() | {"value": value} for row in batch if (value := new_value(row))]
        if changes:
            connection.execute(update, changes)
        after, last = f" AND ({keys}) > ({values})", batch[-1]._asdict()
