"""A scripted build, as Jenkins and each of its plugins show it."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from html import escape
from itertools import chain, zip_longest
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import fromstring

from bot.demo.ci_runs import Build, JobAttempt, ScriptedRun
from bot.demo.github.webhooks import Json

View = Json | list[Json] | Iterator[bytes] | None
"""A page's content is JSON or a log. None means that there is no such page."""

_STEPS = "org.jenkinsci.plugins.workflow"
_PERSON = "jenkins.model.CauseOfInterruption$UserInterruption"
_NEWER = f"{_STEPS}.job.properties.DisableConcurrentBuildsJobProperty$CancelledCause"
_INTERRUPTIONS = {
    "lost": f"{_STEPS}.support.steps.ExecutorStepExecution$RemovedNodeCause",
    "timed-out": f"{_STEPS}.steps.TimeoutStepExecution$ExceededTimeout",
}
_ERROR_LINES = {
    "failed": "script returned exit code 1",
    "lost": "Agent was removed",
    "timed-out": "Timeout has been exceeded",
}
_STATES = {"running": "running", "passed": "success", "failed": "failure", "skipped": "not_built"}
_STAGE_VIEW_STATES = {"running": "IN_PROGRESS", "failure": "FAILED", "not_built": "NOT_EXECUTED"}
_CONSOLE_NOTE = b"\x1b[8mha:////4NotARealNoteAAAAlh+LCAAAAAAAAP9b85aBtbiIQTGjNKU4P08vOT+v\x1b[0m"
_MAX_BUILDS = 100
_MAX_LISTED_STEPS = 100
_GROUP = {"id": "3", "name": "Build"}


def ending(build: Build) -> tuple[str, str | None]:
    """Return the build's result, and the cause of any interruption."""
    if build.conclusion == "superseded":
        return "NOT_BUILT", _NEWER
    if build.conclusion == "cancelled":
        return "ABORTED", _PERSON
    for each in build.executions:
        if each.end in _INTERRUPTIONS:
            return "ABORTED", _INTERRUPTIONS[each.end]
    return "SUCCESS" if build.conclusion == "success" else "FAILURE", None


def job(builds: list[Build], query: Mapping[str, str]) -> Json:
    """Show a job. `builds` has its newest builds, and only a `tree` can ask for `allBuilds`."""
    tree = query.get("tree", "")
    span = re.search(r"\{([0-9]+),([0-9]+)\}", tree)
    key, listed = ("allBuilds", builds) if "allBuilds" in tree else ("builds", builds[:_MAX_BUILDS])
    listed = listed[int(span[1]) : int(span[2])] if span else listed
    return {
        "inQueue": False,
        "actions": [job_link(builds[0].run) if tree else {}],
        "firstBuild": {"number": builds[-1].number},
        "lastBuild": {"number": builds[0].number},
        key: [_build(each, detailed=True) if tree else {"number": each.number} for each in listed],
    }


def job_link(run: ScriptedRun) -> Json:
    page = f"pull/{run.pull.number}" if run.pull else f"tree/{run.branch}"
    return {"objectUrl": f"{run.repo.url}/{page}"}


def core(build: Build, page: str, query: Mapping[str, str]) -> View:
    if page == "api/json":
        return _build(build, detailed="tree" in query)
    if page == "testReport/api/json":
        suites = [suite for each in build.executions for suite in _suites(each)]
        return {"suites": suites} if suites else None
    return None


def graph_view(build: Build, page: str, query: Mapping[str, str]) -> View:
    if page == "stages/log":
        found = _find(build, query.get("nodeId"))
        return stage_log(found) if found else iter([b"Error getting console text\n"])
    branches: list[Json] = [
        {
            "id": str(each.id),
            "name": each.name,
            "type": "PARALLEL",
            "state": _state(each),
            "agent": each.runner,
            "startTimeMillis": _millis(each.started_at),
            "totalDurationMillis": _duration(each),
            "children": [],
        }
        for each in build.executions
    ]
    group = _GROUP | {"type": "STAGE", "state": _group_state(build), "children": branches}
    data = {"complete": build.conclusion is not None, "stages": [group]}
    return {"status": "ok", "data": data} if page == "stages/tree" else None


