"""`warpwatch bisect` names the commit of one failure, or says honestly how far it got."""

import pytest

from tests.support.cli import warpwatch
from tests.support.histories import COUNTED_BUILD, TESTS, experiment


def bisect(good, *options):
    return experiment("bisect", "--good", good, "--build", COUNTED_BUILD, *options, *TESTS)


@pytest.mark.parametrize("fault", ["fails", "fails 1/4"])
def test_it_names_the_culprit_while_another_failure_comes_and_goes(history, fault):
    commits = history.line("passes", "passes")
    commits.append(history.commit({"other": ""}))
    commits += history.line("passes", "passes", fault, fault)
    history.commit({"other": None})
    result = bisect(commits[0])
    assert (result["status"], result["outcome"], result["culprit"]) == (0, "found", commits[5])
    assert (result["schema"], result["test"]) == (1, "Copy.Gathers")
    assert result["candidates"] == [commits[5]]
    assert result["builds"] == len(history.builds) <= 5
    assert result["runs"] == len((history.counts / "runs").read_text())
    assert 0 < result["failures"] < result["runs"]
    assert commits[4] in history.builds
    assert (result["notes"], "Build again" in result["said"]) == ([], True)


def test_a_fingerprint_chooses_among_failures(history):
    commits = history.line("passes", "passes", "fails 1/7")
    wanted = bisect(commits[0])["fingerprint"]
    history.commit({"other": ""})
    result = bisect(commits[0], "--fingerprint", wanted)
    assert (result["culprit"], result["fingerprint"]) == (commits[2], wanted)


@pytest.mark.parametrize(
    ("states", "outcome", "candidates"),
    [
        ("passes broken broken passes fails broken fails", "found", [4]),
        ("passes passes broken broken fails fails", "range", [2, 3, 4]),
        ("passes passes throws fails fails", "range", [2, 3]),
        ("passes skipped passes fails", "found", [3]),
        ("absent absent passes passes fails fails", "found", [4]),
        ("absent absent fails fails", "range", [1, 2]),
        ("broken passes fails", "found", [2]),
        ("fails passes fails", "older", []),
        ("passes fails passes", "not-reproduced", []),
        ("passes fails absent", "not-reproduced", []),
    ],
)
def test_a_commit_without_evidence_is_neither_good_nor_bad(history, states, outcome, candidates):
    commits = history.line(*states.split())
    result = bisect(commits[0], "--test", "Copy.Gathers")
    assert (result["outcome"], result["candidates"]) == (outcome, [commits[i] for i in candidates])
    assert (result["status"], bool(result["culprit"])) == (outcome != "found", outcome == "found")
    assert result["may_be_older"] == states.startswith("absent absent fails")


def test_a_flake_that_the_good_commit_has_too_is_older(history):
    commits = history.line(*["fails 1/9"] * 4)
    result = bisect(commits[0])
    assert (result["outcome"], result["culprit"], result["builds"]) == ("older", None, 2)


@pytest.mark.parametrize("in_the_merge", [False, True])
def test_the_culprit_may_be_on_a_branch_or_the_merge_itself(history, in_the_merge):
    fork, good = history.line("passes", "passes")
    history.git("checkout", "--quiet", "-b", "side", fork)
    side = history.line(*["passes" if in_the_merge else "fails"] * 2)
    history.git("checkout", "--quiet", "main")
    main = history.commit()
    merge = history.merge("side", {"state": "fails\n"})
    history.commit()
    assert bisect(good)["culprit"] == (merge if in_the_merge else side[0])
    assert set(history.builds) >= ({main, side[1]} if in_the_merge else {fork})


def test_only_listed_commits_are_tried_so_an_unlisted_one_may_be_the_culprit(history):
    commits = history.line(*["passes"] * 4, *["fails"] * 4, "broken")
    history.git("tag", "--annotate", "--message", "Nightly", "nightly", commits[7])
    lines = ["# Nightlies", f" {commits[5][:8].upper()} Fix #12", "", f"{commits[2]},", "nightly"]
    listing = history.folder / "nightly commits.txt"
    listing.write_bytes("\r\n".join(lines).encode("utf-16"))
    result = bisect(commits[0], "--commits", listing)
    assert (result["outcome"], result["candidates"]) == ("range", commits[3:6])
    assert sorted(history.builds) == sorted(commits[i] for i in (0, 2, 5, 7, 8))


