"""Lists the rules of every parser and test runner, in the order in which they see a line."""

from bot.logs import own_faults
from bot.logs.parsers import (
    assigned_secrets,
    checkouts,
    ci,
    compilers,
    compute_sanitizer,
    crashes,
    debuggers,
    exceptions,
    gpu_runtime,
    host_sanitizers,
    progress,
    shell,
    stops,
)
from bot.logs.parsers.environment import gpus, images, packages
from bot.logs.runners import (
    bazel,
    boost,
    cargo,
    catch2,
    ctest,
    dotnet,
    go,
    gtest,
    jest,
    julia,
    lit,
    meson,
    nextest,
    operations,
    pytest,
    pytest_marks,
    scalatest,
    surefire,
    tap,
    teuchos,
    unittest,
)
from bot.logs.scanner import rules_in
from bot.logs.signatures import built_in

ENVIRONMENT_RULES = rules_in(assigned_secrets, gpus, packages, images)
"""These rules note secrets and where the job ran. They hide no line, so they come first."""

STRUCTURE_RULES = (
    *rules_in(ci, checkouts, progress, shell, stops),
    *rules_in(gtest, teuchos, ctest, pytest_marks, pytest),
    *rules_in(catch2, unittest, surefire, julia),
    *rules_in(lit, bazel, meson, nextest, cargo, go, boost, scalatest, tap, jest, dotnet),
    *rules_in(operations),
)
"""These rules find where steps, processes and tests begin and end."""

ERROR_RULES = (
    *rules_in(own_faults, compute_sanitizer, host_sanitizers),
    *built_in.rules("machine", "schedulers", "runtime_compilers"),
    *rules_in(gpu_runtime),
    *built_in.rules("gpu", "other_gpus", "network", "dependencies", "checks", "builds", "tests"),
    *built_in.rules("crashes", "aborts"),
    *rules_in(compilers, debuggers, crashes, exceptions),
    *built_in.rules("secondary"),
)
"""Exact rules come first: `what(): No space left on device` is a full disk, not a crash."""
