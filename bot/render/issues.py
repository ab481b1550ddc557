"""A tracking issue's title, and our block in its body."""

import html
import re
from dataclasses import replace

from bot.logs.fingerprints import method_named_once, without_parameters
from bot.models.findings import Finding, Kind
from bot.models.issues import AffectedTest, IssueView
from bot.models.paths import base_name
from bot.models.repos import Issue
from bot.models.text import Code, Link, Number, Text, commit, listed, plain
from bot.render import markdown, markers, naming, quarantine, templating
from bot.render.templating import Markdown

MAX_LISTED = 30
MAX_NAME = 120  # Thirty names of this length leave room for the evidence.

_NOT_A_WORD = re.compile(r"[\W_]+")


def title(view: IssueView) -> str:
    words = plain(_name(view))
    is_flake = view.flaky and not view.facts.finding.kind.is_defect
    return markdown.title(f"Flaky: {words}" if is_flake else words)


def block(view: IssueView) -> str:
    ends = [*map(markers.issue, view.fingerprints), *quarantine.marks(view), markers.BLOCK_END]
    return _render(view, opening=markers.BLOCK_BEGIN, markers=ends, is_comment=False)


def comment(view: IssueView, number: int) -> str:
    """Return our one comment on an issue that a person has filed for the bug."""
    ends = [*map(markers.issue, view.fingerprints)]
    return _render(
        view, opening=markers.SEEN_IN_CI, markers=ends, is_comment=True, number_here=number
    )


def handed_over(to: int | None) -> str:
    """Return our block for an issue whose bugs have all moved to another issue."""
    words = markdown.text(("This is now tracked in ", Number(to) if to else "another issue", "."))
    return f"{markers.BLOCK_BEGIN}\n{words}\n{markers.BLOCK_END}"


def has_our_title(issue: Issue) -> bool:
    """Say whether the title is still as we wrote it, which is how our block begins."""
    headline = issue.body.partition(markers.BLOCK_BEGIN)[2].lstrip().partition("\n")[0]
    ours, its = (_NOT_A_WORD.sub("", html.unescape(text)) for text in (headline, issue.title))
    its = its.removeprefix("Flaky")
    endings = ("",) if issue.title.endswith("…") else ("on", "mergedinto")
    return bool(its) and any(ours.startswith(its + ending) for ending in endings)


def title_has_a_message(issue: Issue, finding: Finding) -> bool:
    """Say whether the title quotes a message, even one that an earlier log worded otherwise."""
    opening, separator, _ = finding.title.partition(": ")
    return bool(separator) and opening + separator in issue.title


def with_block(body: str, block: str) -> str:
    """Replace our block, or add it if it is gone. What people wrote around it stays."""
    before, begun, rest = body.partition(markers.BLOCK_BEGIN)
    _, ended, after = rest.partition(markers.BLOCK_END)
    if begun and ended:
        return before + block + after
    # With one marker missing, we cannot tell our text from people's, so all of it is kept.
    theirs = body.replace(markers.BLOCK_BEGIN, "").replace(markers.BLOCK_END, "").rstrip()
    return f"{theirs}\n\n{block}" if theirs else block


def _render(view: IssueView, **values: object) -> str:
    return templating.render(
        "issue.md.j2",
        view=view,
        finding=view.finding,
        source=view.source,
        log_url=view.facts.example.url,
        ran_on=_ran_on(view),
        headline=_headline(view),
        branches=listed(map(Code, _branches(view))),
        test_lists=_test_lists(view),
        quarantine=quarantine.state(view),
        cost=quarantine.cost(view),
        related=_related(view),
        owners=Markdown(", ".join(_owner(view, owner) for owner in view.source.owners)),
        most=MAX_LISTED,
        **values,
    ).strip()


