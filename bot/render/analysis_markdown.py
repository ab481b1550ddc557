"""`analyze --format markdown`, for a step summary."""

from collections.abc import Iterator

from bot.models.findings import Finding
from bot.render import analysis, markdown
from bot.render.analysis import Entry

MAX_BYTES = 900_000
"""GitHub drops the whole of a step summary that is over 1 MiB."""


def render_markdown(entries: list[Entry]) -> str:
    blocks = [f"**{analysis.total(entries)}**"] if len(entries) > 1 else []
    shown: dict[str, str] = {}
    size = 0
    # Entries with a cause or an error come first, so the size limit drops the others.
    ordered = sorted(entries, key=lambda entry: not (entry.reading.causes or entry.error))
    for block in (block for entry in ordered for block in _entry(entry, shown)):
        size += len(block.encode())
        if size > MAX_BYTES:
            blocks.append("The rest is too long for a step summary. `--format json` has it all.")
            break
        blocks.append(block)
    return "\n\n".join(blocks)


def _entry(entry: Entry, shown: dict[str, str]) -> Iterator[str]:
    """Render one entry. `shown` maps each fingerprint to the source that gave it in full."""
    reading = entry.reading
    source = markdown.link(entry.source, entry.url) if entry.url else markdown.code(entry.source)
    level = "## " if reading.causes else ""
    yield f"{level}{source}: {markdown.escape(analysis.headline(entry))}"
    if where := analysis.where_it_ran(reading):
        yield markdown.text(where)
    for cause in reading.causes[: analysis.MAX_FULL_CAUSES]:
        yield f"### {markdown.escape(cause.title)}"
        if cause.fingerprint in shown:
            yield f"The same as in {shown[cause.fingerprint]}."
        else:
            shown[cause.fingerprint] = source
            yield from cause_blocks(cause)
    for heading, items in analysis.lists(reading):
        listed = "\n".join(f"- {markdown.text(item)}" for item in items)
        yield f"<details><summary>{heading}</summary>\n\n{listed}\n\n</details>"
    for note in analysis.notes(reading):
        yield f"> {markdown.escape(note)}"


def cause_blocks(cause: Finding) -> Iterator[str]:
    rows = analysis.facts(cause)
    yield "\n".join(f"- **{label}:** {markdown.text(fact)}" for label, fact in rows)
    if cause.excerpt:
        yield markdown.fence(cause.excerpt)
    if cause.advice:
        yield markdown.escape(cause.advice)
    if cause.reproduce:
        yield f"To reproduce:\n{markdown.fence(cause.reproduce, 'sh')}"
        if cause.reproduce_note:
            yield markdown.escape(cause.reproduce_note)
