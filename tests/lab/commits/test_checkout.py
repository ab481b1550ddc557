"""`bisect` and `verify` leave a checkout as it was, or refuse to touch it."""

import subprocess
import sys
from pathlib import Path

import pytest

from bot.lab import bench, checkout, sampling
from bot.lab.checkout import borrowed
from tests.support.cli import warpwatch
from tests.support.histories import COUNTED_BUILD, SCRIPT, TESTS, History, experiment

BOTH = pytest.mark.parametrize("start", [("bisect", "--good"), ("verify", "--before")])
FROM_DISK = ("-c", "protocol.file.allow=always")


def bisect(good, *options):
    return experiment("bisect", "--good", good, *options, *TESTS)


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo edited >state", "unsaved changes, in state"),
        ("echo new >new; git add new", "unsaved changes, in new"),
        ("git update-index --assume-unchanged state; echo edited >state", "changes, in state"),
        ("git update-index --skip-worktree state; echo edited >state", "changes, in state"),
        ("git bisect start", "in the middle of `git bisect`"),
        ("git merge --no-ff --no-commit side", "in the middle of a merge"),
        ("git rebase --exec false HEAD~", "in the middle of a rebase"),
        ("mkdir .git/warpwatch-kept", "left your untracked files in"),
    ],
)
@BOTH
def test_a_checkout_that_is_in_use_is_refused_untouched(history, start, script, reason):
    history.line("passes", "fails")
    history.git("branch", "side", history.git("commit-tree", "-p", "HEAD", "-m", ".", "HEAD:"))
    subprocess.run(script, shell=True, capture_output=True, check=False)
    before = history.snapshot()
    done = warpwatch(*start, "HEAD~", "--build", COUNTED_BUILD, *TESTS)
    assert (done.status, history.builds, history.snapshot()) == (2, [], before)
    assert reason in done.err


def test_two_experiments_cannot_share_a_checkout(history):
    history.line("passes", "fails")
    with borrowed(history.folder, print):
        done = warpwatch("bisect", "--good", "HEAD~", *TESTS)
    assert (done.status, "another experiment" in done.err) == (2, True)


def test_a_folder_outside_git_is_refused(history, monkeypatch):
    monkeypatch.chdir(history.counts)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(history.counts.parent))
    done = warpwatch("bisect", "--good", "HEAD~", *TESTS)
    assert (done.status, "not a git repository" in done.err) == (2, True)


def test_untracked_and_ignored_files_outlive_commits_that_track_their_paths(history):
    old = ["local.cfg", "notes [1].txt", "was a file", "was a folder/inside", "src", "link/x"]
    history.commit(dict.fromkeys(old, "old"))
    [good] = history.line("passes")
    history.commit(dict.fromkeys(old) | {".gitignore": "local.cfg\n*.o\n"})
    (history.folder / "was a folder").rmdir()
    (history.folder / "link").rmdir()
    history.commit({"src/copy.cu": ""})
    culprit = history.line("passes", "fails", "fails")[1]
    mine = ["local.cfg", "notes [1].txt", "was a file/inside", "was a folder", "src/copy.o"]
    history.write(dict.fromkeys(mine, "mine") | {"../outside/x": "mine"})
    (history.folder / "link").symlink_to("../outside")
    before = history.snapshot()
    result = bisect(good, "--build", "cat local.cfg >>../seen; echo >>../seen")
    assert (result["culprit"], history.snapshot()) == (culprit, before)
    assert Path("../seen").read_text().split()[:3] == ["mine", "old", "mine"]
    assert Path("../outside/x").read_text() == "mine"
    assert not list(Path(".git").glob("warpwatch*"))


def test_what_a_build_changes_or_leaves_is_put_right_and_nothing_is_deleted(history):
    history.commit({"version": "1", ".gitignore": "*.o\n"})
    good, _ = history.line("passes", "passes")
    culprit = history.commit({"state": "fails\n", "generated": "tracked now"})
    history.commit()
    history.write({"notes": "mine", "scratch/old": "mine", ".git/hooks/post-checkout": "exit 1"})
    Path(".git/hooks/post-checkout").chmod(0o755)
    files, status = history.snapshot()
    build = "for f in version generated report.xml copy.o; do echo built >$f; done; git add notes"
    result = bisect(good, "--build", build)
    assert result["culprit"] == culprit
    assert history.snapshot() == (files | {history.folder / "copy.o": b"built\n"}, status)
    [leftovers] = Path(".git").glob("warpwatch*")
    assert (leftovers / "report.xml").read_text() == "built\n"
    assert "-1\n\\ No newline at end of file\n+built" in (leftovers / "edits-1.patch").read_text()
    assert leftovers.name in result["said"]


def test_it_runs_in_a_subfolder_that_an_older_commit_lacks(history, monkeypatch):
    good = history.commit()
    history.commit({"cpp tests/tests.sh": SCRIPT, "cpp tests/state": "passes\n"})
    culprit = history.commit({"cpp tests/state": "fails\n"})
    monkeypatch.chdir("cpp tests")
    assert bisect(good)["culprit"] == culprit
    assert Path("state").read_text() == "fails\n"


