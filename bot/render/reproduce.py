"""What `reproduce` has to say."""

from bot.models.lab import ReproduceResult, Reproducibility
from bot.models.rates import interval
from bot.models.text import Code, Text, counted, listed, some_of
from bot.render import lab
from bot.render.analysis_json import finding_json

MAX_LISTED = 10
"""The command and the JSON name the rest of the earlier tests."""


def report(result: ReproduceResult) -> lab.Report:
    low, high = interval(result.failures, result.runs)
    share = result.failures / result.runs if result.runs else None
    return lab.Report(
        result=result,
        headline=_headline(result),
        rows=_rows(result),
        command=result.command,
        findings=result.findings,
        keys={
            "command": result.command,
            "after": result.after,
            "findings": [finding_json(finding) for finding in result.findings],
            "rate": {"estimate": share, "low": low, "high": high} if result.failures else None,
            "seed": result.seed,
            "sanitizers": result.sanitizers,
        },
    )


def _headline(result: ReproduceResult) -> Text:
    match result.outcome:
        case Reproducibility.STEADY:
            return ("it failed every time" if result.runs > 1 else "it failed in its only run",)
        case Reproducibility.FLAKY:
            return ("it fails only at times",)
        case Reproducibility.ORDER_DEPENDENT if len(result.after) == 1:
            return ("it fails only after ", Code(result.after[0]))
        case Reproducibility.ORDER_DEPENDENT:
            return (f"it fails after {len(result.after):,} earlier tests, and not alone",)
        case Reproducibility.NOT_REPRODUCED if result.runs:
            return (f"the failure did not show in {counted(result.runs, 'run')}",)
        case Reproducibility.NOT_REPRODUCED:
            return ("no run came to its end",)


def _rows(result: ReproduceResult) -> list[tuple[str, Text]]:
    rows: dict[str, Text] = {
        "After": some_of([Code(name) for name in result.after], most=MAX_LISTED),
        "Seed": () if result.seed is None else (str(result.seed),),
        "Failed": (lab.rate(result.failures, result.runs),) if result.failures else (),
        "Checked": listed(result.sanitizers),
    }
    return [(label, text) for label, text in rows.items() if text]
