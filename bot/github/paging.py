"""Asks for smaller pages of a listing that costs GitHub too much at the full size."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from yarl import URL

T = TypeVar("T")

PAGE_SIZE = 100
# Each size divides the one before it, so that a smaller page can start where a larger one did.
PAGE_SIZES = (PAGE_SIZE, 25, 5)


@dataclass(frozen=True)
class Page(Generic[T]):
    content: T
    size: int
    """How many entries were asked for."""
    following: URL | None


def page_size(url: URL) -> int:
    return _number(url, "per_page", default=PAGE_SIZE)


def smaller_sizes(url: URL) -> list[int]:
    size = page_size(url)
    return [each for each in PAGE_SIZES if each < size and size % each == 0]


def resized(url: URL, size: int) -> URL:
    """Return the URL of a page that starts at the same entry. A cursor marks that by itself."""
    skipped = (_number(url, "page", default=1) - 1) * page_size(url)
    url = url.update_query(per_page=size)
    return url.update_query(page=skipped // size + 1) if skipped else url


def _number(url: URL, name: str, *, default: int) -> int:
    value = url.query.get(name, "")
    return int(value) if value.isdecimal() and int(value) else default
