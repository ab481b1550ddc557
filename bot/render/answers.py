"""Words the answers to commands that need no look-up."""

from bot.models.commands import HELP, Help, Medium, Mistake, Misuse, TooMany, Typo
from bot.models.messages import Part, Usage
from bot.models.text import counted


def guidance(command: Help | Mistake, medium: Medium) -> tuple[Part, ...]:
    match command:
        case Typo(nearest=nearest) if nearest != "help":
            return (("That is not a command. Did you mean this?",), _usage(nearest, medium))
        case Typo():
            return (("That is not a command.",), _usage("help", medium))
        case Misuse(problem=problem, usage=usage):
            return ((f"That command was not obeyed. {problem}",), Usage(usage, ""))
        case TooMany(limit=limit):
            return ((f"Only the first {counted(limit, 'command')} of a comment are obeyed.",),)
        case Help():
            rule = "Write each command on a line of its own, outside code and quotes."
            if medium is Medium.SLACK:
                rule = "TARGET is the URL of a pull request, an issue or a run, or owner/repo#N."
            return ((rule,), *(_usage(name, medium) for name in HELP))


def _usage(name: str, medium: Medium) -> Usage:
    row = HELP[name]
    target = " TARGET" if medium is Medium.SLACK and name != "help" else ""
    return Usage(row.usage + target, f"{row.does} ({row.needs}).")
