"""Running upkeep at a chosen time, and looking at all that is stored."""

from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import sqlalchemy as sa

from bot.history.tables import Base
from bot.service.maintenance import Maintenance, maintenance_tasks


async def maintain(bot, **later):
    """Now, or as if `timedelta(**later)` had passed."""
    when = datetime.now(UTC) + timedelta(**later)
    for work in await maintenance_tasks(bot.ctx, when) if later else [Maintenance()]:
        bot.queue.put(work)
    with patch.object(bot.ctx.github, "date", return_value=when):
        await bot.settle()


async def counts(bot, column, value):
    """How many rows hold that value, in each table where any does."""
    async with bot.ctx.db.read() as session:
        found = {
            table.name: await session.scalar(
                sa.select(sa.func.count()).where(table.c[column] == value)
            )
            for table in Base.metadata.sorted_tables
            if column in table.c
        }
    return {name: count for name, count in found.items() if count}


def dump(url):
    """Every value in every table, the queue's too, as text."""
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    rows = []
    with engine.connect() as connection:
        inspector = sa.inspect(connection)
        for schema in set(inspector.get_schema_names()) - {"information_schema"}:
            for name in inspector.get_table_names(schema):
                values = connection.execute(sa.text(f'SELECT * FROM "{schema}"."{name}"'))
                rows += [f"{name}: {tuple(row)}" for row in values]
    return "\n".join(rows)
