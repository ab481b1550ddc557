import time

import pytest

from bot.github.limits import Limits
from bot.models.errors import ThrottledError


def wait_after(limits, headers):
    with pytest.raises(ThrottledError) as raised:
        limits.observe(429, headers, "")
    return round(raised.value.seconds)


def test_the_wait_doubles_until_a_call_succeeds(monkeypatch):
    now = [1000.0]
    monkeypatch.setattr(time, "time", lambda: now[0])
    limits = Limits()
    assert [wait_after(limits, {}), wait_after(limits, {})] == [60, 60]
    now[0] += 61
    assert wait_after(limits, {}) == 120
    now[0] += 121
    limits.check()
    limits.observe(200, {}, "")
    assert wait_after(limits, {}) == 60


SPENT = {"x-ratelimit-limit": "5000", "x-ratelimit-remaining": "0"}
ODD = {
    "no wait at all": ({"retry-after": "0"}, 1),
    "a wait of years": ({"retry-after": "999999999"}, 3600),
    "a date": ({"retry-after": "Fri, 25 Dec 2026 00:00:00 GMT"}, 60),
    "a reset in the past": (SPENT | {"x-ratelimit-reset": "5"}, 1),
    "a reset that is no number": (SPENT | {"x-ratelimit-reset": "soon"}, 60),
}


@pytest.mark.parametrize(("headers", "seconds"), ODD.values(), ids=ODD)
def test_odd_headers_give_a_sane_wait(headers, seconds):
    assert wait_after(Limits(), headers) == seconds
