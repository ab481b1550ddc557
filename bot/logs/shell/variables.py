"""Tells the variables that change what a program does from those that describe the machine."""

from collections.abc import Mapping

from bot.logs.lazy import regex
from bot.models.invocations import UNKNOWN

MAX_VARIABLES = 8
"""A job that sets more than this for all its commands is mostly setting up its own tools."""

_MACHINE = regex(
    r"(?:GITHUB|RUNNER|ACTIONS|GH|BUILDKITE|JENKINS|CI|AWS|S?CCACHE|_?CONDA|MAMBA|PIP|UV|CMAKE"
    r"|DOCKER|DEBIAN|GIT|PR|JOB|BUILD|XDG|LC)_|[a-z_]|(?:CI|CC|CXX|FC|TERM|LANG|PATH|USER|PS\d)$"
    r"|(?:C|CXX|CPP|LD|NVCC|CUDA)FLAGS$"
    r"|\w*(?:VERSION|PROXY|URL|BRANCH|SHA1?|IMAGE|ARCH_LIST|_VISIBLE_DEVICES|_CAPABILITIES)$"
)
_RUNTIME = regex(
    r"(?:CUDA|CUBLAS|CUDNN|CUPY|NUMBA|NCCL|UCX|OMPI?|RMM|HIP|HSA|ROCM|SYCL|ONEAPI|KOKKOS|TORCH"
    r"|PYTORCH|TRITON|XLA|JAX|TF|GTEST|PYTEST|[ALMT]SAN|UBSAN)_|LD_PRELOAD$"
)
_PLACE = regex(r"(?:PATH|HOME|DIR|ROOT|PREFIX|FILE)$")


def worth_keeping(variables: Mapping[str, str]) -> dict[str, str]:
    """Choose among the variables that a job set for all of its commands."""
    kept = {name: value for name, value in variables.items() if _is_a_setting(name, value)}
    if len(kept) > MAX_VARIABLES:
        return {name: value for name, value in kept.items() if _RUNTIME.match(name)}
    return kept


def _is_a_setting(name: str, value: str) -> bool:
    if _MACHINE.match(name) or UNKNOWN in value or not value or not value.isprintable():
        return False
    is_absolute = value.startswith("/") or ":/" in value or ":\\" in value
    return not is_absolute or bool(_RUNTIME.match(name) and not _PLACE.search(name))
