"""Tells a log from a report, an archive, and the things that get saved in a log's place."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto

from bot.logs.lines import is_binary
from bot.logs.secrets import safe
from bot.reading.streams import CHUNK_BYTES, decoded

HEAD_BYTES = 8192
"""This is enough to tell what a file is, even after a licence in a comment."""
MAX_QUOTED = 120
TOOL_FOLDERS = frozenset(
    {".git", ".hg", ".svn", "__MACOSX", "__pycache__", ".pytest_cache", ".mypy_cache"}
    | {".ruff_cache", ".venv", "node_modules", "site-packages"}
)
"""These folders belong to tools that keep no job's output in them."""

_PACKED = r"(?:\.(?:gz|bz2|xz|zst))*+\Z"
_LOG_NAME = re.compile(rf"(?i)\.(?:log|txt|out|err|stdout|stderr)(?:[.-][\d-]++)?{_PACKED}")
_XML_NAME = re.compile(rf"(?i)\.(?:xml|trx){_PACKED}")
_ARCHIVE_NAME = re.compile(r"(?i)\.(?:zip|tar|t[gx]z|tbz2?|tzst|gz|bz2|xz|zst|7z|rar|lz4|br)\Z")
# Code and documents quote errors that never happened, and packages are archives with no log.
_OTHER_NAME = re.compile(
    r"(?i)(?:\.(?:[ch](?:c|h|pp|xx)?|cuh?|hip|inl|ptx|f90|py[icx]?|pxd|ipynb|[jt]sx?|css|map|java"
    r"|scala|kt|cs|rs|go|jl|rb|pl|(?:ba)?sh|ps1|bat|cmake|make|mk|ninja|bzl|gradle|in|patch|diff"
    r"|md|rst|html?|svg|pdf|png|jpe?g|gif|docx|xlsx|ya?ml|toml|ini|cfg|lock|[ct]sv|gcov|lcov"
    r"|so(?:\.\d++)*+|a|o|obj|dll|exe|cubin|bin|class|whl|jar|egg|conda|nupkg|deb|rpm|pth?|np[yz]"
    r"|ckpt|safetensors|onnx|parquet|nsys-rep|ncu-rep|sqlite)"
    r"|(?:^|/)(?:readme|licen[cs]e|notice|makefile|dockerfile|jenkinsfile|cmakelists\.txt"
    rf"|\.git\w++|\.ds_store|\.coverage|\._[^/]*+)){_PACKED}"
)
_OTHER_PACKING = {
    b"7z\xbc\xaf\x27\x1c": "7-Zip", b"Rar!\x1a\x07": "RAR", b"\x04\x22\x4d\x18": "LZ4",
    b"\x1f\x9d": "compress", b"LZIP\x01": "lzip", b"\x5d\0\0": "lzma", b"\x89LZO\0": "lzop",
}  # fmt: skip
_BINARY = (b"\x7fELF", b"%PDF-", b"\x89PNG", b"\xff\xd8\xff", b"SQLite format 3\0")
_TAR_MAGIC_AT = 257

_PROLOG = re.compile(r"\s*+<(?:\?xml|!--|(?i:!doctype)|testsuite|ComputeSanitizerOutput)")
_ELEMENT = re.compile(r"\s*+<[A-Za-z][\w:.-]*+(?:\s++[\w:.-]++=[^<>]*+)?\s*+/?>\s*+(?:<|\Z)")
_ROOT = re.compile(r"(?:\s++|<\?.*?\?>|<!--.*?-->|<![^<>]*+>)*+<(?:[\w.-]++:)?([\w.-]++)", re.S)
_XML_MESSAGE = re.compile(r"<(?i:title|message)\b[^<>]*+>\s*+([^<\n]++)")
_NOT_REPORTS = frozenset(
    {"coverage", "CoverageSession", "report", "project", "Project", "settings", "configuration"}
    | {"config", "metadata", "module", "package", "plist", "svg", "system", "graphs"}
    | {"nvidia_smi_log", "failsafe-summary"}
)
"""The roots of XML files that hold no test's result, such as coverage or NCCL's topology."""
_JSON_START = re.compile(r'\s*+(?:\{\s*+["}]|\[\s*+[{"\]])')
_JSON_RESULTS = re.compile(r'"(?:testsuites|tests|testResults|documentation_url)"\s*+:')
# These are the whole output of curl, `gh` or Git when they have no log to give.
_REFUSAL = re.compile(
    r"(?:(?:[45]\d\d:? )?(?:(?:page )?[Nn]ot [Ff]ound|Unauthorized|Forbidden|Bad credentials)"
    r"|(?:gh: .*\(HTTP [45]\d\d\)|failed to get (?:run|job)s?\b.*|log not found.*)"
    r"|(?:run|job) \d+ is still in progress.*)\s*+\Z"
    r"|HTTP/[\d.]++ [345]\d\d.*+(?:\n[\w-]++: .*+)++\s*+(?:[{<](?s:.*)[}>]\s*+)?\Z"
    r"|version https://git-lfs\."
)


