"""Giving one command from either medium, and reading its answer."""

import re
from dataclasses import dataclass

import pytest

from bot.demo.github.world import MAINTAINER
from bot.demo.slack import FakeSlack
from bot.render.triggers import BREAK
from tests.support.stories import configure, findings

CHANNEL = "C0ALERTS"
READER = "reader-1"
AUTHOR = "author-1"
MEMBERS = {MAINTAINER: "U0MAINTAINER", READER: "U0READER", AUTHOR: "U0AUTHOR"}


def set_up(repo, more="", *, channel=None):
    users = ", ".join(f"{member}: {login}" for login, member in MEMBERS.items())
    configure(repo, f"slack: {{channel: {channel or 'null'}, users: {{{users}}}}}\n{more}")


def replies(thread):
    bodies = [comment.body for comment in thread.bot_comments]
    return [body.replace(BREAK, "") for body in bodies if "warpwatch:reply" in body]


def fingerprint(pull):
    return findings(pull.report)[0][0]


@dataclass
class Heard:
    text: str
    reactions: list | None = None
    """None in Slack."""


@dataclass
class Chat:
    medium: str
    bot: object
    slack: FakeSlack

    async def say(self, thread, command, *, by=MAINTAINER):
        if self.medium == "github":
            before = len(replies(thread))
            comment = await thread.say(by, f"/warpwatch {command}")
            await self.bot.settle()
            return Heard("\n".join(replies(thread)[before:]), comment.reactions)
        before = len(self.slack.responses), len(self.slack.messages)
        ack = await self.slack.command(MEMBERS[by], f"{command} {thread.url}")
        assert ack.status == 200
        await self.bot.settle()
        said = [*self.slack.responses[before[0] :], *self.slack.messages[before[1] :]]
        return Heard("\n".join([ack.text, *(each.text for each in said)]).replace(BREAK, ""))

    async def obeys(self, thread, command, **who):
        heard = await self.say(thread, command, **who)
        assert heard.reactions in (None, ["+1"]), heard
        assert not re.search(r"` needs \w+ access|[Nn]ot rerun:|Nothing was", heard.text), heard
        return heard.text

    async def declines(self, thread, command, **who):
        heard = await self.say(thread, command, **who)
        assert not heard.reactions, heard
        return heard.text

    def news(self, thread, by=MAINTAINER):
        """What has reached the asker, beside answers that only they could see."""
        if self.medium == "github":
            return replies(thread)
        direct = [each for each in self.slack.messages if each.channel == MEMBERS[by]]
        return [each.text.replace(BREAK, "") for each in direct]


@pytest.fixture
async def workspace():
    async with FakeSlack() as slack:
        yield slack


@pytest.fixture
def environment(workspace):
    return workspace.environment


@pytest.fixture
def slack(workspace, bot, repo):
    workspace.url = f"{bot.url}/webhooks/slack"
    set_up(repo)
    return workspace


@pytest.fixture(params=["github", "slack"])
def chat(request, bot, slack):
    return Chat(request.param, bot, slack)
