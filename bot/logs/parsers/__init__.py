"""A parser for each tool, and the order in which they see a line."""

from bot.logs.parsers import (
    catch2,
    ci,
    compilers,
    compute_sanitizer,
    crashes,
    ctest,
    debuggers,
    exceptions,
    gpu_runtime,
    gtest,
    host_sanitizers,
    julia,
    pytest,
    surefire,
    unittest,
)
from bot.logs.signatures import built_in

STRUCTURE_RULES = (
    *ci.RULES,
    *gtest.RULES,
    *ctest.RULES,
    *pytest.RULES,
    *catch2.RULES,
    *unittest.RULES,
    *surefire.RULES,
    *julia.RULES,
)
"""Where steps, processes and tests begin and end."""

ERROR_RULES = (
    *compute_sanitizer.RULES,
    *host_sanitizers.RULES,
    *built_in.rules("machine"),
    *gpu_runtime.RULES,
    *built_in.rules("gpu", "network", "dependencies", "checks", "builds", "tests", "crashes"),
    *compilers.RULES,
    *debuggers.RULES,
    *crashes.RULES,
    *julia.ERROR_RULES,
    *exceptions.RULES,
    *built_in.rules("secondary"),
)
"""The most exact first: `what(): No space left on device` is a full disk, not a crash."""
