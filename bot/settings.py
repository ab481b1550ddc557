"""The operator's settings, from the environment and the file that `setup` writes."""

import os
import re
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveInt,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from yarl import URL

from bot import settings_file
from bot.models.config import Mode
from bot.models.privacy import SYSTEMS_WITH_PRIVATE_LOGS
from bot.proxies import ProxySettings

DATABASE_SCHEMES = ("sqlite", "postgres", "postgresql")
# Heroku's small plans allow 20: that is an old and a new server, `migrate`, `doctor` and a backup.
DEFAULT_CONNECTIONS = 8
MIN_CONNECTIONS = 5  # The heartbeat, the webhooks and the handlers need one each, and DBOS two.
_SERVER = re.compile(r"([^:/@]*(:[^@]*)?@)?(\[[^]]+\]|[^:/@?]*)(:[0-9]+)?([/?].*)?")


class SettingsError(ValueError):
    """The settings are invalid. Each line names a variable and its fault, but never its value."""


class UnusableFileError(SettingsError):
    """The settings file is missing or malformed, so no setting can be trusted."""


@lru_cache(maxsize=2)
def rsa_key(pem: str) -> RSAPrivateKey | None:
    """Load an RSA key, or return None. It is cached, since loading takes a tenth of a second."""
    try:
        key = load_pem_private_key(pem.encode(), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return None
    return key if isinstance(key, RSAPrivateKey) else None


def _web_address(value: str) -> str:
    url = URL(value)
    if url.scheme not in ("http", "https") or not url.host:
        raise ValueError("expected an address that starts with http:// or https://")
    if url.user or url.password:  # Addresses appear in comments, pages and errors.
        raise ValueError("expected no user or password in the address")
    return value.rstrip("/")


def _database_address(value: SecretStr) -> SecretStr:
    scheme, _, rest = value.get_secret_value().partition("://")
    if scheme not in DATABASE_SCHEMES or not rest:
        raise ValueError("expected sqlite:///FILE, postgres://... or postgresql://...")
    if scheme == "sqlite" and (not rest.startswith("/") or rest in ("/", "/:memory:")):
        raise ValueError("SQLite needs a file, as in sqlite:///warpwatch.db")
    # An unescaped @ would make part of a password the host or port, which errors quote.
    if scheme != "sqlite" and not _SERVER.fullmatch(rest):
        raise ValueError("expected postgresql://USER:PASSWORD@HOST:PORT/NAME, with %40 for an @")
    return value


def _token(value: object) -> str:
    token = (value.get_secret_value() if isinstance(value, SecretStr) else str(value)).strip()
    if not token:
        raise ValueError("is required, as GitHub gives even public logs only to a token")
    if not re.fullmatch(r"[!-~]+", token):
        raise ValueError("expected one word of plain characters")
    return token


def _repo_names(value: object) -> object:
    if not isinstance(value, str):
        return value
    names = [name.strip() for name in value.split(",") if name.strip()]
    if any(name.count("/") != 1 for name in names):
        raise ValueError("expected owner/repo names with commas between them")
    return names


def _system_names(value: object) -> object:
    if not isinstance(value, str):
        return value
    names = {name.strip().lower() for name in value.split(",") if name.strip()}
    if not names <= SYSTEMS_WITH_PRIVATE_LOGS:
        raise ValueError("expected jenkins, buildkite, or both with a comma between them")
    return names


_Systems = Annotated[frozenset[str], NoDecode, BeforeValidator(_system_names)]
_Mode = Annotated[Mode, BeforeValidator(lambda value: str(value).strip().lower())]
_Address = Annotated[str, AfterValidator(_web_address)]
_Repos = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_repo_names)]


class StorageSettings(BaseSettings):
    """The settings of a command that only opens the database."""

    model_config = SettingsConfigDict(
        frozen=True,
        extra="ignore",
        env_ignore_empty=True,
        hide_input_in_errors=True,
    )

    database_url: Annotated[SecretStr, AfterValidator(_database_address)] = SecretStr(
        "sqlite:///warpwatch.db"
    )
    warpwatch_database_connections: int = Field(default=DEFAULT_CONNECTIONS, ge=MIN_CONNECTIONS)


class SetupSettings(ProxySettings, StorageSettings):
    """The settings that exist before an App is registered. Only `setup` may lack their file."""

    host: str = "127.0.0.1"
    port: int = Field(default=8080, ge=0, le=65535)
    github_api_url: _Address = "https://api.github.com"
    warpwatch_url: _Address | None = None
    warpwatch_mode: _Mode = Mode.ACTIVE


