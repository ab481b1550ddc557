"""Checks whether a URL is inside a server, and which repository a clone URL names."""

import re
from urllib.parse import unquote, urlsplit

_DEFAULT_PORTS = {"http": 80, "https": 443}
# Servers and proxies disagree on what spaces, backslashes and control characters mean.
_PLAIN_URL = re.compile(r"[!-\[\]-~]{1,2048}")
# Jenkins encodes a branch's slash twice, and a careless proxy may decode the path once more.
_DECODING_ROUNDS = 3
_ESCAPE = re.compile(r"(^|/)\.\.?(/|;|$)|[\\\x00-\x1f\x7f]")


def segments_under(base: str, url: str | None) -> list[str] | None:
    """Return the encoded path segments of `url` below `base`, or None if it may lead elsewhere."""
    if not url or not _PLAIN_URL.fullmatch(url):
        return None
    try:
        if _origin(url) != _origin(base) or "@" in urlsplit(url).netloc:
            return None
    except ValueError:
        return None
    path, prefix = urlsplit(url).path, urlsplit(base).path.rstrip("/") + "/"
    if not path.startswith(prefix) or "//" in path or _may_escape(path):
        return None
    return [segment for segment in path.removeprefix(prefix).split("/") if segment]


def repository_of(remote: str) -> str:
    """Return `owner/name` in lower case from an HTTPS or SSH clone URL."""
    parts = re.split(r"[/:]", remote.lower().rstrip("/").removesuffix(".git"))
    return "/".join(parts[-2:])


def _origin(url: str) -> tuple[str, str | None, int | None]:
    parts = urlsplit(url)
    port = _DEFAULT_PORTS.get(parts.scheme) if parts.port is None else parts.port
    return parts.scheme, parts.hostname, port


def _may_escape(path: str) -> bool:
    for _ in range(_DECODING_ROUNDS):
        path = unquote(path)
    return _ESCAPE.search(path) is not None
