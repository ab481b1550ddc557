"""Jenkins's test report, turned back into JUnit XML for the log reader."""

import re
from xml.etree.ElementTree import Element, SubElement, tostring

from bot.ci.jenkins.builds import JenkinsModel
from bot.ci.jenkins.jobs import PIPELINE_JOB, SEPARATOR, node_of
from bot.models.runs import Job

REPORT_TREE = (
    "suites[name,enclosingBlocks,enclosingBlockNames,"
    "cases[className,name,status,errorDetails,errorStackTrace,stdout,stderr]]"
)
_FAILURES = ("FAILED", "REGRESSION")
# XML cannot hold most control characters. A colour code is removed whole, not only its escape.
_NOT_XML = re.compile(
    r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]"
)


class _TestCase(JenkinsModel):
    class_name: str | None = None
    name: str | None = None
    status: str | None = None
    error_details: str | None = None
    error_stack_trace: str | None = None
    stdout: str | None = None
    stderr: str | None = None


class _TestSuite(JenkinsModel):
    name: str | None = None
    enclosing_blocks: tuple[str, ...] = ()
    enclosing_block_names: tuple[str, ...] = ()
    cases: tuple[_TestCase, ...] = ()

    def belongs_to(self, job: Job) -> bool:
        if node_of(job) == PIPELINE_JOB:
            return True
        if self.enclosing_blocks:
            return node_of(job) in self.enclosing_blocks
        return set(job.name.split(SEPARATOR)) <= set(self.enclosing_block_names)


class JUnitReport(JenkinsModel):
    suites: tuple[_TestSuite, ...] = ()


def failures_as_xml(report: JUnitReport, job: Job) -> bytes | None:
    """Return the failed tests that this job published as JUnit XML, or None if there are none."""
    root = Element("testsuites")
    for suite in report.suites:
        failed = [case for case in suite.cases if case.status in _FAILURES]
        if failed and suite.belongs_to(job):
            SubElement(root, "testsuite", name=_text(suite.name)).extend(map(_element, failed))
    if len(root) == 0:
        return None
    xml: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return xml


def _element(case: _TestCase) -> Element:
    element = Element("testcase", classname=_text(case.class_name), name=_text(case.name))
    failure = SubElement(element, "failure", message=_text(case.error_details))
    failure.text = _text(case.error_stack_trace)
    for tag, output in (("system-out", case.stdout), ("system-err", case.stderr)):
        if output:
            SubElement(element, tag).text = _text(output)
    return element


def _text(value: str | None) -> str:
    return _NOT_XML.sub("", value or "")
