"""Finds the issues that a pull request says it fixes.

https://docs.github.com/en/issues/tracking-your-work-with-issues/using-issues/linking-a-pull-request-to-an-issue
"""

import re

MAX_CLAIMS = 20  # No real pull request fixes more.

_REPO = r"[\w.-]{1,100}/[\w.-]{1,100}"
_CLAIM = re.compile(
    r"(?<![^\W_])(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)[*_]{0,3}"
    r"(?::[*_]{0,3}[ \t]{0,9}|[ \t]{1,9})"
    r"(?:\[[^][\n]{0,200}\]\(|<)?"
    rf"(?:(?P<short>{_REPO})?#|GH-|https?://(?P<long>[\w.:-]{{1,200}}/{_REPO})/issues/)"
    r"(?P<number>[1-9][0-9]{0,8})(?![^\W_])",
    re.IGNORECASE | re.ASCII,
)
# Templates keep an example in an HTML comment, and GitHub links nothing in one, or in code.
_NOT_PROSE = re.compile(
    r"<!--.*?(?:-->|\Z)|^ {0,3}(?P<fence>```|~~~).*?(?:^ {0,3}(?P=fence)|\Z)|`[^`\n]*+`",
    re.DOTALL | re.MULTILINE,
)


def claimed_fixes(text: str, repo_url: str) -> tuple[int, ...]:
    """Return the repository's own issues that follow one of GitHub's closing keywords."""
    here = repo_url.lower()
    numbers = (
        int(claim["number"])
        for claim in _CLAIM.finditer(_NOT_PROSE.sub("\n", text))
        if not (named := claim["short"] or claim["long"]) or here.endswith(f"/{named.lower()}")
    )
    return tuple(dict.fromkeys(numbers))[:MAX_CLAIMS]
