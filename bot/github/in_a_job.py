"""Reads from GitHub inside a job, where the light install has no client but Python's own."""

import json
import re
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from http.client import HTTPException, HTTPMessage, HTTPResponse
from typing import Any, Self
from urllib import request
from urllib.error import HTTPError
from urllib.parse import urljoin, urlsplit

from bot.models.no_proxy import is_exempt

TIMEOUT_SECONDS = 20
PAUSE_SECONDS = 1.0
"""A call that fails for a reason that may pass is made once more, after this long."""
MAX_BYTES = 32 * 1024**2
"""This holds a page of a hundred issues with the longest bodies."""
MAX_PAGES = 30
MAX_REDIRECTS = 3

_JSON = "application/vnd.github+json"
_NEXT = re.compile(r'<([^>]+)>;\s*rel="next"')
_MOVED = (HTTPStatus.MOVED_PERMANENTLY, HTTPStatus.FOUND, HTTPStatus.TEMPORARY_REDIRECT)


class JobApiError(Exception):
    """GitHub did not give what was asked. The message is a clause, and holds no secret."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class _NoRedirects(request.HTTPRedirectHandler):
    """Python would send the token on to any host."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


@dataclass(frozen=True)
class JobApi:
    url: str
    repo: str
    token: str = field(repr=False)
    check: Callable[[], None]
    """This is called before each request, and raises if the job has been cancelled."""

    @classmethod
    def from_variables(
        cls, variables: Mapping[str, str], token: str, *, check: Callable[[], None]
    ) -> Self:
        url = (variables.get("GITHUB_API_URL") or "https://api.github.com").strip().rstrip("/")
        repo, token = variables.get("GITHUB_REPOSITORY", "").strip(), token.strip()
        if not token:
            raise JobApiError("GITHUB_TOKEN is not set, and there is no --quarantine FILE")
        if not re.fullmatch(r"[!-~]+", token):
            raise JobApiError("GITHUB_TOKEN holds a character that no token has")
        if not re.fullmatch(r"[\w.-]+/[\w.-]+", repo, re.ASCII):
            raise JobApiError("GITHUB_REPOSITORY is not set to OWNER/REPO")
        if not re.fullmatch(r"https?://[^/@\s]+(?:/\S*)?", url):
            raise JobApiError("GITHUB_API_URL is not an http or https address")
        return cls(url, repo, token, check)

    def get(self, path: str) -> Any:
        return _decoded(self._fetch(self.url + path, _JSON)[0])

    def file(self, repo: str, path: str) -> bytes:
        """Return a file of a repository's default branch."""
        url = f"{self.url}/repos/{repo}/contents/{path}"
        return self._fetch(url, "application/vnd.github.raw+json")[0]

    def every(self, path: str) -> Iterator[Any]:
        """Yield the entries of all of a list's pages."""
        url = self.url + path
        for _ in range(MAX_PAGES):
            body, headers = self._fetch(url, _JSON)
            page = _decoded(body)
            if not isinstance(page, list):
                raise JobApiError("GitHub's answer is not a list")
            yield from page
            if not (following := _NEXT.search(headers.get("Link", ""))):
                return
            url = following[1]
        raise JobApiError(f"a list has more than {MAX_PAGES} pages")

    def _fetch(self, url: str, accept: str) -> tuple[bytes, HTTPMessage]:
        try:
            return self._follow(url, accept)
        except JobApiError as error:
            if error.status and error.status < HTTPStatus.INTERNAL_SERVER_ERROR:
                raise
        time.sleep(PAUSE_SECONDS)
        return self._follow(url, accept)

    def _follow(self, url: str, accept: str) -> tuple[bytes, HTTPMessage]:
        """Follow a repository that has moved, but never to another address than the API's."""
        for _ in range(MAX_REDIRECTS + 1):
            self.check()
            if not url.startswith(f"{self.url}/"):
                raise JobApiError("GitHub pointed outside GITHUB_API_URL", HTTPStatus.FOUND)
            headers = {"Accept": accept, "Authorization": f"Bearer {self.token}"}
            asked = request.Request(url, headers=headers | {"User-Agent": "warpwatch"})
            try:
                with _opener(url).open(asked, timeout=TIMEOUT_SECONDS) as answer:
                    return self._body(answer), answer.headers
            except HTTPError as error:
                error.close()
                if error.code not in _MOVED:
                    asked_for = urlsplit(url).path
                    raise JobApiError(f"{asked_for} gave {error.code}", error.code) from None
                url = urljoin(url, error.headers.get("Location", ""))
            except OSError as error:
                reason = getattr(error, "reason", error)
                raise JobApiError(f"GitHub could not be reached ({reason})") from None
            except (HTTPException, ValueError) as error:  # Its text could quote a proxy's password.
                raise JobApiError(f"the call to GitHub failed ({type(error).__name__})") from None
        raise JobApiError("GitHub redirected too often", HTTPStatus.FOUND)

    def _body(self, answer: HTTPResponse) -> bytes:
        """Read an answer whole. One that trickles would never reach the socket's time limit."""
        body, deadline = bytearray(), time.monotonic() + TIMEOUT_SECONDS
        while chunk := answer.read1():
            self.check()
            body += chunk
            if len(body) > MAX_BYTES or time.monotonic() > deadline:
                raise JobApiError("GitHub's answer is too long or too slow")
        if answer.length:
            raise JobApiError("GitHub's answer was cut short")
        return bytes(body)


def _opener(url: str) -> request.OpenerDirector:
    proxies, parts = request.getproxies_environment(), urlsplit(url)
    port = parts.port or (443 if parts.scheme == "https" else 80)
    proxy = proxies.get(parts.scheme, "").strip()
    if not proxy or is_exempt(proxies.get("no", ""), parts.hostname or "", port):
        return request.build_opener(request.ProxyHandler({}), _NoRedirects)
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    return request.build_opener(request.ProxyHandler({parts.scheme: proxy}), _NoRedirects)


def _decoded(body: bytes) -> Any:
    try:
        return json.loads(body)
    except ValueError:
        raise JobApiError("GitHub's answer is not JSON") from None
