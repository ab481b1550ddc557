"""The table of broken config files that someone has been told of."""

from sqlalchemy.orm import Mapped

from bot.history.tables.base import Base, Key

SHARED_FILE = 0
"""The `file` of the config file in the owner's `.github` repository."""


class ConfigNoticeRow(Base):
    """A config file that is broken now. The row is deleted once the file is mended."""

    __tablename__ = "config_notices"

    installation: Mapped[Key]
    file: Mapped[Key]
    """The id of the repository that has the file, or `SHARED_FILE`."""
    repo_id: Mapped[int]
    """The repository in which the notice is posted."""
    breakage: Mapped[str | None]
    """The `ConfigState.breakage` that has been told, or null while a write is unconfirmed."""
    issue: Mapped[int | None]
    marker: Mapped[str]
    """The marker by which the post is found if GitHub's answer to it was lost."""
