"""`warpwatch explain`."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Annotated

import typer

from bot.cli import startup, with_token
from bot.cli.exit_codes import CANNOT_RUN, INTERRUPTED
from bot.cli.output import Format, FormatOption, has_colour, terminal_width
from bot.cli.progress import Progress
from bot.cli.urls import REPO_URL, host_mismatch
from bot.github.budget import counting_calls
from bot.models.errors import RefusedError, ThrottledError
from bot.models.explain import Explanation
from bot.render import explain
from bot.render.comment import needs_its_author
from bot.render.terminal import WIDTH, for_a_terminal
from bot.service.explain.report import explain_pull
from bot.service.retries import patiently
from bot.settings import TokenSettings

SOMETHING_TO_FIX = 1
MAX_SHOWN_TARGET = 200

_NUMBER = r"0*(?P<number>[1-9]\d{0,8})"
_FORMS = (
    rf"(?P<host>)(?P<repo>[\w.-]+/[\w.-]+)#{_NUMBER}",
    # A link is often copied from a tab such as `/files`, and `/issues/N` leads to a pull request.
    rf"{REPO_URL}/(?:pull|pulls|issues)/{_NUMBER}(?:\.diff|\.patch)?(?:[/?#].*)?",
)


def command(
    target: Annotated[
        str, typer.Argument(metavar="TARGET", help="A pull request's URL, or OWNER/REPO#N.")
    ],
    output: FormatOption = Format.TEXT,
) -> None:
    """Print what the comment on a pull request would say, writing nothing to GitHub.

    It needs GITHUB_TOKEN, and on GitHub Enterprise GITHUB_API_URL. Exits 0 if this change has
    nothing to fix, 1 if it has or a cause is unknown, and 2 if it could not find out.
    """
    host, name, number = _parse(target)
    settings = with_token.load_settings(name)
    if host and (problem := host_mismatch(host, settings.github_api_url)):
        startup.fail(f"{for_a_terminal(target[:MAX_SHOWN_TARGET])}: {problem}.", status=CANNOT_RUN)
    try:
        explanation = with_token.run(_explain(settings, name, number, output))
    except KeyboardInterrupt:
        startup.fail("Stopped. What was read is kept for the next time.", status=INTERRUPTED)
    typer.echo(_render(explanation, output))
    if needs_its_author(explanation.view):
        raise typer.Exit(SOMETHING_TO_FIX)


def _parse(target: str) -> tuple[str, str, int]:
    matches = (re.fullmatch(form, target.strip(), re.ASCII | re.IGNORECASE) for form in _FORMS)
    if (found := next(filter(None, matches), None)) is None:
        forms = "https://github.com/OWNER/REPO/pull/N or OWNER/REPO#N"
        hint = " For a run's URL, use `warpwatch analyze`." if "/actions/runs/" in target else ""
        startup.fail(f"TARGET must be a pull request, written as {forms}.{hint}", status=CANNOT_RUN)
    return found["host"], found["repo"], int(found["number"])


async def _explain(settings: TokenSettings, name: str, number: int, output: Format) -> Explanation:
    async with with_token.open_history(settings, name, writes=False) as opened:
        # This command may run in the workflow that failed, so that one must not be left out.
        ctx = replace(opened, own_workflow=None)
        with counting_calls(), Progress() as progress, progress.task("Listing runs") as task:
            try:
                repo = await with_token.find_repo(ctx, name)
                project = await patiently(partial(ctx.project, repo.id, refresh=True))
                # What a try has read is kept, so the next one goes on from there.
                return await patiently(
                    partial(
                        explain_pull,
                        project,
                        number,
                        sources=output is not Format.JSON,
                        show=lambda line: task.update(for_a_terminal(line)),
                    )
                )
            except ThrottledError as error:
                until = datetime.now(UTC) + timedelta(seconds=error.seconds)
                raise RefusedError(f"{error}. Try again after {until:%H:%M:%S} UTC.") from None


def _render(explanation: Explanation, output: Format) -> str:
    if output is Format.JSON:
        return explain.render_json(explanation)
    if output is Format.MARKDOWN:
        return explain.render_markdown(explanation)
    colour, width = has_colour(), terminal_width(otherwise=WIDTH)
    return explain.render_text(explanation, colour=colour, width=width)
