"""A tracking issue's title, and our block in its body."""

from bot.models.issues import IssueView
from bot.models.text import Code, Number, Text, listed, plain
from bot.render import markdown, markers, naming, templating
from bot.render.templating import Markdown

MAX_COMPANIONS = 30


def title(view: IssueView) -> str:
    finding = view.facts.finding
    words = plain(naming.name(finding))
    return markdown.title(f"Flaky: {words}" if view.flaky and not finding.kind.is_defect else words)


def block(view: IssueView) -> str:
    findings = (view.facts.finding, *view.companions, *view.kin)
    fingerprints = dict.fromkeys([*(f.fingerprint for f in findings), *view.former_fingerprints])
    return templating.render(
        "issue.md.j2",
        view=view,
        finding=view.facts.finding,
        sanitizer_runs=view.sanitizer_runs,
        source=view.source,
        headline=_headline(view),
        branches=listed(map(Code, _branches(view))),
        companions=view.companions[:MAX_COMPANIONS],
        kin=view.kin[:MAX_COMPANIONS],
        owners=Markdown(", ".join(_owner(view, owner) for owner in view.source.owners)),
        begin=markers.BLOCK_BEGIN,
        markers=[*map(markers.issue, fingerprints), markers.BLOCK_END],
    ).strip()


def handed_over(to: int | None) -> str:
    """Return our block for an issue whose bugs have all moved to another issue."""
    words = markdown.text(("This is now tracked in ", Number(to) if to else "another issue", "."))
    return f"{markers.BLOCK_BEGIN}\n{words}\n{markers.BLOCK_END}"


def with_block(body: str, block: str) -> str:
    """Replace our block, or add it if it is gone. What people wrote around it stays."""
    before, begun, rest = body.partition(markers.BLOCK_BEGIN)
    _, ended, after = rest.partition(markers.BLOCK_END)
    if begun and ended:
        return before + block + after
    # With one marker missing, we cannot tell our text from people's, so all of it is kept.
    theirs = body.replace(markers.BLOCK_BEGIN, "").replace(markers.BLOCK_END, "").rstrip()
    return f"{theirs}\n\n{block}" if theirs else block


def _headline(view: IssueView) -> Text:
    finding, branches = view.facts.finding, _branches(view)
    where = (" on ", Code(branches[0])) if branches else (" on several pull requests",)
    comes_and_goes = ", which comes and goes" if view.flaky else ""
    green = " Its job can pass all the same." if view.in_green_job else ""
    return (*naming.name(finding), *where, f"{comes_and_goes}.{green}")


def _branches(view: IssueView) -> list[str]:
    return sorted({each.branch for each in view.facts.sightings if each.branch})


def _owner(view: IssueView, owner: str) -> str:
    return markdown.mention(owner) if view.mention_owners else markdown.code(owner)
