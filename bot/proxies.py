"""The usual proxy variables, and the proxy that they choose for a URL."""

import os
from contextlib import suppress
from typing import Annotated

from pydantic import AfterValidator, SecretStr
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)
from yarl import URL

from bot.models.no_proxy import is_exempt


def _proxy_address(value: SecretStr) -> SecretStr:
    """Check a proxy's address. As in curl, one with no scheme is an HTTP proxy."""
    text = value.get_secret_value().strip()
    with suppress(ValueError):  # Its message would quote the password.
        url = URL(text if "://" in text else f"http://{text}")
        if url.scheme in ("http", "https") and url.host and url.raw_path_qs == "/":
            return SecretStr(str(url))
    raise ValueError("expected http://HOST:PORT or http://USER:PASSWORD@HOST:PORT, percent-encoded")


_Proxy = Annotated[SecretStr, AfterValidator(_proxy_address)]


class ProxySettings(BaseSettings):
    """We read these ourselves, because aiohttp's `trust_env` also sends `.netrc`'s passwords."""

    model_config = SettingsConfigDict(frozen=True, env_ignore_empty=True, hide_input_in_errors=True)

    http_proxy: _Proxy | None = None
    https_proxy: _Proxy | None = None
    no_proxy: str = ""

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """Let `https_proxy` win over `HTTPS_PROXY`, as it does in curl and pip."""
        lower = {name: os.getenv(name) for name in ProxySettings.model_fields if os.getenv(name)}
        return init_settings, InitSettingsSource(settings_cls, lower), env_settings, dotenv_settings

    def proxy_for(self, url: URL) -> URL | None:
        """Return the proxy that a request goes through, or None if it goes straight there."""
        proxy = self.https_proxy if url.scheme in ("https", "wss") else self.http_proxy
        if proxy is None or is_exempt(self.no_proxy, url.raw_host or "", url.port):
            return None
        return URL(proxy.get_secret_value())
