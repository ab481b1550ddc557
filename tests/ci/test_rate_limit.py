"""How long a rate limit's headers make us wait."""

import pytest

from bot.ci.rate_limit import RateLimit
from bot.models.errors import ThrottledError


def headers(scope, left, reset, limit=50):
    return {
        f"{scope}-Remaining": str(left),
        f"{scope}-Reset": str(reset),
        f"{scope}-Limit": str(limit),
    }


WAITS = {
    "the user's": (headers("RateLimit", 90, 50) | headers("RateLimit-User", 0, 12), 12),
    "the organisation's": (headers("RateLimit", 0, 8) | headers("RateLimit-User", 9, 40), 8),
    "both": (headers("RateLimit", 0, 8) | headers("RateLimit-User", 0, 40), 40),
    "a reset alone": ({"RateLimit-User-Reset": "5"}, 5),
    "never zero": ({"Retry-After": "0"}, 1),
    "no word": ({"Retry-After": "soon"}, 60),
    "an epoch by mistake": ({"RateLimit-Reset": "1790000000"}, 900),
}


@pytest.mark.parametrize(("answer", "seconds"), WAITS.values(), ids=WAITS)
def test_the_wait_after_a_refusal(answer, seconds):
    assert RateLimit("Buildkite").refusal(answer).seconds == seconds


def test_a_tenth_is_left_to_others_until_the_window_ends():
    now = [0.0]
    limit = RateLimit("Buildkite", lambda: now[0])
    limit.learn(headers("RateLimit-User", 7, 30))
    limit.spend()
    limit.spend()
    limit.learn(headers("RateLimit-User", 6, 30))  # the first answer does not count the second call
    now[0] = 10
    with pytest.raises(ThrottledError) as caught:
        limit.spend()
    assert caught.value.seconds == 20
    now[0] = 30
    limit.spend()