def test_a_submodule_follows_each_commit_and_gets_its_branch_back(history):
    library = History(history.counts / "library", history.counts)
    library.line("passes")
    good = history.commit({"tests.sh": SCRIPT, "lib/state": "passes\n"})
    history.git("rm", "--quiet", "-r", "lib")
    history.git(*FROM_DISK, "submodule", "--quiet", "add", "../library", "lib")
    history.commit()
    library.folder = history.folder / "lib"
    library.line("fails")
    history.git("add", "lib")
    culprit = history.commit()
    history.commit()
    before = history.snapshot(), library.snapshot()
    assert experiment("bisect", "--good", good, *TESTS, "lib/state")["culprit"] == culprit
    assert (history.snapshot(), library.snapshot()) == before
    library.write({"state": "edited"})
    assert warpwatch("bisect", "--good", good, *TESTS).status == 2


def test_a_shallow_clone_works_as_far_as_it_goes(history, monkeypatch):
    commits = history.line("passes", "passes", "passes", "fails", "fails")
    history.git("clone", "--quiet", "--depth=4", history.folder.as_uri(), "../shallow")
    monkeypatch.chdir("../shallow")
    assert bisect(commits[1])["culprit"] == commits[3]
    done = warpwatch("bisect", "--good", commits[0], *TESTS)
    assert (done.status, "git fetch --unshallow" in done.err) == (2, True)


def test_a_commit_whose_parents_a_shallow_clone_lacks_is_never_named(history, monkeypatch):
    [fork] = history.line("passes")
    history.git("checkout", "--quiet", "-b", "side")
    history.line(*["fails"] * 4)
    history.git("checkout", "--quiet", "main")
    history.merge("side")
    history.git("clone", "--quiet", "--depth=3", history.folder.as_uri(), "../shallow")
    monkeypatch.chdir("../shallow")
    result = bisect(fork)
    assert (result["outcome"], result["may_be_older"]) == ("range", True)


@pytest.mark.parametrize("name", ["INT", "TERM"])
def test_a_signal_leaves_no_process_and_reports_what_is_known(history, monkeypatch, name):
    commits = history.line("passes", "signals", "fails")
    monkeypatch.setenv("SIGNAL", name)
    before = history.snapshot()
    result = bisect(commits[0])
    assert (result["status"], result["stopped"], result["candidates"]) == (1, "signal", commits[1:])
    assert (history.survivors(), history.snapshot()) == ([], before)


def test_the_budget_ends_a_build(history):
    history.line("passes", "fails")
    before = history.snapshot()
    build = 'echo changed >state; echo $$ >"$COUNTS/pids"; exec sleep 600'
    result = experiment("verify", "--before", "HEAD~", "--minutes=0.03", "--build", build, *TESTS)
    assert (result["outcome"], result["stopped"]) == ("inconclusive", "time")
    assert (history.survivors(), history.snapshot()) == ([], before)


def test_a_hung_test_or_build_costs_only_its_commit(history, monkeypatch):
    monkeypatch.setattr(bench, "SILENT_SHARE", 0)
    monkeypatch.setattr(bench, "MIN_SILENCE", 1)
    commits = history.line("passes", "hangs", "broken", "fails")
    result = bisect(commits[0], "--build", "test ! -e broken || sleep 600")
    assert (result["candidates"], result["stopped"]) == (commits[1:], None)
    assert [each["problem"] for each in result["tried"][1:3]] == [
        *("the run hung", "the build hung")
    ]
    assert history.survivors() == []


def test_a_command_that_compiles_on_its_first_run_is_not_taken_for_hung(history, monkeypatch):
    monkeypatch.setattr(bench, "SLOWDOWN", 1)
    monkeypatch.setattr(bench, "MIN_LIMIT", 1)
    commits = history.line("passes", "fails 1/2")
    compiles = "for i in 1 2 3 4 5 6; do echo compiling; sleep 0.2; done"
    script = f"grep -q fails state || [ -e ../warm ] || {{ {compiles}; >../warm; }}; . ./tests.sh"
    result = experiment("bisect", "--good", commits[0], "--", "sh", "-c", script)
    assert result["culprit"] == commits[1]


def test_a_hang_can_be_the_failure(history, monkeypatch):
    monkeypatch.setattr(sampling, "FAILURES_IF_STEADY", 2)
    commits = history.line("passes", "hangs")
    assert bisect(commits[0], "--timeout=1")["culprit"] == commits[1]
    assert history.survivors() == []


def test_python_never_runs_the_bytecode_of_another_commit(history, monkeypatch):
    monkeypatch.setattr(checkout, "TICK", 1.0)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    commits = [history.commit({"rows.py": f"print({rows})"}) for rows in (1, 2)]
    with borrowed(history.folder, print) as tree:
        for rows, commit in enumerate(commits, 1):
            tree.switch(commit)
            assert int(subprocess.check_output([sys.executable, "-Sm", "rows"])) == rows
            tree.note_a_build()
