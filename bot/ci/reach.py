"""How far away a server can be reached from, as far as its address shows."""

import asyncio
import ipaddress
from enum import IntEnum

from yarl import URL

LOOK_UP_SECONDS = 5  # This is as long as we wait to connect to a CI server.


class Reach(IntEnum):
    THIS_MACHINE = 1
    PRIVATE_NETWORK = 2
    INTERNET = 3


async def reaches_as_far(url: str, *, as_url: str) -> bool:
    """Say whether whoever can reach `as_url` can reach `url`. A name that is not found cannot."""
    reach = await _reach(url)
    if reach is None:
        return False
    return reach is Reach.INTERNET or reach >= (await _reach(as_url) or Reach.INTERNET)


async def addresses_of(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None)
    return [str(address[0]) for *_, address in found]


async def _reach(url: str) -> Reach | None:
    try:
        async with asyncio.timeout(LOOK_UP_SECONDS):
            addresses = await addresses_of(URL(url).raw_host or "")
    except (OSError, UnicodeError):
        return None
    return min(map(_reach_of, addresses), default=None)


def _reach_of(text: str) -> Reach:
    address = ipaddress.ip_address(text)
    if address.is_loopback:
        return Reach.THIS_MACHINE
    return Reach.INTERNET if address.is_global else Reach.PRIVATE_NETWORK
