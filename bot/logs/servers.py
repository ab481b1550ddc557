"""Decides whether a network error is about a server that the job itself started."""

from bot.logs.lazy import regex
from bot.logs.lines import Line

LOOK_BACK = 8 * 1024
"""This many bytes reach back through an HTTP client's traceback to the address."""

_OUTSIDE = regex(r"https://|HTTPSConn|TLS|SSL|[Pp]roxy|(?::|port[ =])(?:53|80|443)\b")
_HOST = regex(
    r"(?:http://|host='|connect to (?:host )?|dial tcp |Connecting to )([\w.-]++|\[[\da-f:]++\])"
    r"(:\d|', port=| port )?"
)
_PRIVATE = regex(r"(?:0|10|127|192\.168|172\.(?:1[6-9]|2\d|3[01]))\.[\d.]++$|[^.]++$")
_LOOPBACK = regex(r"localhost$|(?:0|127)\.|\[::1?\]")
# Only a package manager's request, or one for a package, shows that a private host is a mirror.
_PACKAGES = regex(
    r"/(?:simple|artifactory|nexus|dists|maven2|noarch|linux-64)/|(?<!/v2)/repository/"
    r"|/(?:manifests|blobs)/|\.(?:whl|deb|rpm|conda|jar|pom|crate|tgz|tar\.\w++)\b"
    r"|^npm |Could not transfer|CondaHTTPError|Could not install packages"
)
# A crashed local server causes these errors, and a public server seldom does.
_DIED = regex(r"[Cc]onnection refused|InvalidChunkLength")
_OWN_WORDS = tuple(
    before + host for before in (b"://", b"host='") for host in (b"localhost", b"127.0.", b"0.0.0.")
)
_DOWNLOAD_WORDS = (b"https://", b"ownload", b"urlretrieve", b"/pip/")


def is_own(line: Line) -> bool:
    """Whether the job's own server failed. If the line names no host, the text above decides."""
    if _OUTSIDE.search(line.text):
        return False
    if host := _HOST.search(line.text):
        mirror = _PACKAGES.search(line.text) and not _LOOPBACK.match(host[1])
        return bool(host[2] and _PRIVATE.match(host[1]) and not mirror)
    above = line.bytes_before(LOOK_BACK) + line.text.encode()
    own, download = (max(map(above.rfind, words)) for words in (_OWN_WORDS, _DOWNLOAD_WORDS))
    return own > download or (download < 0 and bool(_DIED.search(line.text)))
