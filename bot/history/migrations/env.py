"""Runs Alembic on the connection that `schema` hands it."""

from typing import Literal

import sqlalchemy as sa
from alembic import context

from bot.history.schema import VERSION_TABLE
from bot.history.tables import Base


def _is_ours(name: str | None, kind: str, _parents: object) -> bool:
    """Hide DBOS's tables, which share a SQLite file with ours, or Alembic would drop them."""
    return kind != "table" or name in Base.metadata.tables


def _stored_type(kind: str, item: object, _context: object) -> str | Literal[False]:
    """Write only plain SQL types in a revision, so that our later changes cannot alter it."""
    if kind == "type" and isinstance(item, sa.TypeDecorator):
        return f"sa.{item.impl_instance!r}"
    if kind == "type" and isinstance(item, sa.Enum):
        return f"sa.String({item.length})"
    return False


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Base.metadata,
    version_table=VERSION_TABLE,
    include_name=_is_ours,
    render_item=_stored_type,
    render_as_batch=True,
)
context.run_migrations()
