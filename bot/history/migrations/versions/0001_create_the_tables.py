"""Create the tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

WHOLE = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "alerts",
        sa.Column("repo_id", WHOLE, autoincrement=False, nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("told", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("repo_id", "subject"),
    )
    op.create_table(
        "backfill_runs",
        sa.Column("id", WHOLE, autoincrement=True, nullable=False),
        sa.Column("repo_id", WHOLE, nullable=False),
        sa.Column("system", sa.Text(), nullable=False),
        sa.Column("locator", sa.Text(), nullable=False),
        sa.Column("done", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    with op.batch_alter_table("backfill_runs", schema=None) as batch_op:
        batch_op.create_index("backfill_runs_by_key", ["repo_id", "system", "locator"], unique=True)
        batch_op.create_index("backfill_runs_to_do", ["repo_id", "done", "id"], unique=False)

    op.create_table(
        "backfills",
        sa.Column("repo_id", WHOLE, autoincrement=False, nullable=False),
        sa.Column("since", sa.DateTime(), nullable=False),
        sa.Column("until", sa.DateTime(), nullable=False),
        sa.Column("listed_until", sa.DateTime(), nullable=False),
        sa.Column("listed", WHOLE, nullable=False),
        sa.Column("done", WHOLE, nullable=False),
        sa.Column("unread", WHOLE, nullable=False),
        sa.Column("problems", sa.Text(), nullable=False),
        sa.Column("finished", sa.Boolean(), nullable=False),
        sa.Column("comments_stale", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("repo_id"),
    )
    op.create_table(
        "bugs",
        sa.Column("repo_id", WHOLE, autoincrement=False, nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("finding", sa.Text(), nullable=False),
        sa.Column("exhibit", sa.Text(), nullable=False),
        sa.Column("first", sa.Text(), nullable=False),
        sa.Column("last_at", sa.DateTime(), nullable=False),
        sa.Column("ever_flipped", sa.Boolean(), nullable=False),
        sa.Column("probed", sa.Boolean(), nullable=False),
        sa.Column("marked", sa.Text(), nullable=True),
        sa.Column("muted", sa.Text(), nullable=True),
        sa.Column("issue_id", WHOLE, nullable=True),
        sa.Column("linked", sa.Text(), nullable=True),
        sa.Column("rate", sa.Text(), nullable=True),
        sa.Column("unreviewed", WHOLE, nullable=False),
        sa.PrimaryKeyConstraint("repo_id", "fingerprint"),
    )
    with op.batch_alter_table("bugs", schema=None) as batch_op:
        batch_op.create_index("bugs_by_issue", ["issue_id"], unique=False)
        batch_op.create_index(
            "bugs_by_mark",
            ["repo_id"],
            unique=False,
            sqlite_where=sa.text("marked IS NOT NULL"),
            postgresql_where=sa.text("marked IS NOT NULL"),
        )
        batch_op.create_index("bugs_to_review", ["repo_id", "unreviewed"], unique=False)

    op.create_table(
        "counted_runs",
        sa.Column("run_id", WHOLE, autoincrement=False, nullable=False),
        sa.Column("repo_id", WHOLE, nullable=False),
        sa.Column("counts", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("run_id"),
    )
    op.create_table(
        "decisions",
        sa.Column("repo_id", WHOLE, autoincrement=False, nullable=False),
        sa.Column("subject", sa.String(32), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("choice", sa.String(32), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("about", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("repo_id", "subject", "key"),
    )
    with op.batch_alter_table("decisions", schema=None) as batch_op:
        batch_op.create_index("decisions_by_choice", ["choice", "subject", "repo_id"], unique=False)
        batch_op.create_index("decisions_by_time", ["repo_id", "at"], unique=False)
        batch_op.create_index(
            "decisions_of_both", ["repo_id", "subject", "choice", "at"], unique=False
        )
        batch_op.create_index("decisions_of_choice", ["repo_id", "choice", "at"], unique=False)
        batch_op.create_index("decisions_of_subject", ["repo_id", "subject", "at"], unique=False)

    op.create_table(
        "deliveries",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    with op.batch_alter_table("deliveries", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_deliveries_at"), ["at"], unique=False)

    op.create_table(
        "failed_tests",
        sa.Column("job_id", WHOLE, autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("repo_id", WHOLE, nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("outcome", sa.String(32), nullable=False),
        sa.Column("victim", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("job_id", "name"),
    )
    with op.batch_alter_table("failed_tests", schema=None) as batch_op:
        batch_op.create_index("failed_tests_by_name", ["repo_id", "name", "at"], unique=False)

    op.create_table(
        "failures",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("envelope", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "issues",
        sa.Column("id", WHOLE, autoincrement=True, nullable=False),
        sa.Column("repo_id", WHOLE, nullable=False),
        sa.Column("lead", sa.Text(), nullable=False),
        sa.Column("number", WHOLE, nullable=True),
        sa.Column("state", sa.String(32), nullable=False),
        sa.Column("digest", sa.Text(), nullable=True),
        sa.Column("opened_at", sa.DateTime(), nullable=True),
        sa.Column("source_run", WHOLE, nullable=True),
        sa.Column("closed_at", sa.DateTime(), nullable=True),
        sa.Column("closed_by_us", sa.Boolean(), nullable=False),
        sa.Column("waived", sa.Boolean(), nullable=False),
        sa.Column("reopened_at", sa.DateTime(), nullable=True),
        sa.Column("due_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    with op.batch_alter_table("issues", schema=None) as batch_op:
        batch_op.create_index("issues_by_number", ["repo_id", "number"], unique=True)
        batch_op.create_index("issues_by_state", ["repo_id", "state"], unique=False)

    op.create_table(
        "jobs",
        sa.Column("id", WHOLE, autoincrement=True, nullable=False),
        sa.Column("run_id", WHOLE, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("repo_id", WHOLE, nullable=False),
        sa.Column("installation", WHOLE, nullable=False),
        sa.Column("run_at", sa.DateTime(), nullable=False),
        sa.Column("branch", sa.Text(), nullable=True),
        sa.Column("pull", WHOLE, nullable=True),
        sa.Column("sha", sa.Text(), nullable=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("family", sa.Text(), nullable=False),
        sa.Column("attempt", WHOLE, nullable=False),
        sa.Column("outcome", sa.String(32), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("seconds", WHOLE, nullable=False),
        sa.Column("runner", sa.Text(), nullable=True),
        sa.Column("pool", sa.Text(), nullable=True),
        sa.Column("soft_failed", sa.Boolean(), nullable=False),
        sa.Column("machine_fault", sa.Boolean(), nullable=True),
        sa.Column("clean", sa.Boolean(), nullable=False),
        sa.Column("log", sa.String(32), nullable=False),
        sa.Column("summary", sa.Text(), nullable=True),
        sa.Column("passed_tests", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    with op.batch_alter_table("jobs", schema=None) as batch_op:
        batch_op.create_index(
            "jobs_by_family",
            ["repo_id", "branch", "family", "run_at"],
            unique=False,
            sqlite_where=sa.text("branch IS NOT NULL"),
            postgresql_where=sa.text("branch IS NOT NULL"),
        )
        batch_op.create_index(
            "jobs_by_fault",
            ["repo_id", "at"],
            unique=False,
            sqlite_where=sa.text("machine_fault"),
            postgresql_where=sa.text("machine_fault"),
        )
        batch_op.create_index("jobs_by_key", ["run_id", "key"], unique=True)
        batch_op.create_index(
            "jobs_by_name",
            ["repo_id", "branch", "name", "run_at"],
            unique=False,
            sqlite_where=sa.text("branch IS NOT NULL"),
            postgresql_where=sa.text("branch IS NOT NULL"),
        )
        batch_op.create_index("jobs_by_pool", ["installation", "pool", "at"], unique=False)
        batch_op.create_index("jobs_by_runner", ["installation", "runner", "at"], unique=False)
        batch_op.create_index(
            "jobs_by_time",
            ["repo_id", "family", "at", "run_id", "outcome", "clean", "pull"],
            unique=False,
        )

    op.create_table(
        "posts",
        sa.Column("id", WHOLE, autoincrement=True, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("repo_id", WHOLE, nullable=True),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("progress", sa.String(32), nullable=False),
        sa.Column("ts", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("key"),
    )
    with op.batch_alter_table("posts", schema=None) as batch_op:
        batch_op.create_index("posts_by_topic", ["topic", "id"], unique=False)

    op.create_table(
        "probes",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "pulls",
        sa.Column("repo_id", WHOLE, autoincrement=False, nullable=False),
        sa.Column("number", WHOLE, autoincrement=False, nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("head_sha", sa.Text(), nullable=False),
        sa.Column("base", sa.Text(), nullable=False),
        sa.Column("state", sa.String(32), nullable=False),
        sa.Column("updated_at", sa.DateTime(), nullable=True),
        sa.Column("merge_sha", sa.Text(), nullable=True),
        sa.Column("comment_id", WHOLE, nullable=True),
        sa.Column("comment_digest", sa.Text(), nullable=True),
        sa.Column("explain_sha", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("repo_id", "number"),
    )
    with op.batch_alter_table("pulls", schema=None) as batch_op:
        batch_op.create_index("pulls_by_base", ["repo_id", "state", "base"], unique=False)
        batch_op.create_index("pulls_by_head", ["repo_id", "head_sha"], unique=False)

    op.create_table(
        "pursuits",
        sa.Column("repo_id", WHOLE, autoincrement=False, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("tries", WHOLE, nullable=False),
        sa.Column("asked_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("repo_id", "kind", "key"),
    )
    op.create_table(
        "repos",
        sa.Column("id", WHOLE, autoincrement=False, nullable=False),
        sa.Column("installation", WHOLE, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("default_branch", sa.Text(), nullable=False),
        sa.Column("private", sa.Boolean(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("config", sa.LargeBinary(), nullable=True),
        sa.Column("config_error", sa.Text(), nullable=True),
        sa.Column("removed_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    with op.batch_alter_table("repos", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_repos_name"), ["name"], unique=False)

    op.create_table(
        "requests",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("repo_id", WHOLE, nullable=True),
        sa.Column("number", WHOLE, nullable=True),
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("can_write", sa.Boolean(), nullable=False),
        sa.Column("heard_at", sa.DateTime(), nullable=False),
        sa.Column("commands", sa.Text(), nullable=False),
        sa.Column("said", sa.Text(), nullable=True),
        sa.Column("done", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    with op.batch_alter_table("requests", schema=None) as batch_op:
        batch_op.create_index("requests_by_person", ["person", "heard_at"], unique=False)
        batch_op.create_index("requests_by_repo", ["repo_id", "heard_at"], unique=False)

    op.create_table(
        "reruns",
        sa.Column("run_id", WHOLE, autoincrement=False, nullable=False),
        sa.Column("attempt", WHOLE, autoincrement=False, nullable=False),
        sa.Column("repo_id", WHOLE, nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("state", sa.String(32), nullable=False),
        sa.Column("asked_by", sa.Text(), nullable=True),
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("jobs", sa.Text(), nullable=True),
        sa.Column("helped", sa.Boolean(), nullable=True),
        sa.PrimaryKeyConstraint("run_id", "attempt"),
    )
    with op.batch_alter_table("reruns", schema=None) as batch_op:
        batch_op.create_index("reruns_by_time", ["repo_id", "at"], unique=False)

    op.create_table(
        "rulings",
        sa.Column("repo_id", WHOLE, autoincrement=False, nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("repo_id", "fingerprint", "subject"),
    )
    op.create_table(
        "runs",
        sa.Column("id", WHOLE, autoincrement=True, nullable=False),
        sa.Column("repo_id", WHOLE, nullable=False),
        sa.Column("system", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("workflow", sa.Text(), nullable=False),
        sa.Column("sha", sa.Text(), nullable=False),
        sa.Column("branch", sa.Text(), nullable=True),
        sa.Column("pull", WHOLE, nullable=True),
        sa.Column("pull_head", sa.Text(), nullable=True),
        sa.Column("attempt", WHOLE, nullable=False),
        sa.Column("outcome", sa.String(32), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("backfilled", sa.Boolean(), nullable=False),
        sa.Column("run", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    with op.batch_alter_table("runs", schema=None) as batch_op:
        batch_op.create_index(
            "runs_by_branch",
            ["repo_id", "branch", "workflow", "created_at"],
            unique=False,
            sqlite_where=sa.text("branch IS NOT NULL"),
            postgresql_where=sa.text("branch IS NOT NULL"),
        )
        batch_op.create_index("runs_by_commit", ["repo_id", "sha"], unique=False)
        batch_op.create_index("runs_by_key", ["repo_id", "system", "key"], unique=True)
        batch_op.create_index("runs_by_pull", ["repo_id", "pull", "pull_head"], unique=False)
        batch_op.create_index("runs_by_time", ["repo_id", "at"], unique=False)

    op.create_table(
        "sanitizes",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("repo_id", WHOLE, nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("test", sa.Text(), nullable=False),
        sa.Column("sha", sa.Text(), nullable=False),
        sa.Column("pull", WHOLE, nullable=True),
        sa.Column("issue", WHOLE, nullable=True),
        sa.Column("asker", sa.Text(), nullable=False),
        sa.Column("progress", sa.String(32), nullable=False),
        sa.Column("run", sa.Text(), nullable=True),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("attempt", WHOLE, nullable=False),
        sa.Column("result", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    with op.batch_alter_table("sanitizes", schema=None) as batch_op:
        batch_op.create_index("sanitizes_by_commit", ["repo_id", "sha"], unique=False)
        batch_op.create_index("sanitizes_by_time", ["repo_id", "at"], unique=False)

    op.create_table(
        "sicknesses",
        sa.Column("installation", WHOLE, autoincrement=False, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("machines", sa.Text(), nullable=False),
        sa.Column("faults", sa.Text(), nullable=False),
        sa.Column("alerted", sa.Boolean(), nullable=False),
        sa.Column("issue", WHOLE, nullable=True),
        sa.PrimaryKeyConstraint("installation", "key"),
    )
    op.create_table(
        "sightings",
        sa.Column("job_id", WHOLE, autoincrement=False, nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("repo_id", WHOLE, nullable=False),
        sa.Column("run_id", WHOLE, nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("tracked", sa.Boolean(), nullable=False),
        sa.Column("rank", WHOLE, nullable=False),
        sa.Column("finding", sa.Text(), nullable=False),
        sa.Column("flipped", sa.Boolean(), nullable=False),
        sa.Column("flip_url", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("job_id", "fingerprint"),
    )
    with op.batch_alter_table("sightings", schema=None) as batch_op:
        batch_op.create_index(
            "sightings_by_flip", ["repo_id", "fingerprint", "flipped", "at"], unique=False
        )
        batch_op.create_index(
            "sightings_by_place", ["repo_id", "fingerprint", "tracked", "at"], unique=False
        )
        batch_op.create_index("sightings_by_run", ["run_id"], unique=False)

    op.create_table(
        "statuses",
        sa.Column("repo_id", WHOLE, autoincrement=False, nullable=False),
        sa.Column("sha", sa.Text(), nullable=False),
        sa.Column("context", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("outcome", sa.String(32), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("locator", sa.Text(), nullable=True),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("repo_id", "sha", "context"),
    )
    op.create_table(
        "tallies",
        sa.Column("repo_id", WHOLE, autoincrement=False, nullable=False),
        sa.Column("measure", sa.String(32), nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", WHOLE, nullable=False),
        sa.PrimaryKeyConstraint("repo_id", "measure", "day", "name"),
    )
    with op.batch_alter_table("tallies", schema=None) as batch_op:
        batch_op.create_index(
            "tallies_by_name", ["name", "repo_id", "measure", "day", "value"], unique=False
        )

    op.create_table(
        "test_sets",
        sa.Column("repo_id", WHOLE, autoincrement=False, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.Column("used_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("repo_id", "digest"),
    )
    op.create_table(
        "wishes",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("run_id", WHOLE, nullable=False),
        sa.Column("attempt", WHOLE, nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("command", sa.Text(), nullable=False),
        sa.Column("asker", sa.Text(), nullable=False),
        sa.Column("granted", sa.Boolean(), nullable=False),
        sa.Column("settled", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    with op.batch_alter_table("wishes", schema=None) as batch_op:
        batch_op.create_index("wishes_by_run", ["run_id", "settled"], unique=False)

    op.create_table(
        "workers",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("beats", WHOLE, nullable=False),
        sa.Column("stopped", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "writes",
        sa.Column("id", WHOLE, autoincrement=True, nullable=False),
        sa.Column("installation", WHOLE, nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    with op.batch_alter_table("writes", schema=None) as batch_op:
        batch_op.create_index("writes_by_time", ["installation", "at"], unique=False)
