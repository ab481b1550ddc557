"""The labelled fixtures, scored by the benchmark's own code through `warpwatch analyze`."""

import pytest

from benchmarks import accuracy


@pytest.mark.parametrize("style", accuracy.STYLES)
@pytest.mark.parametrize("folder", accuracy.FOLDERS, ids=lambda folder: folder.name)
def test_every_label_holds(folder, style):
    checks = accuracy.checks_of(folder, style)
    assert len(checks) > len(accuracy.labels_of(folder))
    assert [f"{row}: {note}" for row, held, note in checks if not held] == []
