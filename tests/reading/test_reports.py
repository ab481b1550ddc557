"""XML reports: the same bugs as their logs show, whatever state the file is in."""

from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.logs.reader import read_log
from bot.models.findings import Kind
from bot.reading import archives, xml_records
from bot.reading.errors import ReadError
from bot.reading.reports import read_report
from tests.support.archives import zipped

FIXTURES = Path(__file__).parents[1] / "fixtures"
SAME_BUGS = {
    f"captured/reports/{report}": f"captured/{log}"
    for report, log in {
        "ctest_junit": "ctest_output_on_failure_three_causes",
        "gtest_sticky": "gtest_sticky_illegal_address_victims",
        "initcheck_mean": "initcheck_mean_shifted_lines",
        "memcheck_gather_read": "memcheck_gather_read_device_function",
        "memcheck_leak": "memcheck_leak",
        "pytest_xdist": "pytest_xdist_oom_and_mismatch",
    }.items()
} | {
    f"reports/{fault}": f"reports/{fault}"
    for fault in ("copy", "free", "hazard", "mask", "misaligned", "race", "trap", "write")
}


def xml(name):
    return (FIXTURES / f"{name}.xml").read_bytes()


GTEST = xml("captured/reports/gtest_sticky")
LEAK = xml("captured/reports/memcheck_leak")


def bugs(reading):
    return [(cause.fingerprint, cause.function, cause.test) for cause in reading.causes]


@pytest.mark.parametrize(("report", "log"), SAME_BUGS.items())
def test_a_bug_is_the_same_in_xml_as_in_the_log(report, log):
    from_xml = read_report([xml(report)])
    from_log = read_log([(FIXTURES / f"{log}.log").read_bytes()])
    assert from_xml.causes
    assert bugs(from_xml) == bugs(from_log)
    assert from_xml.seed == from_log.seed
    assert {finding.log_line for finding in from_xml.findings} == {None}


def test_a_report_with_no_fault_has_no_cause():
    assert read_report([xml("reports/clean")]).causes == ()


def test_unused_memory_is_a_cause():
    [cause] = read_report([xml("reports/unused")]).causes
    assert cause.title.startswith("Unused device memory")


def test_a_sanitizer_report_gives_the_place_but_no_tests_result():
    reading = read_report([xml("captured/reports/memcheck_gather_read")])
    [cause] = reading.causes
    assert (cause.kind, cause.file, cause.line) == (Kind.INVALID_ACCESS, "src/copying.cu", 30)
    assert (reading.tests, reading.passed) == ((), frozenset())


def test_a_race_with_no_backtrace_names_no_test():
    [cause] = read_report([xml("captured/reports/racecheck_block_reduce")]).causes
    assert (cause.kind, cause.test) == (Kind.RACE, None)
    assert {site.line for site in cause.sites} == {60, 143}


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + GTEST.replace(b"\n", b"\r\n"),
        GTEST.replace(b"UTF-8", b"UTF-16").decode().encode("utf-16"),
        b"\n\n" + GTEST,
        GTEST.replace(b"<testsuites ", b'<testsuites xmlns="urn:junit" '),
        GTEST.replace(b"<testsuites ", b"<!DOCTYPE testsuites>\n<testsuites "),
        GTEST.replace(b"C++ exc", b"\x1b[0;31mC++\0 exc").replace(b'type=""', b'type="&#27;\xff"'),
        zipped({"a/coverage.xml": "<coverage/>", "a/R.XML": GTEST, "c.so": LEAK}),
    ],
    ids=["windows", "utf-16", "blank-lines", "namespace", "doctype", "illegal-bytes", "zip"],
)
def test_how_it_was_saved_makes_no_difference(saved):
    pieces = [saved[start : start + 7] for start in range(0, len(saved), 7)]
    assert read_report(pieces) == read_report([GTEST])


def test_an_illegal_reference_may_span_chunks():
    [_, record] = xml_records.records([b"<a><b>x&#", b"1;y</b></a>"], {})
    assert record.text == "xy"


def test_a_zip_is_one_reading_and_a_damaged_report_loses_no_other():
    reading = read_report([zipped({"cut.xml": LEAK[:900], "a.xml": GTEST, "b.xml": LEAK})])
    assert [cause.kind for cause in reading.causes] == [Kind.GPU_FATAL, Kind.LEAK]
    assert (reading.partial, reading.read_in_part) == (True, True)
    assert "cut.xml: the XML is damaged" in reading.notes[0]


def test_a_zip_with_no_report_shows_nothing():
    assert read_report([zipped({"wheel.whl": "x"})]).findings == ()


def test_a_report_cut_short_gives_what_came_before():
    reading = read_report([GTEST[: GTEST.index(b"MatchesHost/1")]])
    assert bugs(reading) == bugs(read_report([GTEST]))
    assert (reading.partial, len(reading.tests)) == (True, 2)


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"", "damaged or cut short"),
        (GTEST[:700], "damaged or cut short"),
        (b"<coverage/>", "<coverage> is not a test report"),
        (b"<robot><suite/></robot>", "<robot> is not a format"),
        (zipped({"a.xml": ""}), "a.xml: the report is empty"),
        (b'<!DOCTYPE a [<!ENTITY b "bb">]><testsuite name="&b;"/>', "declares entities"),
        (b'<!DOCTYPE a [<!ENTITY b SYSTEM "absent.txt">]><testsuite>&b;', "declares entities"),
        (b"<testsuite>" * 100, "nested too deeply"),
        (b"<testsuite><testcase>" + b"<a/>" * 100_001, "too many elements"),
        (b"PK\x03\x04 and no more", "the zip is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_not_called_clean(data, said):
    with pytest.raises(ReadError, match=said):
        read_report([data])


@pytest.mark.parametrize(
    ("module", "limit", "start", "said"),
    [
        (xml_records, "MAX_RECORD_CHARS", b'<testsuite><testcase name="', "one record"),
        (xml_records, "MAX_XML_BYTES", b"<testsuite>", "XML is larger"),
        (archives, "MAX_SPOOLED_BYTES", b"PK\x03\x04", "zip is larger"),
    ],
)
def test_an_endless_report_stops_at_a_limit(monkeypatch, module, limit, start, said):
    def endless():
        yield start
        while True:
            yield b"x" * 100_000

    monkeypatch.setattr(module, limit, {"zip": 2 << 20} if module is archives else 2 << 20)
    with pytest.raises(ReadError, match=said):
        read_report(endless())


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from(sorted(SAME_BUGS)), st.data())
def test_a_report_with_lines_missing_is_read_or_refused(name, data):
    lines = xml(name).replace(b"><", b">\n<").splitlines()
    dropped = data.draw(st.sets(st.integers(0, min(len(lines), 60)), max_size=4))
    with suppress(ReadError):
        reading = read_report([b"\n".join(x for n, x in enumerate(lines) if n not in dropped)])
        assert all(finding.title for finding in reading.findings)
