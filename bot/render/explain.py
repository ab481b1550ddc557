"""`warpwatch explain` in each format. Scripts rely on the JSON: never rename or drop a key."""

import json

from bot.models.comment import CommentEntry
from bot.models.explain import Explanation
from bot.models.findings import Finding
from bot.models.text import Link, plain
from bot.render import comment, markdown
from bot.render.analysis_json import SCHEMA, finding_json
from bot.render.explain_text import as_text


def render_markdown(explanation: Explanation) -> str:
    notes = (f"> {markdown.text(note)}\n" for note in explanation.notes)
    return "\n".join([comment.render(explanation.view), *notes]).rstrip("\n")


def render_text(explanation: Explanation, *, colour: bool, width: int) -> str:
    notes = [plain(note) for note in explanation.notes]
    return as_text(comment.render(explanation.view), notes, colour=colour, width=width)


def render_json(explanation: Explanation) -> str:
    view, pull = explanation.view, explanation.pull
    counts = view.job_counts
    answer = {
        "schema": SCHEMA,
        "repository": explanation.repo.name,
        "pull": pull.number,
        "state": pull.state,
        "sha": view.sha,
        "base": view.base,
        "headline": plain(comment.headline(view)),
        "summary": plain(comment.summary(view)),
        "finished": bool(counts.total) and not (counts.running or view.runs_unfinished),
        "job_counts": vars(counts),
        "causes": [
            _cause(entry, finding)
            for entry in view.entries
            for finding in (entry.finding, *entry.same_error)
        ],
        "unread_statuses": [
            {"context": status.context, "url": status.target_url} for status in view.statuses
        ],
        "notes": [plain(note) for note in explanation.notes],
    }
    return json.dumps(answer, indent=2)


def _cause(entry: CommentEntry, finding: Finding) -> dict[str, object]:
    judgement = entry.judgement
    jobs = [job for job in entry.jobs if finding.fingerprint in job.causes] or entry.jobs
    return finding_json(finding) | {
        "verdict": judgement.verdict,
        "rule": judgement.rule,
        "evidence": plain(judgement.evidence),
        "evidence_urls": [piece.url for piece in judgement.evidence if isinstance(piece, Link)],
        "next_step": judgement.next_step,
        "jobs": [job.name for job in jobs],
        "job_urls": [job.url for job in jobs],
        "bystander": entry.bystander,
        "issue": entry.issue,
    }
