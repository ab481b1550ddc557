"""Takes credentials out of text before it is stored or shown."""

import re

REDACTED = "[redacted]"

# Neither pattern can backtrack far. Each opens with the letters that a match can start with,
# which makes the search several times faster. Extend those when you add a kind of secret.
_WHOLE = re.compile(
    r"""(?=[-Abeghnpsx])(?:
      -----BEGIN[A-Z ]{0,30}PRIVATE\ KEY[A-Z ]{0,10}-----
        (?s:.*?)(?:-----END[A-Z ]{0,50}-----|\Z)
    | (?<![A-Za-z0-9])(?:
        gh[pousr]_[A-Za-z0-9_.-]{16,}+ | github_pat_\w{20,}+ | glpat-[\w-]{16,}+
      | xox[a-z][-.][\w.-]{10,}+ | xapp-[\w-]{10,}+
      | (?:AKIA|ASIA)[A-Z0-9]{16}
      | bk[a-z]{1,4}_[A-Za-z0-9_.-]{30,}+
      | hf_[A-Za-z0-9]{30,}+ | nvapi-[\w-]{30,}+ | sk-[\w-]{32,}+ | AIza[\w-]{35}
      | pypi-AgE[\w-]{30,}+ | npm_[A-Za-z0-9]{36}
    )
    | (?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8,}+(?:\.[\w-]*+)?
    | hooks\.slack\.com/[\w/-]{20,}+
    )""",
    re.VERBOSE,
)
_AFTER_A_LABEL = re.compile(
    r"""(?=[-:?&abpst])(
      ://(?=[^\s/@]{1,1000}+@)
    | [?&](?:sig|signature|x-(?:amz|goog)-(?:signature|credential|security-token)|jwt|key)=
    | authorization["']?\s{0,3}[:=]\s{0,3}["']?(?:(?:bearer|basic|token)\s{1,3})?
    | \bbearer\s(?=[\w.~+/-]{16})
    | (?:password|passwd|secret|token|api[_-]?key|access[_-]?key|(?:secret|private)[_-]?key)
        (?:=["']? | ["']\s?[:=]\s?["'] | \s=\s["'] | :\s(?=[\w+/=.-]{16})(?=[^\s\d]{0,40}\d))
    | --(?:password|token|api-key)\s(?!-)
    )(?:(?<=://)[^\s/@]++ | (?<=")[^"\n]++ | (?<=')[^'\n]++ | [^\s&"'=][^\s&"']*+)""",
    re.VERBOSE | re.IGNORECASE,
)
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def redact(text: str) -> str:
    return _AFTER_A_LABEL.sub(rf"\1{REDACTED}", _WHOLE.sub(REDACTED, text))


def safe(text: str, limit: int) -> str:
    """Redact text and then cut it to `limit`, so that a cut never leaves half a secret."""
    text = redact(_UNPRINTABLE.sub("", text))
    return text if len(text) <= limit else text[: limit - 1] + "…"
