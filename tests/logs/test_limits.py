"""What is kept of a log that passes the reader's limits."""

from bot.logs import job
from tests.logs.reading import captured, kinds, read

NO_HOST = "socket.gaierror: [Errno -3] Temporary failure in name resolution"


def test_each_failed_test_keeps_its_cause():
    reading = read("".join(f"FAILED t.py::test_{n}x - assert 1 == 2\n" for n in range(500)))
    assert len({cause.test for cause in reading.causes}) == 500
    assert not reading.read_in_part


def test_past_the_limit_a_defect_is_kept_and_no_rerun_is_advised(monkeypatch):
    monkeypatch.setattr(job, "MAX_FAILED", 20)
    flood = "".join(f"FAILED t.py::test_a[{n}] - {NO_HOST}\n" for n in range(30))
    assert not read(flood).retry
    reading = read(flood + captured("gtest_sticky_illegal_address_victims"))
    assert kinds(reading) == ["gpu-fatal", "infrastructure"]
    assert reading.read_in_part


def test_a_defect_that_is_printed_after_its_result_is_kept(monkeypatch):
    monkeypatch.setattr(job, "MAX_FAILED", 20)
    flood = "".join(f"FAILED t.py::test_a[{n}] - {NO_HOST}\n" for n in range(30))
    fault = "FAILED t.py::test_b - RuntimeError: CUDA error: misaligned address\n"
    assert kinds(read(flood + fault)) == ["gpu-fatal", "infrastructure"]


def test_an_error_at_either_end_of_a_very_long_line_is_read():
    listing = "t/a.py::test_a, " * 4000
    error = "RuntimeError: CUDA error: misaligned address"
    for line in (f"{error} {listing}", f"tests: {listing} {error}", f"{'.' * 50_000} {error}"):
        assert kinds(read(f"{line}\n")) == ["gpu-fatal"]
