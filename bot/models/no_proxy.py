"""Which hosts `NO_PROXY` exempts. The light install needs this too, so it uses no package."""

from contextlib import suppress
from ipaddress import ip_address, ip_network


def is_exempt(no_proxy: str, host: str, port: int | None) -> bool:
    entries = no_proxy.lower().replace(",", " ").split()
    return any(_exempts(entry, host, port) for entry in entries)


def _exempts(entry: str, host: str, port: int | None) -> bool:
    """Whether an entry is `*`, the host's network, or the host or a domain above it."""
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    host = f"[{host}]" if ":" in host else host.rstrip(".")
    domain = "." + entry.lstrip("*").strip(".")
    return entry == "*" or f".{host}".endswith(domain) or f".{host}:{port}".endswith(domain)