class Format(Enum):
    LOG = auto()
    REPORT = auto()
    ZIP = auto()
    TAR = auto()


@dataclass(frozen=True)
class Refusal:
    """Why a file is not read."""

    reason: str
    may_hold_results: bool = True
    """If not, the file is only skipped when it is found in a folder or an archive."""


def is_named_as_other(name: str) -> bool:
    """Whether a path in a folder or archive is that of code, data or a package."""
    return bool(_OTHER_NAME.search(name)) or not TOOL_FOLDERS.isdisjoint(name.split("/"))


def is_named_as_log(name: str) -> bool:
    return bool(_LOG_NAME.search(name))


def may_hold_reports(name: str) -> bool:
    return bool(_XML_NAME.search(name) or _ARCHIVE_NAME.search(name)) and not is_named_as_log(name)


def is_misnamed_log(name: str) -> bool:
    """Whether a file of text is named as a report or an archive, and so may be neither."""
    return bool(_XML_NAME.search(name)) or name.lower().endswith((".zip", ".tar"))


def format_of(name: str, head: bytes) -> Format | Refusal:
    """Say what a file is from its first chunk. Its name counts only where that leaves doubt."""
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):  # The second starts an empty zip.
        return Format.ZIP
    if head.startswith((b"ustar\0", b"ustar  \0"), _TAR_MAGIC_AT):
        return Format.TAR
    for magic, packing in _OTHER_PACKING.items():
        if head.startswith(magic):
            return Refusal(f"it is packed with {packing}: unpack it, or pipe it in")
    if head.startswith(_BINARY):
        return Refusal("it is not text", may_hold_results=False)
    text = "".join(decoded([head[:HEAD_BYTES]]))
    if _PROLOG.match(text) or _ELEMENT.match(text):
        return _markup(text)
    if _JSON_START.match(text) and (refusal := _json(name, head, text)):
        return refusal
    if _REFUSAL.match(text):
        return Refusal(f"it is a failed download, not a log: {_quoted(text)}")
    return _plain(name, head, text)


def _plain(name: str, head: bytes, text: str) -> Format | Refusal:
    is_log, blank = is_named_as_log(name), not text.strip()
    if _XML_NAME.search(name) and blank:
        return Refusal("the report is empty")
    if _ARCHIVE_NAME.search(name) and blank and not is_log:
        return Refusal("the archive is empty")
    # A log that was emptied while it was being written starts with zeros.
    sample = text.replace("\0", "").encode() or head.lstrip(b"\0")[:HEAD_BYTES]
    if not is_binary(sample) and (sample or not 0 < len(head) < CHUNK_BYTES):
        return Format.LOG
    if is_log and len(head) > HEAD_BYTES and sample:
        return Format.LOG  # Text may follow, so the log reader judges the whole file.
    return Refusal("it is not text", may_hold_results=is_log or may_hold_reports(name))


def _markup(text: str) -> Format | Refusal:
    root = found[1] if (found := _ROOT.match(text)) else ""
    message = f": {_quoted(found[1])}" if (found := _XML_MESSAGE.search(text)) else ""
    after = text.partition(f"</{root}>")[2].strip()
    if root in ("html", "Error") and after and not after.startswith("<"):
        return Format.LOG  # A log begins with the reply that one of its downloads got.
    if root.lower() in ("html", "head", "body") or text.lstrip()[:14].lower() == "<!doctype html":
        return Refusal(f"it is a web page, not a log{message}")
    if root == "Error":
        return Refusal(f"it is a server's error, not a log{message}")
    if root in _NOT_REPORTS:
        return Refusal(f"<{root}> is not a test report", may_hold_results=False)
    return Format.REPORT


def _json(name: str, head: bytes, text: str) -> Refusal | None:
    """Refuse a file that is one JSON value. A log may begin with one, or have one on each line."""
    value = None
    with suppress(ValueError, RecursionError):
        value = json.loads(head)
    if value is None and ".json" not in name.lower():
        return None
    fields = value if isinstance(value, dict) else {}
    said = fields.get("message") or fields.get("error") or fields.get("errors")
    if said:
        return Refusal(f"it is a server's error, not a log: {_quoted(str(said))}")
    results = is_named_as_log(name) or bool(_JSON_RESULTS.search(text))
    if value is None and text.partition("\n")[0].rstrip().endswith("}"):
        return None
    return Refusal("it is JSON, not a log or an XML report", may_hold_results=results)


def _quoted(text: str) -> str:
    return safe(text.strip().partition("\n")[0].strip(), MAX_QUOTED)
