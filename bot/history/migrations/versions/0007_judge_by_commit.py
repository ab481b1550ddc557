"""Order each tracked branch's results by commit, and keep what the vetoes need."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_TRACKED = sa.text("branch IS NOT NULL")


def upgrade() -> None:
    _create_tables()
    for table, names in {
        "pulls": (
            *("base_sha", "branch", "reached"),
            *("changed_files", "changed_files_of", "early_edits"),
        ),
        "jobs": ("claim",),
        "runs": ("tested", "base_sha"),
        "fingerprints": ("symptom",),
    }.items():
        for name in names:
            op.add_column(table, sa.Column(name, sa.Text(), nullable=True))
    op.add_column("pulls", sa.Column("stranger", sa.Boolean(), nullable=True))
    op.add_column("jobs", sa.Column("landed_at", sa.DateTime(), nullable=True))
    for name in ("verdict", "awaits"):
        op.add_column("assessments", sa.Column(name, sa.String(32), nullable=True))
    for table, name in (("pulls", "fork"), ("pulls", "stacked"), ("jobs", "tolerated")):
        op.add_column(
            table, sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false())
        )
    op.create_index("fingerprints_by_symptom", "fingerprints", ["repo_id", "symptom"])
    op.drop_index("jobs_by_name", "jobs")
    op.drop_index("jobs_by_family", "jobs")
    _order_the_past_by_its_runs()
    for column in ("name", "family"):
        op.create_index(
            f"jobs_by_{column}",
            "jobs",
            ["repo_id", "branch", column, "landed_at", "run_at"],
            sqlite_where=_TRACKED,
            postgresql_where=_TRACKED,
        )


def _create_tables() -> None:
    whole_number = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "branch_commits",
        sa.Column("repo_id", whole_number, primary_key=True, autoincrement=False),
        sa.Column("branch", sa.Text(), primary_key=True),
        sa.Column("sha", sa.Text(), primary_key=True),
        sa.Column("landed_at", sa.DateTime(), nullable=False),
        sa.Column("placement", sa.String(32), nullable=False),
    )
    op.create_index("branch_commits_in_order", "branch_commits", ["repo_id", "branch", "landed_at"])
    op.create_table(
        "tolerated_jobs",
        sa.Column("repo_id", whole_number, primary_key=True, autoincrement=False),
        sa.Column("workflow", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("tolerated", sa.Boolean(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
    )


def _order_the_past_by_its_runs() -> None:
    """Each run's own commit was its branch's tip, so the first runs give the commits' order."""
    op.execute(
        "INSERT INTO branch_commits (repo_id, branch, sha, landed_at, placement)"
        " SELECT repo_id, branch, sha, MIN(created_at), 'compared' FROM runs"
        " WHERE branch IS NOT NULL GROUP BY repo_id, branch, sha"
    )
    op.execute(
        "UPDATE jobs SET landed_at = COALESCE((SELECT c.landed_at FROM branch_commits c"
        " WHERE c.repo_id = jobs.repo_id AND c.branch = jobs.branch AND c.sha = jobs.sha), run_at)"
        " WHERE branch IS NOT NULL"
    )
    op.execute(
        "UPDATE pulls SET reached = base WHERE state = 'merged' AND ("
        " base = (SELECT default_branch FROM repos WHERE repos.id = pulls.repo_id) OR EXISTS ("
        " SELECT 1 FROM branch_commits c"
        " WHERE c.repo_id = pulls.repo_id AND c.branch = pulls.base))"
    )