def blue_ocean(build: Build, page: str, query: Mapping[str, str]) -> View:
    def node(state: str, **fields: object) -> Json:
        result, phase = (
            ("UNKNOWN", "RUNNING") if state == "running" else (state.upper(), "FINISHED")
        )
        return {"result": result, "state": phase, **fields}

    if log := re.fullmatch(r"nodes/(\w+)/log/", page):
        return stage_log(found) if (found := _find(build, log[1])) else None
    nodes = [node(_group_state(build), id=_GROUP["id"], displayName=_GROUP["name"], type="STAGE")]
    nodes += [
        node(
            _state(each),
            id=str(each.id),
            displayName=each.name,
            type="PARALLEL",
            firstParent=_GROUP["id"],
            startTime=each.started_at.strftime("%Y-%m-%dT%H:%M:%S.000%z"),
            durationInMillis=_duration(each),
        )
        for each in build.executions
    ]
    return nodes[int(query.get("start", 0)) :][:100] if page == "nodes/" else None


def stage_view(build: Build, page: str, quiet_steps: Mapping[str, int]) -> View:
    def node(state: str, **fields: object) -> Json:
        return {"status": _STAGE_VIEW_STATES.get(state, state.upper()), **fields}

    group = node(_group_state(build), **_GROUP)
    if page == "wfapi/describe":
        stages = [node(_state(each), id=str(each.id), name=each.name) for each in build.executions]
        # The group is listed beside its branches, and shares their failure.
        return {"id": str(build.number), "stages": [group, *stages] if stages else []}
    if stage := re.fullmatch(r"execution/node/(\w+)/wfapi/describe", page):
        found = _find(build, stage[1])
        steps = [
            node(state, id=step, name="Shell Script")
            for step, state, _ in (_steps(found, quiet_steps) if found else ())
        ]
        return {"id": stage[1], "stageFlowNodes": steps[:_MAX_LISTED_STEPS]}
    if asked := re.fullmatch(r"execution/node/((\w+)-\w+)/log/logText/progressiveText", page):
        found = _find(build, asked[2])
        logs = {step: log for step, _, log in _steps(found, quiet_steps)} if found else {}
        return logs.get(asked[1])
    return None


def console(build: Build, quiet_steps: Mapping[str, int], *, html: bool) -> Iterator[bytes]:
    """Yield the console, where the branches' lines are interleaved. Only its HTML has labels."""

    def span(attributes: str, text: bytes) -> bytes:
        escaped = escape(text.decode(errors="replace"))
        return f"<span {attributes}>{escaped}</span>".encode() if html else text

    def lines(each: JobAttempt) -> Iterator[bytes]:
        new, stage = 'class="pipeline-new-node"', each.id
        opening = f"[Pipeline] {{ ({each.name})\n".encode()
        yield span(f'{new} nodeId="{stage}" startId="{stage}" enclosingId="3"', opening)
        for step, _, log in _steps(each, quiet_steps, note=b""):
            yield span(f'{new} nodeId="{step}" enclosingId="{stage}"', b"[Pipeline] sh\n")
            for line in b"".join(log).splitlines(keepends=True):
                yield span(f'class="pipeline-node-{step}"', line)
        if each.result:
            yield span(f'{new} nodeId="{stage}-end" startId="{stage}"', b"[Pipeline] }\n")

    yield b"[Pipeline] Start of Pipeline\n[Pipeline] parallel\n"
    yield b"".join(chain.from_iterable(zip_longest(*map(lines, build.executions), fillvalue=b"")))
    for each in build.executions:
        if each.has_failed:
            yield span("", f"Failed in branch {each.name}\n".encode())
    if build.conclusion:
        yield f"[Pipeline] End of Pipeline\nFinished: {ending(build)[0]}\n".encode()


