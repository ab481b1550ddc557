"""What is left of a private log's names."""

import pytest

from bot.triage.privacy.names import bare_test


@pytest.mark.parametrize(
    ("logged", "shown"),
    [
        ("tests/test_io.py::Files::test_read[/mnt/a::b]", "tests/test_io.py::Files::test_read"),
        ("/home/ci/ws/tests/test_io.py::test_read", "test_io.py::test_read"),
        ("../env/site-packages/lib/test_io.py::test_read", "test_io.py::test_read"),
        ("C:\\ws\\test_io.py::test_read", "test_io.py::test_read"),
        ("FillTest/0.PartialBlock", "FillTest.PartialBlock"),
        ("TestSizes/Sort.Stable/huge, where GetParam() = 4", "TestSizes/Sort.Stable"),
        ("TestFetch/db.corp:5432/retry", "TestFetch"),
        ("test_read (tests.Files.test_read) (host='db')", "test_read (tests.Files)"),
        ("Ledger.testLoad(String)[1] /mnt/data", "Ledger.testLoad"),
        ("ROW_NORM(type=f16,ne=[96,7])", "ROW_NORM"),
        ("single leader - Backends - 2", "single leader"),
        ("fetches https://db.corp/x", "fetches"),
        ("q207-restrict /gpu/cuda/plain", "q207-restrict"),
        ("//tern/gpu:fold_test", "//tern/gpu:fold_test"),
        ("libspool :: span/last.pass.cpp", "libspool :: span/last.pass.cpp"),
        ("[1] host=db", "unnamed test"),
    ],
)
def test_a_test_loses_its_parameters_and_outside_folders(logged, shown):
    assert bare_test(logged) == bare_test(shown) == shown
