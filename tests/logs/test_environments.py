"""What a log says of where it ran."""

import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.logs import environments
from bot.logs.lines import BLOCK_BYTES
from bot.logs.reader import read_log
from bot.models.environments import Environment, Gpu, Package
from tests.logs.reading import kinds, read

CASES = tomllib.loads(Path(__file__).with_name("environments.toml").read_text(encoding="utf-8"))
LINES = [line for case in CASES.values() for line in case["log"].splitlines()]
FORMS = [
    "{line}\n",
    "{line}\r\n\r\n",
    "2026-10-02T16:13:{n:02}.1234567Z {line}\n",
    "[2026-10-02T16:13:{n:02}.123Z] {line}\n",
    "2026-10-02T16:13:{n:02}.123456789Z stdout F {line}\n",
    "#12 {n}.5 {line}\n",
    "7: {line}\n",
    "tests-1  | {line}\n",
    "[1,0]<stdout>:{line}\n",
    "\x1b_bk;t=17781407923{n:02}\x07{line}\r\n",
]


def expected(case):
    environment = Environment(
        gpus=tuple(Gpu(*each) for each in case.get("gpus", {}).items()),
        packages=tuple(Package(*each.split()) for each in case.get("packages", ())),
        lists_all_packages=case.get("whole", False),
        **{key: case.get(key) for key in ("driver", "toolkit", "image", "image_digest")},
    )
    return environment if len(case) > 1 else None


def pip_list(count):
    return "Package  Version\n" + "".join(f"package-{n}  1.{n}\n" for n in range(count))


@pytest.mark.parametrize("name", CASES)
def test_a_log_says_where_it_ran_under_any_prefix(name):
    lines = CASES[name]["log"].splitlines()
    for form in FORMS:
        log = "".join(form.format(n=n, line=line) for n, line in enumerate(lines))
        reading = read_log([log.encode()])
        assert reading.environment == expected(CASES[name]), form
        assert not reading.causes


def test_a_table_is_read_across_two_blocks():
    log = "-\n" * (BLOCK_BYTES // 2 - 1000) + pip_list(600)
    assert len(read(log).environment.packages) == 600


def test_only_so_many_packages_are_kept(monkeypatch):
    monkeypatch.setattr(environments, "MAX_PACKAGES", 2)
    reading = read(pip_list(5) + "Successfully installed package-1-2.0")
    assert [each.version for each in reading.environment.packages] == ["1.0", "2.0"]


def test_an_error_inside_a_table_is_still_a_cause():
    log = "MARKET_NAME: AMD Instinct MI210\ncp: error writing 'a': No space left on device"
    assert kinds(read(log, failed=True)) == ["infrastructure"]


def test_it_holds_no_secret():
    token = "ghp_" + "Ab3" * 12
    reading = read(f"""
        GPU 0: {token} (UUID: GPU-1)
        Successfully installed {token}-1.0 a-1+{token} six-1.17.0
        + docker run -e TOKEN={token} r.example/{token}:1
    """)
    assert "ab3" not in repr(reading).lower()
    assert reading.environment.packages == (Package("six", "1.17.0"),)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(LINES), st.integers(0, 200), st.text(max_size=3))))
def test_damaged_tables_give_no_empty_value(pieces):
    log = "\n".join(line[:at] + noise + line[at:] for line, at, noise in pieces)
    environment = read_log([log.encode()]).environment or Environment()
    assert all(gpu.model and gpu.count for gpu in environment.gpus)
    assert all(each.name and each.version for each in environment.packages)
