"""The variables that a script exports, as `set -x` or a CI system's `$` line echoes them."""

from bot.logs.job import ParsedJob
from bot.logs.lines import Line
from bot.logs.scanner import rule
from bot.logs.shell.echoes import traced_words
from bot.models.invocations import UNKNOWN


@rule("+ export ", "+ unset ", "$ export ")
def export(job: ParsedJob, line: Line) -> bool:
    # A `$` line is the script's source, whose variables the shell has yet to expand.
    source = line.text.startswith("$ ")
    words = traced_words(f"+{line.text[1:].replace('$', UNKNOWN)}" if source else line.text)
    if words and words[0] in ("export", "unset"):
        job.echoes.export(words)
    return False
