"""Each runner's dialect of JUnit XML."""

from pathlib import Path

import pytest

from bot.logs.reader import read_log
from bot.models.findings import Kind, TestOutcome
from bot.reading.reports import read_report

CAPTURED = Path(__file__).parents[1] / "fixtures/captured"
TRACE = """org.opentest4j.AssertionFailedError: expected: <3> but was: <4>
\tat org.junit.jupiter.api.AssertionUtils.fail(AssertionUtils.java:55)
\tat ai.acme.TableTest.testJoin(TableTest.java:88)
"""


def read(*cases, suite="", root=""):
    report = f'<testsuites name="{root}"><testsuite name="{suite}">{"".join(cases)}</testsuite>'
    return read_report([f"{report}</testsuites>".encode()])


def case(classname, name, body="", attributes=""):
    return f'<testcase classname="{classname}" name="{name}" {attributes}>{body}</testcase>'


def outcomes(reading):
    return {test.name: test.outcome for test in reading.tests}


@pytest.mark.parametrize(
    ("report", "log"),
    [
        ("ctest_junit", "ctest_output_on_failure_three_causes"),
        ("gtest_sticky", "gtest_sticky_illegal_address_victims"),
        ("pytest_torch_assert", "pytest_torch_assert_cascade"),
        ("pytest_xdist", "pytest_xdist_oom_and_mismatch"),
    ],
)
def test_failed_tests_and_victims_are_those_of_the_log(report, log):
    from_xml = read_report([(CAPTURED / f"reports/{report}.xml").read_bytes()])
    from_log = read_log([(CAPTURED / f"{log}.log").read_bytes()])
    assert set(from_xml.tests) == set(from_log.tests)
    assert from_xml.passed >= from_log.passed


def test_gtest_assertion_seed_and_tests_that_did_not_run():
    message = "Expected equality of these values:\n  sum\n    Which is: 0\n  2"
    reading = read_report(
        [
            b'<testsuites name="AllTests" random_seed="7"><testsuite name="A">',
            case("A", "Sum", f"<failure>t/a.cpp:46\n{message}</failure>", 'status="run"').encode(),
            case("A", "Skip", "<skipped/>", 'status="run" result="skipped"').encode(),
            case("A", "DISABLED_B", "", 'status="notrun"').encode(),
            case("A", "Fine", "", 'status="run"').encode(),
            b"</testsuite></testsuites>",
        ]
    )
    log = f"[ RUN      ] A.Sum\nt/a.cpp:46: Failure\n{message}\n[  FAILED  ] A.Sum (0 ms)\n"
    [cause] = reading.causes
    assert (cause.file, cause.line, reading.seed, reading.passed) == ("t/a.cpp", 46, 7, {"A.Fine"})
    assert cause.fingerprint == read_log([log.encode()]).causes[0].fingerprint


def test_ctest_fails_a_missing_program_but_not_a_skip():
    reading = read(
        case("A", "A", '<skipped message="Unable to find executable"/>', 'status="notrun"'),
        case("B", "B", '<skipped message="SKIP_RETURN_CODE=77"/>', 'status="notrun"'),
        case("C", "C", "", 'status="disabled"'),
        case("D", "D", '<failure message="Subprocess aborted"/>', 'status="fail"'),
    )
    assert outcomes(reading) == {"A": TestOutcome.FAILED, "D": TestOutcome.CRASHED}
    assert not reading.passed


def test_pytest_names_are_its_node_ids():
    reading = read(
        case("tests.test_io.TestCsv.TestRead", "test_sep[a.b c]", '<failure message="assert 0"/>'),
        case("tests.checks", "test_ok"),
        case(
            "", "tests.test_gpu", "<error>E   ModuleNotFoundError: No module named 'cupy'</error>"
        ),
        suite="pytest",
    )
    assert {cause.test: cause.kind for cause in reading.causes} == {
        "tests/test_gpu.py": Kind.DEPENDENCY,
        "tests/test_io.py::TestCsv::TestRead::test_sep[a.b c]": Kind.TEST_FAILURE,
    }
    assert reading.passed == {"tests/checks.py::test_ok"}


def test_a_pytest_rerun_that_failed_again_is_not_a_pass():
    reading = read(
        case("test_a", "test_x"),
        case("test_a", "test_y"),
        case("test_a", "test_x", "<failure>E   assert 1 == 2</failure>"),
    )
    assert outcomes(reading) == {"test_a.py::test_x": TestOutcome.FAILED}
    assert reading.passed == {"test_a.py::test_y"}
    assert not reading.causes[0].passed_on_retry


def test_pytest_output_names_the_kernel_of_a_device_assert():
    log = (CAPTURED / "pytest_torch_assert_cascade.log").read_bytes()
    [told] = [line for line in log.splitlines() if b"thread: [0,0,0] Assertion" in line]
    report = (CAPTURED / "reports/pytest_torch_assert.xml").read_bytes()
    output = b"</failure><system-err><![CDATA[%s]]></system-err>" % told
    [cause] = read_report([report.replace(b"</failure>", output, 1)]).causes
    assert cause.fingerprint == read_log([log]).causes[0].fingerprint


def test_an_error_that_a_passing_test_prints_is_no_cause():
    output = "<system-out>RuntimeError: CUDA error: out of memory</system-out>"
    reading = read(case("test_a", "test_x", output), case("a.BTest", "y", output))
    assert (reading.causes, reading.passed) == ((), {"test_a.py::test_x"})


