"""Column types that behave alike on SQLite and PostgreSQL."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Any, ClassVar

import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlalchemy.orm import DeclarativeBase, mapped_column

# SQLite auto-increments only a column of exactly the type INTEGER, which there has 64 bits.
_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

Serial = Annotated[int, mapped_column(_INTEGER, primary_key=True, autoincrement=True)]
Key = Annotated[int, mapped_column(_INTEGER, primary_key=True, autoincrement=False)]
TextKey = Annotated[str, mapped_column(sa.Text, primary_key=True)]


class Moment(sa.TypeDecorator[datetime]):
    """A time that is stored in UTC and read back with its time zone."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value.astimezone(UTC).replace(tzinfo=None) if value else None

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value.replace(tzinfo=UTC) if value else None


class Json(sa.TypeDecorator[Any]):
    """A value stored as JSON. Rows outlive releases, so give each new field a default."""

    impl = sa.Text
    cache_ok = True

    def __init__(self, shape: Any) -> None:
        super().__init__()
        self.shape = shape
        self._adapter: TypeAdapter[Any] = TypeAdapter(shape)

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return None if value is None else self._adapter.dump_json(value).decode()

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return None if value is None else self._adapter.validate_json(value)


class Base(DeclarativeBase):
    type_annotation_map: ClassVar = {
        int: _INTEGER,
        str: sa.Text(),
        datetime: Moment(),
        StrEnum: sa.Enum(
            StrEnum, native_enum=False, length=32, values_callable=lambda kind: list(map(str, kind))
        ),
    }
