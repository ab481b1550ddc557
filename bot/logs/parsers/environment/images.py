"""Reads which container image a job ran in, among those that it pulled or started."""

import re

from bot.logs.environments import ImageUse
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.scanner import rule

PULL_REACH = 8192
"""This many bytes hold the progress that a pull prints."""

# The patterns are compiled when they are first used, since most logs need few of them.
_DIGEST = r"sha256:[\da-f]{64}"
_IMAGE = rf"(?!sha256:)[a-z\d][\w./:-]{{1,400}}+(?:@{_DIGEST})?"
_COMMAND = regex(
    r"(?:\++ |\$ |(?:##)?\[command\]|##\[group\]Run )?(?:sudo |retry )?(?:/[\w/]*/)?"
    r"(?P<program>(?:nvidia-)?docker|podman) (?:container )?(?:run|create) "
)
_WORD = regex(r"""(?:[^\s"'`]++|"[^"]*+"|'[^']*+'|`[^`]*+`)++""")
_SWITCH = regex(
    r"-[ditPq]++|--(?:rm|detach|interactive|tty|init|privileged|read-only|quiet|publish-all"
    r"|no-healthcheck|oom-kill-disable|sig-proxy|replace)|-.*=.*|-[a-z].+|`.*"
)
"""These options of `docker run` take no further word. Every other takes one."""
_GPU = regex(r"--gpus|--runtime[= ]nvidia|/dev/(?:kfd|nvidia)|nvidia\.com/gpu|^nvidia-docker")
_NOT_THE_JOB = regex(r"--network-alias|/github/workspace")
"""GitHub Actions starts a service's container, and a Docker action's, with these options."""
_UTILITY = regex(
    r"(?:^|/)(?:alpine|busybox|binfmt|buildkit|qemu-user-static|gitlab-runner-helper)(?![\w-])"
)
_ANNOUNCED = (
    rf"Using docker image sha256:\w++ for (?P<image>{_IMAGE})(?: with digest \S*@({_DIGEST}))?",
    rf"Using (?:Docker|Kubernetes) executor with image (?P<image>{_IMAGE})()",
    rf"(?:---|\+\+\+|~~~) :docker: Running command in (?P<image>{_IMAGE})()",
)
"""GitLab and Buildkite's plugin say which image holds the job, after any service's image."""


@rule("docker run ", "docker create ", "docker container ", "podman run ")
def docker_run(job: ParsedJob, line: Line) -> bool:
    found = _COMMAND.match(line.whole)
    if not found:
        return False
    words = _WORD.findall(line.whole[found.end() :])
    at = 0
    while at < len(words) and words[at].startswith(("-", "`")):
        at += 1 if _SWITCH.fullmatch(words[at]) else 2
    image = words[at].strip("\"'") if at < len(words) else ""
    options = " ".join([found["program"], *words[:at]])
    if not re.fullmatch(_IMAGE, image) or _NOT_THE_JOB.search(options):
        return False
    if "/__w/_temp" in options:
        use = ImageUse.HOLDS_THE_JOB
    elif words[at + 1 : at + 2] == ["nvidia-smi"]:
        use = ImageUse.PULLED  # The job only checks that a container can see the GPU.
    else:
        use = ImageUse.RUN_WITH_GPU if _GPU.search(options) else ImageUse.RUN
    _note(job, image, use)
    return False


@rule("Status: Downloaded newer image", "Status: Image is up to date")
def docker_pull(job: ParsedJob, line: Line) -> bool:
    if found := re.fullmatch(rf"Status: [\w ]+ for ({_IMAGE})", line.text):
        if digest := re.fullmatch(rf"Digest: ({_DIGEST})", (line.above or line).text):
            job.environment.note_digest(found[1], digest[1])
        # GitHub's runner pulls the images of services and Docker actions too.
        if b"[command]/usr/bin/docker pull " not in line.bytes_before(PULL_REACH):
            _note(job, found[1], ImageUse.PULLED)
    return False


@rule("Using docker image ", " executor with image ", ":docker: Running command in ")
def announced(job: ParsedJob, line: Line) -> bool:
    for pattern in _ANNOUNCED:
        if found := re.search(pattern, line.text):
            _note(job, found["image"], ImageUse.HOLDS_THE_JOB)
            if found[2]:
                job.environment.note_digest(found["image"], found[2])
    return False


@rule("Image: ")
def described(job: ParsedJob, line: Line) -> bool:
    """Read a pod's description or a script's banner. A hosted runner's own image has no tag."""
    if found := re.fullmatch(rf"Image: ++(?=\S*/\S*:)({_IMAGE})", line.text):
        _note(job, found[1], ImageUse.PULLED)
    return False


def _note(job: ParsedJob, image: str, use: ImageUse) -> None:
    is_chore = use < ImageUse.HOLDS_THE_JOB or "gitlab-runner-helper" in image
    if not job.step.cleanup and not (is_chore and _UTILITY.search(image)):
        job.environment.note_image(image, use)
