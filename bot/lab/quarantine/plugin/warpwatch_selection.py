"""A pytest plugin that narrows a second run to exact names, which `--deselect` cannot.

It runs in the project's own Python, which may be old, and so it imports nothing of Warpwatch.
"""

from __future__ import annotations

import json
import os
from collections.abc import Generator
from pathlib import Path

import pytest


@pytest.hookimpl(hookwrapper=True)
def pytest_collection_modifyitems(
    config: pytest.Config, items: list[pytest.Item]
) -> Generator[None, None, None]:
    yield  # The project's own selection, shard and order come first.
    done: set[str] = set()
    for path in filter(None, os.environ.get("WARPWATCH_PYTEST_DONE", "").split(os.pathsep)):
        done.update(json.loads(Path(path).read_bytes()))
    last = os.environ.get("WARPWATCH_PYTEST_LAST")
    kept, dropped, is_past = [], [], False
    for item in items:
        # The output names a test from the working folder, and its id is from pytest's root.
        file, mark, test = item.nodeid.partition("::")
        file = os.path.relpath(config.rootpath / file, config.invocation_params.dir)
        name = file + mark + test
        if is_past or name in done or file in done:
            dropped.append(item)
        else:
            kept.append(item)
        is_past = is_past or name == last
    items[:] = kept
    config.hook.pytest_deselected(items=dropped)