@pytest.mark.parametrize(
    ("options", "listing", "reason"),
    [
        (["--good", "nowhere"], None, "--good 'nowhere' names no commit"),
        (["--good=--all"], None, "--good '--all' names no commit"),
        (["--good", "HEAD~1..HEAD"], None, "names no commit"),
        (["--good", "^HEAD~1"], None, "names no commit"),
        (["--good", "HEAD"], None, "--bad is the same commit as --good"),
        (["--good", "HEAD", "--bad", "HEAD~"], None, "--bad is an ancestor of --good"),
        (["--good", "HEAD~", "--commits", "../absent"], None, "No such file"),
        (["--good", "HEAD~", "--commits", "../list"], "# none\n", "lists no commit"),
        (["--good", "HEAD~", "--commits", "../list"], "HEAD\nabc1234\n", "line 2: 'abc1234'"),
        (["--good", "HEAD~", "--commits", "../list"], "HEAD~2\n", "no commit from --good to"),
        (["--good", "HEAD~", "--build", "mkae"], None, "mkae: command not found"),
    ],
)
def test_bad_input_exits_2_with_the_reason(history, options, listing, reason):
    history.line("passes", "passes", "fails")
    history.write({"../list": listing})
    before = history.snapshot()
    done = warpwatch("bisect", *options, *TESTS)
    assert (done.status, done.out, history.snapshot()) == (2, "", before)
    assert reason in done.err


def test_a_script_that_only_exits_is_followed_by_its_status(history):
    commits = [history.commit({"tests.sh": f"exit {status}"}) for status in (0, 0, 125, 1, 1)]
    assert bisect(commits[0])["candidates"] == commits[2:4]


def test_a_script_that_prints_only_when_it_fails_can_be_bisected_but_proves_no_fix(history):
    quiet = ("--", "sh", "-c", "sh tests.sh >../log || { cat ../log; exit 1; }")
    commits = history.line("passes", "fails", "skipped")
    result = experiment("bisect", "--good", commits[0], "--bad", commits[1], *quiet)
    assert result["culprit"] == commits[1]
    assert "does not name the tests that pass" in result["notes"][0]
    assert experiment("verify", "--before", commits[1], *quiet)["outcome"] == "inconclusive"


def test_a_broken_machine_is_not_the_failure_to_follow(history):
    error = "CUDA error: no CUDA-capable device is detected"
    good, _ = history.commit(), history.commit({"tests.sh": f"echo '{error}'; exit 1"})
    result = bisect(good)
    assert (result["outcome"], result["fingerprint"]) == ("not-reproduced", None)
    assert "the machine failed" in result["headline"]


def test_a_build_that_hides_its_error_is_no_evidence(history):
    commits = history.line("passes", "broken", "fails")
    error = "src/copy.cu:3:1: error: expected ';' before '}' token"
    build = f'if [ -e broken ]; then echo "{error}"; else cp state ../built; fi'
    result = experiment("bisect", "--good", commits[0], "--build", build, *TESTS, "../built")
    assert (result["outcome"], result["candidates"]) == ("range", commits[1:])


def test_people_see_the_culprit_and_what_each_commit_showed(history):
    good, broken, clean = history.line("passes", "broken", "passes")
    culprit = history.commit({"state": "fails\n"}, "Tell @everyone <b>now</b>")
    options = ("bisect", "--good", good, "--build", COUNTED_BUILD)
    text = warpwatch(*options, *TESTS).out
    assert text.startswith(f"found: The failure began with {culprit[:7]}, Tell @everyone")
    assert f"{clean[:7]} passed" in text
    assert "`Tell @everyone <b>now</b>`" in warpwatch(*options, "--format=markdown", *TESTS).out
    history.git("reset", "--hard", broken)
    [bad] = history.line("fails")
    text = warpwatch(*options, *TESTS).out
    assert text.startswith(f"range: The failure began with {bad[:7]} or {broken[:7]}.")
    assert f"{broken[:7]} no evidence: the build failed" in text
