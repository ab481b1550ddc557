"""Recognises a visit from this machine, by the person who ran `warpwatch scan --serve`."""

from contextlib import suppress
from ipaddress import ip_address

from aiohttp import hdrs, web
from yarl import URL

# A proxy or a tunnel on this machine brings other people's requests over loopback.
_PROXIED = (hdrs.FORWARDED, hdrs.VIA, hdrs.X_FORWARDED_FOR, hdrs.X_FORWARDED_HOST, "X-Real-IP")


def is_local(request: web.Request) -> bool:
    """Check the `Host` header too, since any web site can point its own name at loopback."""
    try:
        name = URL(f"//{request.headers.get(hdrs.HOST, '')}").host
    except ValueError:
        return False
    is_direct = not any(header in request.headers for header in _PROXIED)
    return is_direct and is_loopback(request.remote) and is_loopback(name)


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return ip_address(host or "").is_loopback
    return host == "localhost"
