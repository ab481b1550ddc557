"""The query string of a page, a plot or a JSON answer."""

from typing import Annotated

from aiohttp import web
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from bot.history.health.failures import Show
from bot.history.health.scope import Paging
from bot.history.readings import MAX_TEST_NAME_LENGTH
from bot.models.decisions import Choice, Subject
from bot.web.dashboard.responses import ProblemError

MAX_DAYS = 90  # This is half of the history that is kept, and as many bars as a phone can show.
MAX_PAGES = 1000
MAX_PER_PAGE = 100


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("no name holds a NUL character")
    return text


_Name = Annotated[str, Field(max_length=MAX_TEST_NAME_LENGTH), AfterValidator(_storable)]


class PageQuery(BaseModel):
    """A page's parameters. Unknown ones are ignored, since mail and chat programs add their own."""

    model_config = ConfigDict(frozen=True)

    days: int = Field(default=30, ge=1, le=MAX_DAYS)
    page: int = Field(default=1, ge=1, le=MAX_PAGES)
    per_page: int = Field(default=25, ge=1, le=MAX_PER_PAGE)
    show: Show = Show.ALL
    subject: Subject | None = None
    choice: Choice | None = None
    q: _Name = ""
    name: _Name = ""
    narrow: bool = False
    """Draw a plot for a phone."""

    @property
    def paging(self) -> Paging:
        return Paging(self.page, self.per_page)


def parse_query(request: web.Request) -> PageQuery:
    try:
        return PageQuery.model_validate(
            {name: value for name, value in request.query.items() if value}
        )
    except ValidationError as error:
        fault = error.errors()[0]
        reason = fault["msg"].removeprefix("Value error, ")
        raise ProblemError(400, f"Bad value for {fault['loc'][0]}: {reason}.") from None
