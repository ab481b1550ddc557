"""The alerts and the manual name the metrics that exist. `alerts_test.yml` tests the rules."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
SUFFIXES = {"Counter": "_total", "Gauge": "", "Histogram": ""}


def exported():
    source = "".join(path.read_text() for path in (ROOT / "bot").rglob("*.py"))
    made = re.findall(r'(Counter|Gauge|Histogram)\(\s*"(warpwatch_\w+)"', source)
    return {name + SUFFIXES[kind] for kind, name in made}


def named_in(path):
    return set(re.findall(r"warpwatch_\w+", (ROOT / path).read_text()))


def test_every_alert_watches_a_metric_that_exists():
    assert set() < named_in("deploy/alerts.yml") <= exported()


def test_every_metric_is_documented():
    assert named_in("docs/monitoring.md") == exported()
