"""A failure of the job's own server is the code's, and a failed download is the network's."""

import pytest

from bot.logs.lines import BLOCK_BYTES
from tests.logs.reading import actions, kinds, read, step

UNAVAILABLE = "HTTPError: 503 Server Error: Service Unavailable for url: "
REFUSED = "urllib.error.URLError: <urlopen error [Errno 111] Connection refused>"
RESET = "curl: (56) Recv failure: Connection reset by peer"
CUT = 'ChunkedEncodingError: ("Connection broken: InvalidChunkLength(got length 0)")'

OWN = {
    "a private address": UNAVAILABLE + "http://10.1.2.3:8000/v1",
    "a service's name": UNAVAILABLE + "http://frontend:8000/v1",
    "IPv6 loopback": "httpx.HTTPStatusError: '503 Service Unavailable' for url 'http://[::1]:8000'",
    "curl to a service": "curl: (7) Failed to connect to api port 8000 after 0 ms",
    "Go's dial": "dial tcp 192.168.0.12:8001: connect: connection refused",
    "an echoed address": f"+ curl -sS http://127.0.0.1:8000/v1\n{RESET}",
    "an address in a traceback": "urlopen('http://localhost:80')\nHTTP Error 500: Server Error",
    "a request after a download": f"Downloading a.bin\nPOST http://0.0.0.0:8000\n{RESET}",
    "a refusal from nowhere": REFUSED,
    "a stream that was cut": CUT,
}
OUTSIDE = {
    "a public host with a port": UNAVAILABLE + "http://mirror.example.org:8081/a",
    "a private mirror": UNAVAILABLE + "http://10.1.2.3/a",
    "a private registry": "dial tcp 10.1.2.3:443: connect: connection refused",
    "a download after a request": f"GET http://localhost:8000\nDownloading a.bin\n{RESET}",
    "a public host after a request": f"GET http://localhost:8000\n{UNAVAILABLE}https://a.org/b",
    "a download that was refused": f"Downloading a.bin\n{REFUSED}",
    "a download that was cut": f"in snapshot_download\n{CUT}",
    "a reset from nowhere": RESET,
}


@pytest.mark.parametrize("name", OWN)
def test_its_own_server_is_not_the_network(name):
    assert kinds(read(actions(step("ci", OWN[name], 1)))) in (["crash"], ["unknown"])


@pytest.mark.parametrize("name", OUTSIDE)
def test_another_server_is(name):
    assert kinds(read(actions(step("ci", OUTSIDE[name], 1)))) == ["infrastructure"]


def test_the_address_can_be_in_the_block_before():
    request = "+ curl http://localhost:8000\n"
    filler = "." * (BLOCK_BYTES - len(request) - 1) + "\n"
    assert kinds(read(filler + request + RESET)) == []
