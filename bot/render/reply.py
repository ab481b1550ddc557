"""Renders a message as a comment on GitHub."""

from bot.models.messages import Bullets, Excerpt, Message, Part, Usage
from bot.render import markdown, markers


def render(message: Message, *, to: str, key: str) -> str:
    # Some bots take a mention followed by a word as a command, so the mention stands alone.
    paragraphs = [markdown.mention(f"@{to}") + ":", *map(_part, message.parts), markers.reply(key)]
    return "\n\n".join(paragraphs) + "\n"


def _part(part: Part) -> str:
    match part:
        case Usage(command, does):
            return f"`{command}` {markdown.escape(does)}".rstrip()
        case Bullets(items):
            return "\n".join(f"- {markdown.text(item)}" for item in items)
        case Excerpt(lines):
            return markdown.fence(lines)
        case _:
            return markdown.text(part)
