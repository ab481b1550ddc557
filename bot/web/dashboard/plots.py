"""Draws daily counts as bars. They are images, so a page's CSP need not allow their styles."""

import asyncio
import base64
import hashlib
import math
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

from aiohttp import web

from bot.history.dashboard import failed_tests, fingerprints, overview, pools
from bot.history.health.scope import Day, Scope
from bot.web.dashboard.access import visiting
from bot.web.dashboard.responses import HEADERS, NOT_FOUND, ProblemError, handling_problems

WIDE, NARROW, HEIGHT = 1040, 480, 190  # The templates reserve the same space.
MAX_GUIDES = 4
PIXELS_PER_LABEL = 110

_TRENDS: dict[str, Callable[[Scope, str], Awaitable[list[Day]]]] = {
    "branch-runs": lambda scope, _: overview.branch_trend(scope),
    "pull-runs": lambda scope, _: overview.pull_trend(scope),
    "faults": lambda scope, _: pools.trend(scope),
    "sightings": fingerprints.trend,
    "test": failed_tests.trend,
}

_STYLE = (Path(__file__).parent / "static" / "plot.css").read_text()
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_POLICY = f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; frame-ancestors 'none'"

routes = web.RouteTableDef()


@routes.get("/repos/{owner}/{repo}/plots/{plot}.svg")
@handling_problems
async def plot(request: web.Request) -> web.Response:
    async with visiting(request) as visit:
        trend = _TRENDS.get(request.match_info["plot"])
        if trend is None:
            raise ProblemError(404, NOT_FOUND)
        days = await trend(visit.scope, visit.query.name)
    svg = await asyncio.to_thread(draw, days, NARROW if visit.query.narrow else WIDE)
    headers = HEADERS | {"Content-Security-Policy": _POLICY}
    return web.Response(body=svg, content_type="image/svg+xml", headers=headers)


def draw(days: Sequence[Day], width: int) -> bytes:
    """Draw the SVG. It holds only dates and numbers, and the page supplies the legend."""
    import pygal  # Imported here because it is slow to load, and most processes never draw.

    guides = _guides(max(day.total for day in days))
    labelled = days[::-1][:: math.ceil(len(days) * PIXELS_PER_LABEL / width)]
    chart = pygal.StackedBar(
        width=width,
        height=HEIGHT,
        margin=8,
        margin_right=20,
        js=[],
        css=[],
        show_legend=False,
        include_x_axis=True,
        truncate_label=-1,
        range=(0, guides[-1]),
        y_labels=guides,
        value_formatter="{:,.0f}".format,
        x_labels=[f"{day.day.day} {day.day:%b}" if day in labelled else "" for day in days],
        no_data_text="",
        style=pygal.style.Style(label_font_size=16, major_label_font_size=16),
    )
    series = list(days[0].counts)
    for name in series:
        chart.add(name, [day.counts[name] for day in days])
    chart.add_xml_filter(lambda root: _restyled(root, series))
    return bytes(chart.render())


def _guides(highest: int) -> list[int]:
    """Choose the y-axis labels: round, whole numbers from zero to at least `highest`."""
    least = max(highest, 1) / MAX_GUIDES
    power = 10 ** max(math.floor(math.log10(least)), 0)
    step = next(power * times for times in (1, 2, 5, 10) if power * times >= least)
    return list(range(0, max(highest, 1) + step, step))


def _restyled(root: Any, series: Sequence[str]) -> Any:
    """Remove pygal's script, and add our style sheet, which colours each series by its name."""
    defs = root.find("defs")
    for script in defs.findall("script"):
        defs.remove(script)
    defs.find("style").text = _STYLE
    for group in root.iter("g"):
        for index, name in enumerate(series):
            if f"serie-{index}" in group.get("class", "").split():
                group.set("class", name)
    return root
