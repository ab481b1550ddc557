"""Give each fingerprint the key of its bug, and let an issue remember its story."""

import sqlalchemy as sa
from alembic import op
from pydantic import TypeAdapter

from bot.models.findings import Finding
from bot.triage.issues.grouping import bug_key

revision = "0008"
down_revision = "0007"

_ROWS_AT_ONCE = 1000


def upgrade() -> None:
    op.add_column(
        "fingerprints", sa.Column("bug_key", sa.Text(), nullable=False, server_default="")
    )
    op.add_column(
        "issues", sa.Column("is_theirs", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    for name in ("story", "told", "relations"):
        op.add_column("issues", sa.Column(name, sa.Text(), nullable=True))
    _give_keys()
    op.create_index("fingerprints_by_bug", "fingerprints", ["repo_id", "bug_key", "last_at"])
    # A null time meant "at once", and now means "at the next run of a tracked branch".
    op.execute(
        "UPDATE issues SET due_at = '2000-01-01 00:00:00.000000'"
        " WHERE state = 'open' AND due_at IS NULL AND (number IS NULL OR NOT EXISTS ("
        " SELECT 1 FROM fingerprints WHERE fingerprints.issue_id = issues.id))"
    )


def _give_keys() -> None:
    """The keys are those of the running release, since its new fingerprints must match them."""
    connection, findings = op.get_bind(), TypeAdapter(Finding)
    batch = sa.text(
        "SELECT repo_id, fingerprint, finding FROM fingerprints"
        " WHERE (repo_id, fingerprint) > (:repo, :name) ORDER BY repo_id, fingerprint LIMIT :limit"
    )
    update = sa.text(
        "UPDATE fingerprints SET bug_key = :key WHERE repo_id = :repo AND fingerprint = :name"
    )
    last: dict[str, object] = {"repo": 0, "name": ""}
    while rows := connection.execute(batch, {**last, "limit": _ROWS_AT_ONCE}).all():
        keys = [
            {"repo": repo, "name": name, "key": bug_key(findings.validate_json(finding))}
            for repo, name, finding in rows
        ]
        connection.execute(update, keys)
        last = keys[-1]
