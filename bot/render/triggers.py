"""Defuses phrases that bots would obey. Bots read raw text, so a code block is no protection."""

import re

BREAK = "\u200b"
"""A zero-width space. People see the same text, and no pattern matches across it."""

# Each match is broken after its first character. A break between two words would not do: Jenkins
# allows any punctuation there.
_ANYWHERE = re.compile(
    r"""(?=
      <!--
    | test\W++this\W++please | re-?run\W++tests | ok(?:ay)?\W++to\W++test
    | add\W++to\W++(?:white|allow)list
    | \b(?:jenkins|buildkite)[,:]?[ \t]++(?:re)?(?:test|build|run)[ \t]++(?:this|it|please)\b
    | \bbors:?[ \t]++(?:r[-+=]|try|merge|retry|delegate|cancel)
    | (?<![\w.~/]) / (?:
          warpwatch | rerun | retest | merge | lgtm | approve | rebase | backport | cherry-?pick
        | ok-to-test | ok(?:ay)?\ to\ test | azp | blossom-ci
      ) (?![\w/]|\.\w)
    | (?<!\w) @ (?:
          [\w-]++[:,]?[ \t]++/?[a-z]
        | [\w-]*?(?:bot|bors|machine|claude|codex|copilot|mergify|rabbit)
      )
    ).""",
    re.IGNORECASE | re.VERBOSE,
)

# Bots like Prow obey any `/word` that opens a line, so only well-known folders are left intact.
_OPENS_A_LINE = re.compile(
    r"^[ \t]*+/(?!(?:app|code|data|home|mnt|opt|repo|root|src|tmp|usr|work|workspace)$)"
    r"(?=[a-z][a-z0-9-]*+(?:\s|$))",
    re.IGNORECASE | re.MULTILINE,
)


def defuse(text: str, *, opens_line: bool = True) -> str:
    """Break markers, chat commands and other bots' phrases. Other text stays byte for byte."""
    if opens_line:
        text = _OPENS_A_LINE.sub(rf"\g<0>{BREAK}", text)
    return _ANYWHERE.sub(rf"\g<0>{BREAK}", text)