class ServiceSettings(SetupSettings):
    """The settings that an App and a token have in common."""

    warpwatch_writes_per_minute: PositiveInt = 60  # GitHub allows 80 a minute.
    warpwatch_writes_per_hour: PositiveInt = 450  # GitHub allows 500 an hour.

    slack_bot_token: SecretStr | None = None
    slack_signing_secret: SecretStr | None = None
    slack_app_token: SecretStr | None = None
    slack_api_url: _Address = "https://slack.com/api"

    jenkins_url: _Address | None = None
    jenkins_user: str | None = None
    jenkins_token: SecretStr | None = None
    jenkins_repos: _Repos = ()

    buildkite_token: SecretStr | None = None
    buildkite_org: str | None = None
    buildkite_repos: _Repos = ()
    buildkite_api_url: _Address = "https://api.buildkite.com"

    warpwatch_publish_logs: _Systems = frozenset()

    @property
    def unpublished(self) -> frozenset[str]:
        """The CI systems whose private logs may not be quoted in public repositories."""
        return SYSTEMS_WITH_PRIVATE_LOGS - self.warpwatch_publish_logs

    @model_validator(mode="after")
    def _services_are_complete(self) -> Self:
        for given, needs in _NEEDS.items():
            if getattr(self, given, None) and not getattr(self, needs):
                raise ValueError(f"{given.upper()} needs {needs.upper()}")
        return self


class Settings(ServiceSettings):
    """The settings of the App."""

    github_app_id: str
    github_private_key: SecretStr | None = None
    github_private_key_path: Path | None = None
    github_webhook_secret: SecretStr
    github_client_id: str | None = None
    github_client_secret: SecretStr | None = None

    @property
    def private_key(self) -> str:
        """The App's key as PEM. A variable that must fit on one line may write breaks as `\\n`."""
        if self.github_private_key is not None:
            return self.github_private_key.get_secret_value().replace("\\n", "\n")
        if self.github_private_key_path is None:
            raise ValueError("GITHUB_PRIVATE_KEY or GITHUB_PRIVATE_KEY_PATH is required")
        try:
            return self.github_private_key_path.read_text("utf-8-sig", errors="replace")
        except OSError as error:
            raise ValueError(f"GITHUB_PRIVATE_KEY_PATH: {error.strerror}") from None

    @model_validator(mode="after")
    def _key_can_sign(self) -> Self:
        if rsa_key(self.private_key) is None:
            name = "GITHUB_PRIVATE_KEY" + ("" if self.github_private_key else "_PATH")
            raise ValueError(f"{name}: expected the App's RSA private key, in PEM form")
        return self


class TokenSettings(ServiceSettings):
    """The settings of the commands that need no App."""

    github_token: Annotated[SecretStr, BeforeValidator(_token)] = Field(
        default=SecretStr(""), validate_default=True
    )
    github_actions: bool = False
    """In a workflow, history is kept where anyone who can read the repository can read it."""
    github_workflow_ref: str | None = None
    """GitHub Actions sets this to `OWNER/REPO/.github/workflows/FILE@REF`."""


_NEEDS = {
    "github_client_id": "github_client_secret",
    "jenkins_token": "jenkins_user",
    "buildkite_token": "buildkite_org",
    "slack_signing_secret": "slack_bot_token",
    "slack_app_token": "slack_bot_token",
}

S = TypeVar("S", bound=BaseSettings)


def env_file() -> Path:
    return Path(os.environ.get("WARPWATCH_ENV_FILE") or ".env")


def load(kind: type[S], *, file: bool = True, **given: Any) -> S:
    """Load settings. `given` values win over the environment, which wins over the file."""
    in_environment = {name.lower() for name, value in os.environ.items() if value}
    saved = _from_file(kind) if file else {}
    given = {k: v for k, v in saved.items() if v and k not in in_environment} | given
    try:
        return kind(**given)
    except ValidationError as error:
        problems = []
        for fault in error.errors():
            said = "is required" if fault["type"] == "missing" else fault["msg"]
            names = [str(part).upper() for part in fault["loc"][:1]]
            problems.append(": ".join([*names, said.removeprefix("Value error, ")]))
        raise SettingsError("\n".join(problems).replace(": is required", " is required")) from None


def _from_file(kind: type[BaseSettings]) -> dict[str, str]:
    path, is_named = env_file(), bool(os.environ.get("WARPWATCH_ENV_FILE"))
    try:
        return settings_file.read(path, {*Settings.model_fields, *TokenSettings.model_fields})
    except settings_file.SettingsFileError as error:
        raise UnusableFileError(str(error)) from None
    except OSError as error:
        is_missing = isinstance(error, FileNotFoundError)
        # A folder called `.env` is usually a virtual environment.
        is_absent = (is_missing and not path.is_symlink()) or isinstance(error, IsADirectoryError)
        if (is_missing and kind is SetupSettings) or (is_absent and not is_named):
            return {}
        problem = "does not exist" if is_missing else f"cannot be read: {error.strerror}"
        raise UnusableFileError(f"WARPWATCH_ENV_FILE: {path} {problem}") from None