def _steps(
    each: JobAttempt, quiet_steps: Mapping[str, int], note: bytes = _CONSOLE_NOTE
) -> Iterator[tuple[str, str, Iterator[bytes]]]:
    """Yield the id, state and log of each step. The last one prints the job's output."""
    for number in range(quiet_steps.get(each.name, 0)):
        yield f"{each.id}-{number}", "success", iter([b"+ ci/prepare.sh %d\n" % number])
    yield f"{each.id}-last", _state(each), stage_log(each, note)


def _build(build: Build, *, detailed: bool) -> Json:
    run, (result, interruption) = build.run, ending(build)
    why = f"{_STEPS}.cps.replay.ReplayCause" if build.repeats else "jenkins.branch.BranchEventCause"
    actions: list[Json] = [
        {"_class": "hudson.model.CauseAction", "causes": [{"_class": why}]},
        _revision(build) if detailed else {"_class": "jenkins.scm.api.SCMRevisionAction"},
        {},
        {
            "_class": "hudson.plugins.git.util.BuildData",
            "remoteUrls": [f"{run.repo.url}.git"],
            # A pull request is merged with its base first.
            "lastBuiltRevision": {"SHA1": run.sha[::-1] if run.pull else run.sha},
        },
    ]
    if interruption and build.conclusion:
        causes = {"causes": [{"_class": interruption}]} if detailed else {}
        actions.append({"_class": "jenkins.model.InterruptedBuildAction", **causes})
    decided = build.conclusion or any(each.has_failed for each in build.executions)
    return {
        "number": build.number,
        "fullDisplayName": f"{run.workflow} » {run.branch} #{build.number}",
        "building": build.conclusion is None,
        "result": result if decided else None,
        "timestamp": _millis(build.started_at),
        "duration": _duration(build) or 0,
        "actions": actions,
    }


def _revision(build: Build) -> Json:
    revision = {"pullHash" if build.run.pull else "hash": build.run.sha}
    return {"_class": "jenkins.scm.api.SCMRevisionAction", "revision": revision}


def stage_log(each: JobAttempt, note: bytes = _CONSOLE_NOTE) -> Iterator[bytes]:
    stamp = each.started_at.strftime("[%Y-%m-%dT%H:%M:%S.000Z] ").encode()
    yield note + stamp + b"+ ci/run.sh\n"
    yield from each.output(stamp, b"\n")
    if each.end in _ERROR_LINES:
        yield f"{_ERROR_LINES[each.end]}\n".encode()


def _suites(each: JobAttempt) -> Iterator[Json]:
    """Yield the test suites in a job's XML artifacts, as if it had published them with `junit`."""
    for files in each.result.artifacts.values() if each.result else ():
        for xml in (content for name, content in files.items() if name.endswith(".xml")):
            for suite in fromstring(xml).iter("testsuite"):
                yield {
                    "name": suite.get("name"),
                    "enclosingBlocks": [str(each.id), _GROUP["id"]],
                    "enclosingBlockNames": [each.name, _GROUP["name"]],
                    "cases": [_case(case) for case in suite.iter("testcase")],
                }


def _case(case: Element) -> Json:
    failure = next((child for child in case if child.tag in ("failure", "error")), None)
    return {
        "className": case.get("classname"),
        "name": case.get("name"),
        "status": "PASSED" if failure is None else "REGRESSION",
        "errorDetails": None if failure is None else failure.get("message"),
        "errorStackTrace": None if failure is None else failure.text,
        "stdout": case.findtext("system-out"),
    }


def _find(build: Build, node: str | None) -> JobAttempt | None:
    return next((each for each in build.executions if str(each.id) == node), None)


def _state(each: JobAttempt) -> str:
    return _STATES.get(each.end, "aborted")


def _group_state(build: Build) -> str:
    states = set(map(_state, build.executions))
    return next(
        (state for state in ("running", "failure", "aborted") if state in states), "success"
    )


def _millis(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


def _duration(span: Build | JobAttempt) -> int | None:
    return _millis(span.ended_at) - _millis(span.started_at) if span.ended_at else None
