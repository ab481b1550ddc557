"""Reads the packages that pip, uv, conda, mamba and pixi list, install or remove."""

import re

from bot.logs.environments import Row
from bot.logs.job import ParsedJob
from bot.logs.lines import Line
from bot.logs.parsers.environment.tables import is_read, table
from bot.logs.scanner import rule

MIN_UNANNOUNCED_FREEZE = 5
"""Fewer pins than this are taken for `pip freeze` only if the log shows the command."""
COMMAND_REACH = 4096
"""GitHub Actions lists a step's variables between its command and its output."""
MAX_ROWS_ABOVE = 20

# The patterns are compiled when they are first used, since most logs need few of them.
_NAME = r"\w[\w.+-]{0,99}+"
_VERSION = r"v?\d[\w.+!]{0,99}+"
_BUILD = r"[\w.+]{1,100}+"
_RULER = r"[-─][-─ ]*+"
_PIN = rf"({_NAME})==({_VERSION})"
_FROZEN = rf"{_PIN} *+|{_NAME} @ .*|-e .*|#.*"
_CONDA_ROW = rf"({_NAME}) ++({_VERSION}) ++(?:({_BUILD})(?![^ \n])(?! [KMG]?i?B\b))?.*"
_PLANNED = rf"({_NAME}):? ++(?:.*--> )?(?:\S*::)?(\S*[-~]\S*+).*"
_REMOVED = rf"(\w[\w.+-]{{0,99}})-{_VERSION}-{_BUILD} *+"
_NO_BUILD = ("pypi_0", "pypi")


@rule("Successfully installed ", "Successfully uninstalled ")
def pip_install(job: ParsedJob, line: Line) -> bool:
    """Read pip's last line. It indents what it installs only to build another package."""
    words = line.whole.split()
    installs = words[:2] == ["Successfully", "installed"] and not line.indented
    if installs or words[:2] == ["Successfully", "uninstalled"]:
        pairs = (word.rpartition("-") for word in words[2:])
        pins = re.findall(rf"(?m)^{_PIN}$", "\n".join(f"{a}=={b}" for a, _, b in pairs))
        job.environment.note_packages((name, v if installs else "", "") for name, v in pins)
    return False


@rule("Package  ", "Package Version")
def pip_list(job: ParsedJob, line: Line) -> bool:
    header = r"Package ++Version(?: ++(?:Editable project location|Location|Installer|Build))*+"
    if re.fullmatch(header, line.text) and not is_read(job, line):
        text = table(job, line, rf"{_RULER}|{_NAME} ++{_VERSION}(?: ++(?:/|[A-Z]:|\d).*| *+)")
        rows = re.findall(rf"(?m)^({_NAME}) ++({_VERSION})()", text)
        job.environment.note_packages(rows, whole=True)
    return False


@rule(*(f"=={digit}." for digit in range(10)), "[pip3] ")
def pip_freeze(job: ParsedJob, line: Line) -> bool:
    """Read a list of pins, unless it may be a file of requirements that the job printed."""
    if line.indented or not re.fullmatch(_PIN, line.text) or is_read(job, line):
        return False
    first = line
    for each in line.preceding(MAX_ROWS_ABOVE):  # A version such as `25.1` holds no literal.
        if each.text and (is_read(job, each) or not re.fullmatch(_FROZEN, each.text)):
            break
        first = each if each.text else first
    pins = re.findall(rf"(?m)^{_PIN}()", table(job, first, _FROZEN))
    said = re.findall(rb"freeze|requirements|constraints", first.bytes_before(COMMAND_REACH))
    is_freeze = said[-1] == b"freeze" if said else len(pins) >= MIN_UNANNOUNCED_FREEZE
    if is_freeze or "[pip3] " in line.raw:
        job.environment.note_packages(pins, whole="[pip3] " not in line.raw)
    return False


@rule(" packages in ", " package in ")
def uv_install(job: ParsedJob, line: Line) -> bool:
    if re.match(r"(?:I|Uni)nstalled \d++ packages? in", line.text) and not is_read(job, line):
        row = rf"[-+~] {_NAME}(?:==| @ ).*|(?:Installed \d|Bytecode compiled|warning:|If ).*"
        changes = re.findall(rf"(?m)^([-+~]) {_PIN}", table(job, line, row))
        job.environment.note_packages(_changed([(*change, "") for change in changes]))
    return False


@rule(" Build  ", " Build Channel")
def conda_table(job: ParsedJob, line: Line) -> bool:
    """Read `conda list` and its kin, or mamba's plan, whose rows begin with a sign."""
    header = r"(?:# )?(?:Name|Package) ++Version ++Build ++(?:Channel|Size)\b"
    if re.match(header, line.text) and not is_read(job, line):
        is_plan = bool(re.search(r"Channel ++Size", line.text))
        sign = "([-+o]) " if is_plan else "()"
        text = table(job, line, rf"{_RULER}|[A-Z][a-z]++:|{sign}{_NAME}  *+\S++  ++\S.*")
        rows = _changed(re.findall(rf"(?m)^{sign}{_CONDA_ROW}", text))
        job.environment.note_packages(rows, whole=not is_plan)
    return False


@rule("[conda] ")
def collect_env(job: ParsedJob, line: Line) -> bool:
    if found := re.fullmatch(_CONDA_ROW, line.text.removeprefix("[conda] ")):
        job.environment.note_packages(_changed([("", *found.groups(""))]))
    return False


@rule("packages will be ")
def conda_plan(job: ParsedJob, line: Line) -> bool:
    header = r"The following (?:NEW )?packages will be (INSTALLED|UPDATED|DOWNGRADED|SUPER|REMOVED)"
    found = re.match(header, line.text)
    if not found or is_read(job, line):
        return False
    if found[1] == "REMOVED":  # Apt has this heading too, but lists bare names.
        names = re.findall(rf"(?m)^{_REMOVED}$", table(job, line, _REMOVED))
        job.environment.note_packages((name, "", "") for name in names)
    else:
        rows = re.findall(rf"(?m)^{_PLANNED}", table(job, line, _PLANNED).partition("\n")[2])
        job.environment.note_packages(_planned(*row) for row in rows)
    return False


def _planned(name: str, spelled: str) -> Row:
    """Split `[name-]version-build`. Conda cuts a long one, and then the version is unknown."""
    found = re.fullmatch(rf"({_VERSION})-(?:({_BUILD})|.*~)", spelled.removeprefix(f"{name}-"))
    return (name, found[1], found[2] or "") if found else (name, "", "")


def _changed(rows: list[tuple[str, ...]]) -> list[Row]:
    """Put what a plan removes before what it adds, since an upgrade lists both in any order."""
    removed = [(name, "", "") for sign, name, _, _ in rows if sign == "-"]
    return removed + [
        (name, version, "" if build in _NO_BUILD else build)
        for sign, name, version, build in rows
        if sign != "-"
    ]
