"""Takes a private log's text out of what is stored, for a history that anyone can download.

What posts may show is kept, and what the rules only compare becomes a digest. Nothing is copied
unless it is named here, so a new field of `Reading` is private until it is added.
"""

from dataclasses import replace

from bot.models.digests import digest, file_of, hashed_test
from bot.models.environments import Environment
from bot.models.findings import Derived, Finding, Parts, Reading, Site
from bot.models.paths import base_name
from bot.models.runs import Job, Run
from bot.models.text import WITHHELD
from bot.triage.diffs import file_name_digest
from bot.triage.issues.grouping import bug_key
from bot.triage.passes import ran_quietly
from bot.triage.privacy.findings import public_finding
from bot.triage.privacy.names import bare_test
from bot.triage.privacy.views import public_note
from bot.triage.symptoms import is_mismatch, specific_symptom, symptom


def storable_reading(reading: Reading) -> Reading:
    """Rebuild a reading. Its passed tests are left out, as `PassedTests.hashed` has them."""
    ran = reading.environment
    return Reading(
        findings=tuple(map(_finding, reading.findings)),
        tests=tuple(replace(test, name=_test(test.name)) for test in reading.tests),
        listed_by=reading.listed_by,
        programs=tuple(map(digest, reading.programs)),
        test_commands=reading.test_commands,
        seed=None if reading.seed is None else int(digest(str(reading.seed))[1:], 16),
        failed_step=reading.failed_step and digest(reading.failed_step),
        commit=reading.commit,
        merge=reading.merge,
        environment=Environment(image_digest=digest(repr(ran))) if ran else None,
        tools=reading.tools,
        possible_tools=reading.possible_tools,
        did_work=reading.did_work,
        ends_early=reading.ends_early,
        tests_left_unrun=reading.tests_left_unrun,
        partial=reading.partial,
        read_in_part=reading.read_in_part,
        notes=tuple(map(public_note, reading.notes)),
    )


def storable_run(run: Run) -> Run:
    """Hash the names of a run's agents and queues, and drop its title, which a build can set."""
    if run.has_public_logs:
        return run
    return replace(run, title="", jobs=tuple(map(_job, run.jobs)))


def _job(job: Job) -> Job:
    return replace(
        job, runner=job.runner and digest(job.runner), pool=job.pool and digest(job.pool)
    )


def _finding(whole: Finding) -> Finding:
    public = public_finding(whole)
    return replace(
        public,
        parts=_parts(whole, public),
        vague=whole.vague,
        repo_file=public.file,
        test=whole.test and _test(whole.test),
        failed_tests=tuple(map(_test, whole.failed_tests)),
        programs=tuple(map(digest, whole.programs)),
        sites=tuple(Site(digest(site.file), site.line) for site in whole.sites),
        library=whole.library and WITHHELD,
        derived=Derived(
            symptom=symptom(whole),
            specific_symptom=specific_symptom(whole),
            is_mismatch=is_mismatch(whole),
            bug_key=bug_key(whole),
            ran_quietly=ran_quietly(whole),
            file_name=file_name_digest(whole),
            other_file_names=_other_file_names(whole, public),
        ),
    )


def _parts(whole: Finding, public: Finding) -> Parts:
    def stored(name: str, value: str) -> str:
        if name == "test":
            return _test(value)
        # A custom signature's name is in the repository's config file.
        is_public = name == "custom" or not value or (name, value) in public.parts
        return value if is_public else digest(value)

    return tuple((name, stored(name, value)) for name, value in whole.parts)


def _other_file_names(whole: Finding, public: Finding) -> tuple[str, ...]:
    """Return digests of the names of the logged files that the public copy does not place."""
    files = {whole.file, *(site.file for site in whole.sites)}
    if public.file:
        files.discard(whole.file)
    if whole.test and "::" in whole.test and file_of(whole.test) != file_of(public.test or ""):
        files.add(file_of(whole.test))
    return tuple(sorted({digest(base_name(file)) for file in files if file}))


def _test(name: str) -> str:
    return hashed_test(name, bare_test(name))
