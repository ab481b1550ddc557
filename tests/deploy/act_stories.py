"""The Action under `act`. `test_workflows.py` runs this file in a namespace with only loopback."""

import asyncio
import json
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from aiohttp import web

from bot.demo.github import FakeGitHub, failed
from tests.logs.reading import read
from tests.support.action import ROOT, histories, our_run, upload, workflow_variables
from tests.support.stories import WRITE, verdicts

WORKFLOW = (ROOT / "deploy/warpwatch.yml").read_text()
MAX_LIGHT_BYTES = 40_000_000
# These take the place of GitHub's own actions, which cannot be fetched.
UPLOAD = """
inputs: {name: {}, path: {}, if-no-files-found: {}}
outputs: {artifact-id: {value: "${{ steps.post.outputs.id }}"}}
runs:
  using: composite
  steps:
    - id: post
      shell: python3 {0}
      env: {FILE: "${{ inputs.path }}"}
      run: |
        import os, urllib.request
        url, data = os.environ["GITHUB_API_URL"] + "/upload", open(os.environ["FILE"], "rb").read()
        with open(os.environ["GITHUB_OUTPUT"], "a") as outputs:
            print("id=" + urllib.request.urlopen(url, data).read().decode(), file=outputs)
"""
SETUP_PYTHON = """
inputs: {python-version: {}, update-environment: {}}
runs: {using: composite, steps: [{shell: bash, run: exit 1}]}
"""
RUN = """
on: workflow_dispatch
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - run: |
          mkdir "my tests" && echo "$KNOWN" >list
          echo 'test -e seen || { touch seen; echo "$FAILURE"; exit 1; }' >"my tests/test.sh"
      - uses: OWNER/warpwatch@COMMIT
        with:
          mode: run
          command: sh -c 'env >variables; sh test.sh'
          directory: my tests
          quarantine: list
          token: not-for-the-tests
      - run: grep -q not-for-the-tests "my tests/variables" || printf 'the %s was kept\\n' token
"""
ANALYZE = """
on: workflow_dispatch
jobs:
  test:
    runs-on: ubuntu-latest
    env: {PYTHONPATH: shadow, PIP_CONSTRAINT: missing.txt}
    steps:
      - run: |
          mkdir -p src shadow bot "test logs" && touch src/copying.cu
          echo 'raise SystemExit(9)' | tee shadow/typer.py bot/__init__.py
          cp "$LOG" "test logs/gpu.log" && echo "::error::forged" >>"test logs/gpu.log"
          echo "$PATH" >path
          exit 1
      - id: warpwatch
        if: failure()
        uses: OWNER/warpwatch@COMMIT
        with: {mode: analyze, path: test logs/*.log, status: 1}
      - if: always() && steps.warpwatch.outcome == 'success'
        env: {PROGRAM: "${{ steps.warpwatch.outputs.program }}"}
        run: |
          test "$PATH" = "$(cat path)"
          echo "causes=${{ steps.warpwatch.outputs.causes }}"
          "$PROGRAM" --version
          "$PROGRAM" sync a/b || echo "sync exited with $?"
          echo "bytes=$(du -sB1 "${PROGRAM%/bin/*}" | cut -f1)"
      - id: asked
        if: always()
        uses: OWNER/warpwatch@COMMIT
        with: {mode: analyze, path: test logs, fail: true}
        continue-on-error: true
      - if: always()
        run: echo "asked=${{ steps.asked.outcome }}"
"""


@pytest.fixture
async def github():
    github = FakeGitHub()

    async def receive(request):
        content = await request.content.read()
        return web.Response(text=str(upload(github.uploading, content).id))

    github.application.router.add_post("/upload", receive)
    async with github:
        yield github


@pytest.fixture
def act(tmp_path):
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en"))] == []
    source = tmp_path / "warpwatch"
    shutil.copytree(ROOT / "bot", source / "bot", ignore=shutil.ignore_patterns("__pycache__"))
    for file in filter(Path.is_file, ROOT.glob("[!.]*")):
        shutil.copy(file, source)
    actions = {"OWNER/warpwatch@COMMIT": source}
    for name, text in {"upload-artifact": UPLOAD, "setup-python": SETUP_PYTHON}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "action.yml").write_text(text)
        pinned = re.search(rf"actions/{name}@\w+", (ROOT / "action.yml").read_text())[0]
        actions[pinned] = tmp_path / name
    (tmp_path / "repo").mkdir()
    wheels = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": os.environ["WARPWATCH_TEST_WHEELS"]}

    async def act(event, workflow, payload=None, *, token="dummy", **variables):
        (tmp_path / "workflow.yml").write_text(workflow)
        (tmp_path / "event.json").write_text(json.dumps(payload or {}))
        command = [
            *("act", event, "-W", tmp_path / "workflow.yml", "-e", tmp_path / "event.json"),
            *("-P", "ubuntu-latest=-self-hosted", "-s", f"GITHUB_TOKEN={token}"),
            *("--github-instance", "127.0.0.1:9", "--action-offline-mode"),
            *("--cache-server-addr", "127.0.0.1", "--artifact-server-addr", "127.0.0.1"),
            *(f"--local-repository={name}={folder}" for name, folder in actions.items()),
            *(f"--env={name}={value}" for name, value in (wheels | variables).items()),
        ]
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)} | {
            "ACT_DISABLE_VERSION_CHECK": "1",
            "DOCKER_HOST": f"unix://{tmp_path}/none",
        }
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return await asyncio.to_thread(
            subprocess.run, command, env=environment, cwd=tmp_path / "repo", **options
        )

    return act


