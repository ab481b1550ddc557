"""Which URLs count as inside a server."""

from urllib.parse import unquote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from yarl import URL

from bot.ci.addresses import repository_of, segments_under

BASE = "https://ci.example.org/jenkins"

OUTSIDE = {
    "none": None,
    "empty": "",
    "another scheme": "http://ci.example.org/jenkins/job/a/1/",
    "another port": "https://ci.example.org:8443/jenkins/job/a/1/",
    "port zero": "https://ci.example.org:0/jenkins/job/a/1/",
    "a port that is no number": "https://ci.example.org:x/jenkins/job/a/1/",
    "a longer host": "https://ci.example.org.other.test/jenkins/job/a/1/",
    "our host as a user": "https://ci.example.org@other.test/jenkins/job/a/1/",
    "a user": "https://someone@ci.example.org/jenkins/job/a/1/",
    "a backslash": "https://ci.example.org\\.other.test/jenkins/job/a/1/",
    "no scheme": "//ci.example.org/jenkins/job/a/1/",
    "a longer prefix": "https://ci.example.org/jenkins-old/job/a/1/",
    "no prefix": "https://ci.example.org/job/a/1/",
    "dots": f"{BASE}/job/a/../../../job/b/1/",
    "one dot": f"{BASE}/job/./1/",
    "encoded dots": f"{BASE}/job/%2e%2E/1/",
    "twice encoded dots": f"{BASE}/job/%252e%252e/1/",
    "dots behind an encoded slash": f"{BASE}/job/a%2F..%2Fb/1/",
    "dots with a parameter": f"{BASE}/job/..;/1/",
    "an encoded backslash": f"{BASE}/job/a%5Cb/1/",
    "an empty segment": f"{BASE}//job/a/1/",
    "a line break": f"{BASE}/job/a\n/1/",
    "an encoded line break": f"{BASE}/job/a%0D%0A/1/",
    "a broken IPv6 host": "https://[ci.example.org/jenkins/job/a/1/",
    "endless": f"{BASE}/{'job/a/' * 1000}1/",
}


@pytest.mark.parametrize("url", OUTSIDE.values(), ids=OUTSIDE)
def test_outside(url):
    assert segments_under(BASE, url) is None


@pytest.mark.parametrize("base", [BASE, f"{BASE}/", "https://CI.example.org:443/jenkins"])
def test_inside(base):
    url = f"{BASE}/job/release%252F1.0/7/?page=tests#top"
    assert segments_under(base, url) == ["job", "release%252F1.0", "7"]


PIECES = ["/", "..", ".", "%2e", "%2f", "%25", "2e", "job", "@", "\\", "?", "#", ";", ":1", "-x"]


@settings(derandomize=True, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_what_is_inside_stays_inside_once_decoded_and_resolved(rest):
    if segments_under(BASE, BASE + rest) is not None:
        resolved = URL(unquote(unquote(BASE + rest)))
        assert (resolved.host, resolved.parts[1]) == ("ci.example.org", "jenkins")


@pytest.mark.parametrize(
    "remote",
    [
        "https://github.com/Acme/Kernels.git",
        "https://github.com/acme/kernels/",
        "git@github.com:acme/kernels",
        "ssh://git@github.com:22/acme/kernels.git",
    ],
)
def test_repository_of(remote):
    assert repository_of(remote) == "acme/kernels"
