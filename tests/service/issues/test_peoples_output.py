"""Finding the open issues in which people have pasted a bug's output."""

import html
import random
import textwrap

import pytest

from bot.logs.reader import read_log
from bot.reading.errors import ReadError
from bot.reading.pasted import MAX_CHARS, pasted_output
from bot.render import markers
from bot.service.issues import people
from bot.service.issues.people import FiledByPerson, issues_by_people
from tests.support.stories import CAPTURED, ON_SQLITE, READ, STICKY, WRITE, configure, gtest

LOG = WRITE.read_text()
PYTEST = """\
=================================== FAILURES ===================================
_________________________________ test_reshape _________________________________

    def test_reshape():
>       reshape(a, (2, 3))
E       ValueError: cannot reshape an array of size 5 into the shape <2, 3>

tests/test_shape.py:12: ValueError
=========================== short test summary info ============================
FAILED tests/test_shape.py::test_reshape - ValueError: cannot reshape an array
"""


def prefixed(text, prefix):
    return textwrap.indent(text, prefix, lambda _: True)


def fenced(text):
    return f"```\n{text}```\n"


STYLES = {
    "fence": fenced,
    "language": lambda text: f"It says:\n```console\n{text}```\nAny idea?\n",
    "tildes": lambda text: f"~~~~ text\n{text}~~~~\n",
    "details": lambda text: f"<details><summary>Log</summary>\n{fenced(text)}</details>\n",
    "quoted fence": lambda text: prefixed(fenced(text), "> "),
    "list": lambda text: f"1. Run it.\n   - It says:\n{prefixed(fenced(text), ' ' * 5)}",
    "pre": lambda text: f'<pre lang="text"><code>{html.escape(text)}</code></pre>\n',
    "indented": lambda text: f"It says:\n\n{prefixed(text, '    ')}",
    "bare": lambda text: f"It says:\n\n{text}\nAny idea?\n",
    "quoted": lambda text: prefixed(text, "> "),
    "closed on its last line": lambda text: f"```\n{text.rstrip()}```\n",
}
PROSE = ["### Describe the bug", "- [x] I searched", "See `a<b>` & co.", "---", fenced("make\n")]


@pytest.fixture(autouse=True)
def empty_cache():
    people._cache.clear()


@pytest.fixture
def reads(bot, monkeypatch):
    """What the readers were given. They fail on a paste that holds the word POISON."""
    given, read = [], bot.ctx.readers.read

    async def counted(chunks, **options):
        given.append(data := await anext(chunks))
        if b"POISON" in data:
            raise ReadError("the reader died with status 9")
        return await read(people._stream(data), **options)

    monkeypatch.setattr(bot.ctx.readers, "read", counted)
    return given


def fingerprints(text):
    return {each.fingerprint for each in read_log([text.encode()], failed=True).causes}


async def filed(bot, repo, log=LOG):
    project = await bot.ctx.project_of(await bot.ctx.github.find_repo(repo.name))
    bug = read_log([log.encode()], signatures=project.config.signatures, failed=True).causes[0]
    return await issues_by_people(project, [bug], lambda each: each.fingerprint == bug.fingerprint)


@pytest.mark.parametrize("style", STYLES)
def test_output_gives_its_fingerprints_however_it_is_pasted(style):
    chance = random.Random(style)
    logs = [LOG, READ.read_text(), STICKY.read_text(), PYTEST, gtest(fails=["Sort.Stable"])]
    logs += [path.read_text() for path in chance.sample(sorted(CAPTURED.glob("*check*.log")), 3)]
    for log in (each for each in logs if len(each) < MAX_CHARS // 3):
        stamped = prefixed(log, chance.choice(["", "2026-10-02T16:13:02.1234567Z "]))
        parts = [
            *chance.sample(PROSE, 2),
            "Then:",
            STYLES[style](stamped),
            *chance.sample(PROSE, 2),
        ]
        body = "\n\n".join(parts).replace("\n", chance.choice(["\n", "\r\n"]))
        found = set().union(*map(fingerprints, pasted_output(body)))
        assert {each.fingerprint for each in read_log([log.encode()]).causes} <= found, body


@pytest.mark.parametrize(
    "unit", [">", "> ```\n", "- ", "<pre>", "<pre>&#", "`", "[a]: <\n", "<b ", "9", "\ud800\0"]
)
def test_a_huge_body_is_read_only_up_to_the_limit(unit):
    pastes = pasted_output("<pre>&#" + "9" * 5000 + ";</pre>\n\n" + unit * MAX_CHARS + "\nEND")
    assert 0 < sum(map(len, pastes)) <= 3 * MAX_CHARS
    assert not any("END" in paste for paste in pastes)


@ON_SQLITE
async def test_open_issues_that_show_the_bug_are_listed_oldest_first(bot, repo, reads):
    fragment = LOG[LOG.index("========= Invalid") :]
    strangers = await repo.open_issue("Crash", fragment, by="stranger")
    two_blocks = await repo.open_issue("Two", fenced(READ.read_text()) + fenced(LOG))
    orphan = await repo.open_issue("Old", fenced(LOG))
    orphan.author_deleted = True
    await repo.open_issue("Empty")
    await repo.open_issue("Ours", fenced(LOG), by=repo.world.app.login)
    await repo.open_issue("Marker", f"fill_kernel {markers.issue(min(fingerprints(LOG)))}")
    await (await repo.open_issue("Closed", fenced(LOG))).close()
    (await repo.open_pull()).body = fenced(LOG)
    expected = [(strangers.number, False), (two_blocks.number, True), (orphan.number, False)]
    assert await filed(bot, repo) == [FiledByPerson(*each) for each in expected]
    reads.clear()
    assert len(await filed(bot, repo)) == 3
    assert reads == []


@ON_SQLITE
async def test_only_likely_issues_are_read_and_a_failed_read_skips_one(
    bot, repo, reads, monkeypatch
):
    monkeypatch.setattr(people, "MAX_READ", 2)
    await repo.open_issue("Another bug", fenced(PYTEST))
    await repo.open_issue("Poison", fenced(f"POISON\n{LOG}"))
    good = await repo.open_issue("Good", fenced(LOG))
    await repo.open_issue("One too many", fenced(f"Again:\n{LOG}"))
    assert await filed(bot, repo) == [FiledByPerson(good.number, True)]
    assert len(reads) == 2


@ON_SQLITE
async def test_only_the_most_recently_updated_issues_are_listed(bot, repo, monkeypatch):
    monkeypatch.setattr(people, "MAX_LISTED", 1)
    older = await repo.open_issue("Older", PYTEST)
    await repo.open_issue("Newer", PYTEST)
    older.add_comment("stranger", "It still fails.")
    assert await filed(bot, repo, PYTEST) == [FiledByPerson(older.number, True)]
    repo.has_issues = False
    assert await filed(bot, repo, PYTEST) == []


@ON_SQLITE
async def test_the_repositorys_own_signatures_are_used(bot, repo):
    configure(repo, "signatures: [{name: drift, pattern: 'weights drifted', kind: check}]\n")
    issue = await repo.open_issue("Drift", fenced("the weights drifted by 3\n"))
    assert await filed(bot, repo, "the weights drifted by 4\n") == [
        FiledByPerson(issue.number, True)
    ]
