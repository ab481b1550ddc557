"""Links to GitHub that people give. They are only parsed: requests go to `GITHUB_API_URL`."""

from bot.github.app import API_URL

REPO_URL = r"(?:https?://)?(?P<host>[\w.:\[\]-]+)/(?P<repo>[\w.-]+/[\w.-]+)"


def host_mismatch(host: str, api_url: str) -> str | None:
    """Say what to do if a link is not to github.com, but the API is github.com's.

    A repository of the same name there could be someone else's.
    """
    if api_url == API_URL and host.lower().removeprefix("www.") != "github.com":
        return f"set GITHUB_API_URL to the API of {host}"
    return None
