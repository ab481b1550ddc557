"""Finds the file that configures a repository: its own, or else its owner's."""

import hashlib
import re
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

import structlog
from cachetools import TTLCache

from bot.config import CONFIG_PATH, Config
from bot.config_file import ConfigError, parse_config
from bot.github.app import GitHub
from bot.github.config import SharedRepo
from bot.logs.secrets import redact
from bot.models.config import ConfigState, Mode, is_shared_repo, shared_repo_name
from bot.models.errors import RefusedError, UnavailableError
from bot.models.repos import Repo

# Most runs are green, and a missing file costs a call each time. A change waits at most this long.
SHARED_FILE_SECONDS = 60
CACHED_OWNERS = 256

_LINE_NUMBER = re.compile(r"\bline \d+")

log = structlog.get_logger()


class SharedFileUnavailableError(UnavailableError):
    """GitHub did not answer about the owner's file."""


class _SharedFile(NamedTuple):
    """What was found when an owner's `.github` repository was last read."""

    found: ConfigState
    has_repo: bool
    """The owner has a `.github` repository that we can see, where a push could change the file."""


@dataclass(frozen=True)
class ConfigFiles:
    """Reads config files. It remembers each owner's for a minute, for all its repositories."""

    _recent: TTLCache[tuple[int, str], _SharedFile] = field(
        default_factory=lambda: TTLCache(CACHED_OWNERS, SHARED_FILE_SECONDS)
    )
    just_read: TTLCache[int, bool] | None = None
    """In a pass of `sync`, the repositories whose last look will do for all the events found."""

    @classmethod
    def for_a_pass(cls) -> "ConfigFiles":
        return cls(just_read=TTLCache(CACHED_OWNERS, SHARED_FILE_SECONDS))

    async def read(
        self, github: GitHub, repo: Repo, known: ConfigState, *, urgent: bool = True
    ) -> ConfigState:
        """Look at a repository's file again. Unless `urgent`, a recent look at the owner's will do.

        A file that is broken or cannot be read leaves the last good one in force.
        """
        if self.just_read and repo.id in self.just_read and not known.is_unread:
            return known
        if is_shared_repo(repo):  # It may be new, or have had a push.
            self._recent.pop(_owner(repo), None)
        try:
            own = await github.repo(repo).code.file(CONFIG_PATH)
        except RefusedError as error:
            found = ConfigState(inherited=known.inherited, error=redact(str(error)))
        else:
            if own is not None or is_shared_repo(repo):
                found = _checked(own or b"")
            else:
                found = await self._inherit(github, repo, known, urgent=urgent)
        if found.error:
            log.warning("config file not used", repo=repo.name, problem=found.error)
        if self.just_read is not None:
            self.just_read[repo.id] = True
        return _keeping_last_good(known, found)

    async def _inherit(
        self, github: GitHub, repo: Repo, known: ConfigState, *, urgent: bool
    ) -> ConfigState:
        """Return the state of the owner's file, for a repository that has none of its own."""
        name, look = shared_repo_name(repo), self._recent.get(_owner(repo))
        # Another process may have stored a newer file, so ours may only confirm what is stored.
        if (
            look
            and not (urgent and look.has_repo)
            and _keeping_last_good(known, look.found) == known
        ):
            return look.found
        try:
            look = self._recent[_owner(repo)] = await _read_shared(SharedRepo(github, repo), name)
        except UnavailableError as error:
            raise SharedFileUnavailableError(str(error)) from None
        except RefusedError as error:
            if known.inherited and not known.uses_shared_file:
                return known  # The owner had no file, and an error would be about nothing.
            return ConfigState(inherited=True, error=f"{name}: {redact(str(error))}")
        if known.inherited and observes(known) and not look.has_repo:
            # It may only have turned private, and that must not start any writes.
            return ConfigState(inherited=True, error=f"{name} can no longer be read")
        return look.found


def _owner(repo: Repo) -> tuple[int, str]:
    return repo.installation, shared_repo_name(repo).lower()


async def _read_shared(shared: SharedRepo, name: str) -> _SharedFile:
    source = await shared.config()
    found = replace(_checked(source or b""), inherited=True)
    if source is not None and not (found.error or _parse(source).signatures):
        return _SharedFile(found, has_repo=True)
    described = await shared.describe()
    if source is None:
        return _SharedFile(found, has_repo=described is not None)
    private = described is None or described.private
    if found.error:
        problem = "it is private, so `warpwatch doctor` has the reason" if private else found.error
        return _SharedFile(replace(found, error=f"{name}: {problem}"), has_repo=True)
    return _SharedFile(replace(found, private=private), has_repo=True)


def _checked(source: bytes) -> ConfigState:
    """Parse a file, and return it as the last good one, or else its error."""
    try:
        _parse(source)
    except ConfigError as error:
        problem = redact(str(error))
        # An edit that only moves a mistake to another line has not broken the file again.
        return ConfigState(error=problem, breakage=_digest(_LINE_NUMBER.sub("", problem)))
    return ConfigState(last_good=source)


def _keeping_last_good(known: ConfigState, found: ConfigState) -> ConfigState:
    """Return what was found, with the last good file still in force if that is broken."""
    if found.last_good is not None:
        return found
    return replace(found, last_good=known.last_good, private=known.private)


def observes(state: ConfigState) -> bool:
    return stored_config(state.last_good).mode is Mode.OBSERVE


def config_in_force(state: ConfigState, repo: Repo) -> Config:
    if state.last_good and state.private and not repo.private:
        return _without_its_words(state.last_good)
    return stored_config(state.last_good)


def stored_config(source: bytes | None) -> Config:
    """Parse a stored config file. A repository with no valid file yet is only observed."""
    return Config(mode=Mode.OBSERVE) if source is None else _parse(source)


_parse = lru_cache(maxsize=256)(parse_config)


@lru_cache(maxsize=256)
def _without_its_words(source: bytes) -> Config:
    """Keep a private file's signatures working, but not the names and advice that posts quote."""
    config = _parse(source)
    entries = tuple(
        entry.model_copy(update={"name": f"signature-{_digest(entry.name)}", "advice": None})
        for entry in config.signature_entries
    )
    return config.model_copy(update={"signature_entries": entries})


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
