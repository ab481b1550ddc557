"""The issue that says a runner or pool is sick."""

from collections.abc import Sequence

from bot.models.machines import Machines, RunnerJob
from bot.render import markdown, templating


def title(machines: Machines) -> str:
    if not machines.name:  # Only private logs show it.
        return f"A CI {machines.scope} is failing its jobs"
    return markdown.title(f"CI {machines.scope} {machines.name} is failing its jobs")


def body(machines: Machines, faults: Sequence[RunnerJob], marker: str) -> str:
    return templating.render("machines.md.j2", machines=machines, faults=faults, marker=marker)
