"""Links to GitHub that people give. They are only parsed: requests go to `GITHUB_API_URL`."""

from bot.github.app import API_URL

REPO_URL = r"(?:https?://)?(?P<host>[\w.:\[\]-]+)/(?P<repo>[\w.-]+/[\w.-]+)"


def why_not_ours(host: str, api_url: str) -> str | None:
    """Say why a link's repository cannot be on this API, where one of its name may be another's."""
    if api_url == API_URL and host.lower().removeprefix("www.") != "github.com":
        return f"set GITHUB_API_URL to the API of {host}"
    return None
