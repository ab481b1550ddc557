"""Every fixture keeps the findings that `pinned_fingerprints.toml` lists for it.

History, mutes and tracking issues store fingerprints, so a new recipe needs a new version.
To pin a new fixture, run this file and paste the entry that the failure prints into the TOML file.
"""

import json
import tomllib
from pathlib import Path

import pytest

from bot.reading.files import contents
from bot.reading.perform import perform
from bot.reading.wire import Request
from tests.logs.reading import FIXTURES, read
from tests.logs.test_formats import CASES

ROOT = FIXTURES.parent.parent
PINS = tomllib.loads(Path(__file__).with_name("pinned_fingerprints.toml").read_text("utf-8"))
FILES = sorted(
    path.relative_to(ROOT).as_posix()
    for folder in (FIXTURES, ROOT / "bot" / "demo")
    for path in folder.rglob("*")
    if path.suffix in (".log", ".xml")
)


def read_fixture(name):
    if name in CASES:
        return read(CASES[name]["log"])
    (reading,) = (
        perform(Request(is_report=content.is_report), content.chunks)
        for content in contents(str(ROOT / name))
    )
    return reading


def findings_of(name):
    return [f"{each.role} {each.kind} {each.fingerprint}" for each in read_fixture(name).findings]


@pytest.mark.parametrize("name", [*FILES, *CASES])
def test_fingerprints_do_not_move(name):
    findings = findings_of(name)
    assert name in PINS, f"Add this pin:\n{json.dumps(name)} = {json.dumps(findings)}"
    assert findings == PINS[name]


def test_every_pin_has_a_fixture():
    assert sorted(set(PINS) - {*FILES, *CASES}) == []
