import pytest

from bot.demo.github import api_code
from bot.github.owners import Owners
from bot.models.errors import NotFoundError

FILES = {
    "text": (".github/warpwatch.yml", b"mode: observe\n" * 20, 1),
    "empty": ("empty", b"", 1),
    "binary with an odd name": ("a b/c#d?.bin", bytes(range(256)), 1),
    "over a megabyte": ("large", b"x" * (1024 * 1024 + 1), 2),
}


@pytest.mark.parametrize(("path", "content", "calls"), FILES.values(), ids=FILES)
async def test_a_file_is_read_from_the_default_branch(hub, path, content, calls):
    hub.repo.push(files={path: content})
    hub.repo.push("other", {path: "wrong"})
    assert await hub.client.code.file(path) == content
    assert len(hub.calls(path)) == calls


@pytest.mark.parametrize("path", ["missing", "src"])
async def test_what_is_no_file_is_none(hub, path):
    hub.repo.push(files=["src/a.cu"])
    assert await hub.client.code.file(path) is None


async def test_a_tree_is_fetched_once(hub):
    sha = hub.repo.push(files=["src/a.cu"])
    for _ in range(2):
        assert await hub.client.code.paths(sha) == ("README.md", "src/a.cu")
    assert len(hub.calls(sha)) == 1
    assert await hub.client.code.paths("0" * 40) == ()


async def test_a_truncated_tree_is_not_used(hub, monkeypatch):
    monkeypatch.setattr(api_code, "MAX_TREE_ENTRIES", 2)
    assert await hub.client.code.paths(hub.repo.push(files=["a/x.cu", "b/x.cu"])) == ()


async def test_commits_are_compared_by_ancestry(hub):
    old, side = hub.repo.head(), hub.repo.push("side")
    hub.repo.push()
    new = hub.repo.push()
    pairs = [(old, new), (new, old), (new, new), (new, side)]
    answers = [await hub.client.code.compare(*pair) for pair in pairs]
    assert [(each.status, each.total_commits) for each in answers] == [
        ("ahead", 2),
        ("behind", 0),
        ("identical", 0),
        ("diverged", 1),
    ]
    with pytest.raises(NotFoundError):
        await hub.client.code.compare(old, "0" * 40)


async def test_the_first_owners_file_holds_and_is_cached(hub):
    hub.repo.push(files={"CODEOWNERS": "* @acme/root", "docs/CODEOWNERS": "* @acme/docs"})
    for path in ("a.cu", "b.cu"):
        assert await hub.client.code.owners(path) == ("@acme/root",)
    assert len(hub.calls("CODEOWNERS")) == 2


async def test_with_no_owners_file_nobody_owns(hub):
    assert await hub.client.code.owners("a.cu") == ()


OWNERS = {
    "last match wins": ("* @a\n*.cu @b @org/c", "src/x.cu", ("@b", "@org/c")),
    "a match with no owner clears": ("* @a\nsrc/", "src/x.cu", ()),
    "a star is not recursive": ("docs/* @a", "docs/deep/x.md", ()),
    "a folder at any depth": ("apps/ @a", "x/apps/y", ("@a",)),
    "letter case counts": ("SRC/ @a", "src/x", ()),
    "inline comment": ("* @a # ask @b", "x", ("@a",)),
    "BOM and CRLF": ("\ufeff*.cu @a\r\n\r\n", "x.cu", ("@a",)),
    "e-mail": ("* team@example.com", "x", ("team@example.com",)),
    "escaped space": ("my\\ docs/ @a", "my docs/x", ("@a",)),
    "an unclosed bracket is skipped": ("* @a\nfoo[ @b", "foo[", ("@a",)),
    "a class is skipped": ("* @a\n[xy].cu @b", "x.cu", ("@a",)),
    "negation is skipped": ("* @a\n!x @b", "!x", ("@a",)),
    "ordinary wildcards": ("**/*test*/** @a", "cpp/my_tests/x.cu", ("@a",)),
    "too many wildcards": ("* @a\n*a*a*a*a*a*a*a*a*b @b", "a" * 200, ("@a",)),
    "too long a path": ("* @a", "a" * 400, ()),
}


@pytest.mark.parametrize(("text", "path", "owners"), OWNERS.values(), ids=OWNERS)
def test_owners(text, path, owners):
    assert Owners(text.encode()).of(path) == owners
