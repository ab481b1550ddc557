"""Keep the advice on each rerun with what came of it, and the verdicts that did not stand."""

import json
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"

_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_OTHERWISE = "; otherwise it would rerun: "
# A stored decision shows its advice only by the wording of its reason.
_ADVICE_BY_WORDS = {
    "wait": ("the rerun waits until", "no open issue tracks"),
    "against": ("would probably fail again", "nothing shows why", "a rerun would"),
    "held": (
        *("went unread", " is off", "failed, more than", "this commit has used"),
        *("the day's budget", "is a draft", "has the label"),
    ),
}
_OBSERVING = ("mode: observe", "WARPWATCH_MODE=observe", "in observe mode")
_IDLE = "false, 0, 0, 0"
_COLUMNS = "run_id, attempt, repo_id, at, advice, reason, observed"
_COUNTED = "automatic, failed_seconds, saved_seconds, rerun_seconds"


def upgrade() -> None:
    op.add_column("assessments", sa.Column("settled", sa.Text(), nullable=True))
    op.create_table(
        "failed_attempts",
        sa.Column("run_id", _INTEGER, primary_key=True, autoincrement=False),
        sa.Column("attempt", _INTEGER, primary_key=True, autoincrement=False),
        sa.Column("repo_id", _INTEGER, nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("advice", sa.String(32), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("observed", sa.Boolean(), nullable=False),
        sa.Column("result", sa.String(32), nullable=True),
        sa.Column("automatic", sa.Boolean(), nullable=False),
        sa.Column("rerun_by", sa.Text(), nullable=True),
        sa.Column("failed_seconds", _INTEGER, nullable=False),
        sa.Column("saved_seconds", _INTEGER, nullable=False),
        sa.Column("rerun_seconds", _INTEGER, nullable=False),
    )
    by_result = ["repo_id", "result", "at", "saved_seconds"]
    op.create_index("failed_attempts_by_result", "failed_attempts", by_result)
    by_advice = ["repo_id", "advice", "at", "result", "observed"]
    op.create_index("failed_attempts_by_advice", "failed_attempts", by_advice)
    op.create_table(
        "reversals",
        sa.Column("id", _INTEGER, primary_key=True, autoincrement=True),
        sa.Column("repo_id", _INTEGER, nullable=False),
        sa.Column("sha", sa.Text(), nullable=False),
        sa.Column("pull", _INTEGER, nullable=False),
        sa.Column("branch", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("before", sa.Text(), nullable=False),
        sa.Column("after", sa.Text(), nullable=True),
        sa.Column("override", sa.Text(), nullable=True),
        sa.Column("mark", sa.String(32), nullable=True),
    )
    op.create_index("reversals_by_kind", "reversals", ["repo_id", "kind", "at"])
    op.create_index("reversals_by_fingerprint", "reversals", ["repo_id", "fingerprint"])
    op.create_table(
        "past_outages",
        sa.Column("repo_id", _INTEGER, primary_key=True, autoincrement=False),
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("issue", _INTEGER, primary_key=True, autoincrement=False),
        sa.Column("at", sa.DateTime(), nullable=False),
    )
    is_fault = sa.text("machine_fault")
    for column in ("pool", "runner"):
        op.create_index(
            f"faults_by_{column}",
            "jobs",
            ["repo_id", column, "at"],
            sqlite_where=is_fault,
            postgresql_where=is_fault,
        )
    _list_the_failed_attempts()


def _list_the_failed_attempts() -> None:
    """Add the past attempts with no result, which has their runs counted at the next start."""
    connection = op.get_bind()
    if advised := list(_past_advice(connection)):
        statement = f"""
            INSERT INTO failed_attempts ({_COLUMNS}, {_COUNTED})
            SELECT runs.id, :attempt, repo_id, created_at, :advice, :reason,
                :observed OR repos.observing OR COALESCE(observed_attempt, 0) >= :attempt, {_IDLE}
            FROM runs JOIN repos ON repos.id = repo_id WHERE runs.id = :run
        """
        connection.execute(
            sa.text(statement).bindparams(sa.bindparam("attempt", type_=_INTEGER)), advised
        )
    op.execute(f"""
        INSERT INTO failed_attempts (run_id, attempt, repo_id, at, observed, {_COUNTED})
        SELECT DISTINCT runs.id, jobs.attempt, runs.repo_id, runs.created_at, false, {_IDLE}
        FROM runs JOIN jobs ON jobs.run_id = runs.id
        WHERE runs.attempt > 1 AND jobs.attempt < runs.attempt AND jobs.outcome = 'failed'
        AND NOT EXISTS (
            SELECT 1 FROM failed_attempts AS known
            WHERE known.run_id = runs.id AND known.attempt = jobs.attempt
        )
    """)


def _past_advice(connection: sa.Connection) -> Iterator[dict[str, object]]:
    """Read the advice from each decision, latest first.

    Not every decision from observe mode says so. So all that came before one which does are taken
    to be from observe mode, in which nothing is saved.
    """
    query = "SELECT repo_id, subject, key, choice, reason FROM decisions ORDER BY at DESC, subject"
    observed = set()
    for repo_id, subject, key, choice, stored in connection.execute(sa.text(query)).all():
        if any(words in stored for words in _OBSERVING):
            observed.add(repo_id)
        if subject != "rerun":
            continue
        reason = json.loads(stored)
        for index, piece in enumerate(reason):
            if isinstance(piece, str) and piece.endswith(_OTHERWISE):
                choice, reason = "made", reason[index + 1 :]
        if advice := _advice(choice, reason):
            run, attempt = map(int, key.split(":"))
            row = {"run": run, "attempt": attempt, "advice": advice, "reason": json.dumps(reason)}
            yield row | {"observed": repo_id in observed}


def _advice(choice: str, reason: list[Any]) -> str | None:
    words = "".join(piece for piece in reason if isinstance(piece, str))
    if choice == "made":
        return None if "asked for it" in words else "rerun"
    fitting = (name for name, signs in _ADVICE_BY_WORDS.items() if any(s in words for s in signs))
    return next(fitting, None)