async def test_passes_hand_their_history_on_and_ignore_a_forks(act, github, repo):
    async def one_pass():
        github.uploading = run = our_run(repo)
        variables = workflow_variables(github, repo)
        done = await act("schedule", WORKFLOW, token=github.auth.workflow_token, **variables)
        await run.finish("failure" if done.returncode else "success")
        return done

    pull = await repo.open_pull()
    await repo.run(pull, {"memcheck": failed(WRITE)})
    refusal = "Resource not accessible by integration"
    github.faults.add("POST", "/comments", status=403, message=refusal, times=None)
    first = await one_pass()
    assert first.returncode and "There is no history" in first.stdout, first.stdout
    assert len(histories(repo)) == 1, first.stdout

    github.faults.clear()
    theirs = await repo.open_pull(author="stranger", fork=True, branch="main")
    forged = upload(our_run(repo, theirs, event="pull_request"), b"forged")
    second = await one_pass()
    assert second.returncode == 0 and "Restored the history" in second.stdout, second.stdout
    assert (verdicts(pull), len(pull.bot_comments)) == (["new"], 1)
    assert histories(repo) == [forged, *github.uploading.artifacts]
    paths = [call.path for call in github.calls]
    assert sum(path.endswith("/logs") for path in paths) == 1
    assert not any(f"/artifacts/{forged.id}" in path for path in paths)
    assert github.auth.workflow_token not in first.stdout + second.stdout


async def test_a_jobs_output_is_analysed_with_the_light_install(act):
    done = await act("workflow_dispatch", ANALYZE, LOG=WRITE)
    annotation = "::error file=src/copying.cu,line=14,title=Out-of-bounds write in fill_kernel"
    for text in (
        annotation,
        "### Out-of-bounds",
        "causes=1",
        "sync exited with 2",
        "asked=failure",
    ):
        assert text in done.stdout, done.stdout
    size = int(re.search(r"\| bytes=(\d+)", done.stdout)[1])
    assert size < MAX_LIGHT_BYTES


async def test_a_quarantined_flake_is_retried_without_the_token(act):
    failure = "a.out: src/copying.cu:14: void fill(): Assertion `rows > 0' failed."
    [known] = read(failure, failed=True).causes
    done = await act("workflow_dispatch", RUN, KNOWN=known.fingerprint, FAILURE=failure)
    for text in (f"forgave {known.fingerprint}", "the token was kept"):
        assert text in done.stdout, done.stdout


def comment(body, *, on_a_pull=True, user="User"):
    issue = {"pull_request": {"url": "x"}} if on_a_pull else {}
    return "issue_comment", {"issue": issue, "comment": {"body": body, "user": {"type": user}}}


def ended(name, conclusion):
    return "workflow_run", {"workflow_run": {"name": name, "conclusion": conclusion}}


def dispatched(branch):
    payload = {"ref": f"refs/heads/{branch}", "repository": {"default_branch": "main"}}
    return "workflow_dispatch", payload


@pytest.mark.parametrize(
    ("event", "runs"),
    [
        (ended("CI", "failure"), True),
        (ended("CI", "skipped"), False),
        (ended("Warpwatch", "success"), False),
        (comment("Please:\n/WarpWatch explain", on_a_pull=False), True),
        (comment("Retest this, please"), True),
        (comment("/rerun"), True),
        (comment("rerun it", on_a_pull=False), False),
        (comment("Looks good"), False),
        (comment("/warpwatch rerun", user="Bot"), False),
        (comment("Try `/warpwatch rerun`.\n<!-- warpwatch:report -->"), False),
        (("status", {"state": "error"}), True),
        (("status", {"state": "pending"}), False),
        (dispatched("main"), True),
        (dispatched("feature"), False),
        (("public", {}), True),
    ],
)
async def test_only_an_event_with_something_to_do_starts_a_pass(act, event, runs):
    workflow = WORKFLOW.replace("uses: OWNER/warpwatch@COMMIT", "run: echo one pass")
    done = await act(event[0], workflow, event[1])
    assert (done.returncode, "| one pass" in done.stdout) == (0, runs), done.stdout
