"""Rename tables, columns and indexes to the words that the code uses."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

TABLES = {
    "bugs": "fingerprints",
    "failures": "dead_letters",
    "posts": "outbox",
    "probes": "health_checks",
    "pursuits": "recovery_attempts",
    "requests": "command_requests",
    "rulings": "override_times",
    "sanitizes": "experiments",
    "sicknesses": "runner_outages",
    "tallies": "daily_counts",
    "wishes": "rerun_requests",
    "writes": "github_write_log",
}
COLUMNS = {
    "alerts": {"told": "last_state"},
    "command_requests": {"heard_at": "received_at", "said": "reply_digest"},
    "experiments": {"asker": "requester"},
    "fingerprints": {"exhibit": "example", "unreviewed": "pending_changes"},
    "issues": {"lead": "primary_fingerprint", "waived": "closed_by_override"},
    "rerun_requests": {"asker": "requester", "granted": "accepted", "settled": "reported"},
}


def upgrade() -> None:
    op.drop_index("bugs_by_mark")  # No query uses it.
    for old, new in TABLES.items():
        op.rename_table(old, new)
    for table, columns in COLUMNS.items():
        for old, new in columns.items():
            op.alter_column(table, old, new_column_name=new)
    for old, new in TABLES.items():
        _rename_indexes(old, new)


def _rename_indexes(old: str, new: str) -> None:
    """Give a renamed table's indexes and keys the names that they have in a new database."""
    inspector = sa.inspect(op.get_bind())
    for index in inspector.get_indexes(new):
        name = str(index["name"])
        if not index["unique"]:  # SQLite cannot rename an index, so it is made again.
            op.drop_index(name)
            op.create_index(name.replace(old, new, 1), new, list(map(str, index["column_names"])))
    keys = [inspector.get_pk_constraint(new), *inspector.get_unique_constraints(new)]
    for name in filter(None, (key["name"] for key in keys)):  # Only PostgreSQL names them.
        op.execute(f'ALTER INDEX "{name}" RENAME TO "{name.replace(old, new, 1)}"')