def _name(view: IssueView) -> Text:
    """Name the error. Its test is added if it has only one, or their file if the error needs it."""
    finding = replace(view.facts.finding, title=view.facts.finding.title.removesuffix("."))
    if finding.kind is Kind.UNKNOWN:
        jobs = sorted({each.job for each in view.facts.tracked})
        if view.is_of_a_job or len(jobs) == 1:
            said = "" if view.is_of_a_job or finding.vague else f": {finding.title}"
            return (Code(view.latest.job), f" keeps failing{said or ' with no known cause'}")
    tests = [test for test in view.story.tests if not test.is_program]
    if len(tests) > 1 or view.facts.wanders:
        subject = view.test_file and base_name(view.test_file)
        name = naming.name(replace(finding, test=subject))
        return (*name, " in whichever test is running") if view.facts.wanders else name
    file, separator, rest = without_parameters(method_named_once(finding.test or "")).partition(
        "::"
    )
    short = f"{base_name(file)}::{rest}" if separator else file
    is_named = finding.test is None or finding.test in finding.title
    return naming.name(finding if is_named else replace(finding, test=short))


def _headline(view: IssueView) -> Text:
    branches = _branches(view)
    pulls = {each.pull for each in view.facts.sightings}
    where: Text = (" on several pull requests" if len(pulls) > 1 else " on a pull request",)
    if branches:
        failing = [branch for branch, _ in view.failing_jobs]
        where = (" on ", Code((failing or branches)[0]))
    elif view.story.merged_flip and view.story.merged_flip.merged_into:
        where = (", merged into ", Code(view.story.merged_flip.merged_into))
    comes_and_goes = ", which comes and goes" if view.comes_and_goes else ""
    green = " Its job can pass all the same." if view.in_green_job else ""
    return (*_name(view), *where, f"{comes_and_goes}.{green}")


def _test_lists(view: IssueView) -> list[tuple[str, list[Text]]]:
    """Return the tests and programs under their headings, unless one line says it all."""
    programs = [test for test in view.story.tests if test.is_program]
    tests = [test for test in view.story.tests if not test.is_program]
    shown = tests if tests and len(programs) == 1 else [*programs, *tests]
    if len(shown) < 2:
        return []
    if not view.steady:
        return [("Seen in", [_test_name(test) for test in shown])]
    unmended = [test for test in shown if not test.mended]
    quiet = [t for t in unmended if not view.failing_jobs or (t.is_program and t.is_quiet)]
    lists = {
        "Still has it": [_test_name(test) for test in unmended if test not in quiet],
        "No longer seen in" if view.fixed else "Not in the latest log, but not proved mended": [
            _test_name(test) for test in quiet
        ],
        "Mended": [
            (*_test_name(test), ", ", Link("clean", clean.url), " at ", commit(clean.sha))
            for test in shown
            if (clean := test.mended)
        ],
    }
    return [(heading, lines) for heading, lines in lists.items() if lines]


def _test_name(test: AffectedTest) -> Text:
    name = Code(test.name if len(test.name) <= MAX_NAME else f"…{test.name[-MAX_NAME:]}")
    return ("the program ", name) if test.is_program else (name,)


def _ran_on(view: IssueView) -> Text:
    pieces = [piece for label, value in view.ran_on for piece in (", ", f"{label} ", Code(value))]
    return tuple(pieces[1:])


def _related(view: IssueView) -> list[Text]:
    relations = view.relations
    sentences = (
        ("It was tracked in ", relations.moved_from, " before."),
        ("Other bugs that were tracked here have moved to ", relations.moved_to, "."),
        ("It was first seen in the same run as ", relations.arrived_with, "."),
        ("The same failure is reported in ", relations.reported_in, "."),
    )
    return [
        (start, *listed(map(Number, numbers[-MAX_LISTED:])), end)
        for start, numbers, end in sentences
        if numbers
    ]


def _branches(view: IssueView) -> list[str]:
    return sorted({each.branch for each in view.facts.last_in_each_job if each.branch})


def _owner(view: IssueView, owner: str) -> str:
    return markdown.mention(owner) if view.mention_owners else markdown.code(owner)