def test_surefire():
    reading = read(
        case("ai.acme.TableTest", "testJoin", f"<failure><![CDATA[{TRACE}]]></failure>"),
        case("ai.acme.TableTest", "testSort", "<skipped/>"),
    )
    log = f"[ERROR] testJoin(ai.acme.TableTest)  Time elapsed: 0.1 s  <<< FAILURE!\n{TRACE}"
    [cause] = reading.causes
    assert (cause.test, cause.file, cause.line) == ("TableTest.testJoin", "TableTest.java", 88)
    assert cause.fingerprint == read_log([log.encode()]).causes[0].fingerprint


def test_a_surefire_rerun_that_passed_is_flaky():
    body = f"<flakyFailure><stackTrace><![CDATA[{TRACE}]]></stackTrace></flakyFailure>"
    reading = read(case("ai.acme.TableTest", "testJoin", body))
    assert outcomes(reading) == {"TableTest.testJoin": TestOutcome.FLAKY}


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("<failure/>", Kind.TEST_FAILURE),
        ('<failure message="3 is not 4">at sort.cu:9</failure>', Kind.TEST_FAILURE),
        ('<error type="Error" message="cudaErrorIllegalAddress"/>', Kind.GPU_FATAL),
    ],
)
def test_an_unknown_runners_failure_is_still_a_cause(body, kind):
    [cause] = read(case("sorting", "keeps equal keys in order", body)).causes
    assert (cause.kind, cause.test) == (kind, "sorting.keeps equal keys in order")


@pytest.mark.parametrize(
    "body",
    [
        "",
        '<skipped type="pytest.xfail" message="RuntimeError: CUDA error: out of memory"/>',
        "<system-out>FAILED test_b.py::test_inner - assert 0\n1 failed in 0.1s</system-out>",
        "<system-err>Traceback (most recent call last):\nKeyError: 'a'</system-err>",
    ],
    ids=["bare", "xfail", "runs-pytest-itself", "survived"],
)
def test_a_green_pytest_report_has_no_cause(body):
    assert read(case("tests.test_a", "test_ok", body), suite="pytest").causes == ()


def test_a_sanitizers_report_counts_in_a_green_report():
    output = f"<system-out><![CDATA[{(CAPTURED / 'memcheck_leak.log').read_text()}]]></system-out>"
    assert [cause.kind for cause in read(case("test_a", "test_x", output)).causes] == [Kind.LEAK]


def test_a_failed_teardown_does_not_replace_the_tests_own_failure():
    reading = read(
        case("test_a", "test_x", "<failure>E   KeyError: 'a'</failure>"),
        case("test_a", "test_x", "<error>E   OSError: busy</error>"),
    )
    assert [cause.title for cause in reading.causes] == ["KeyError: 'a'"]


def test_a_crashed_xdist_worker_is_one_cause():
    said = "worker 'gw0' crashed while running 'test_a.py::test_x'"
    body = f'<error message="failed on setup with &quot;{said}&quot;">{said}</error>'
    assert outcomes(read(case("test_a", "test_x", body))) == {"test_a.py::test_x": "crashed"}


@pytest.mark.parametrize(
    ("report", "kind"),
    [
        ('<testsuite name="a" errors="1"/>', Kind.UNKNOWN),
        ('<testsuite name="a"><error message="no fixture"/></testsuite>', Kind.TEST_FAILURE),
        ('<test-run result="Failed(Child)"/>', Kind.UNKNOWN),
    ],
)
def test_a_failure_of_no_test_is_still_a_cause(report, kind):
    assert [cause.kind for cause in read_report([report.encode()]).causes] == [kind]


OTHER_FORMATS = {
    "nunit-3": """<test-run><test-suite><test-case fullname="Gpu.Sort.Keys" result="{}">
        <failure><message>{}</message></failure></test-case></test-suite></test-run>""",
    "nunit-2": """<test-results><test-suite><results><test-case name="Gpu.Sort.Keys" result="{}">
        <failure><message>{}</message></failure></test-case></results></test-suite></test-results>""",
    "xunit": """<assemblies><assembly><collection><test name="Gpu.Sort.Keys" result="{}">
        <failure><message>{}</message></failure></test></collection></assembly></assemblies>""",
    "trx": """<TestRun xmlns="urn:trx"><Results><UnitTestResult testName="Gpu.Sort.Keys"
        outcome="{}"><Output><ErrorInfo><Message>{}</Message></ErrorInfo></Output></UnitTestResult>
        </Results></TestRun>""",
    "testng": """<testng-results><suite><test><class name="gpu.Sort"><test-method name="Keys"
        status="{}"><exception class="java.lang.RuntimeException"><message>{}</message></exception>
        </test-method></class></test></suite></testng-results>""",
}


@pytest.mark.parametrize("name", OTHER_FORMATS)
def test_other_xml_formats(name):
    report = OTHER_FORMATS[name]
    [cause] = read_report([report.format("Failed", "cudaErrorIllegalAddress").encode()]).causes
    assert (cause.kind, cause.test) == (Kind.GPU_FATAL, "Sort.Keys")
    assert cause.reproduce is None
    assert read_report([report.format("Passed", "").encode()]).causes == ()
