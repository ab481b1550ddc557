"""What each kind of failure looks like once its log is read. Hashes keep its origin secret."""

from collections.abc import Iterable
from dataclasses import replace

from benchmarks.simulation.project import MODULES, RUNNER, SOURCE_FILES, TEST_FILES, digest
from bot.logs.fingerprints import fingerprint, without_parameters
from bot.logs.reader import read_log
from bot.models.findings import Finding, Kind, Parts, Role, Site


def _read(line: str) -> Finding:
    (cause,) = read_log([f"{line}\n".encode()], failed=True).causes
    return cause


LOST_GPU = _read("Unable to determine the device handle for GPU0000:3B:00.0: GPU is lost")
MACHINE_FAULTS = (
    LOST_GPU,
    _read("##[error]The self-hosted runner lost communication with the server."),
    _read("curl: (6) Could not resolve host: conda.example.org"),
    _read("tar: env/lib/libcublas.so: Cannot write: No space left on device"),
)
GATE_FAILED = _read("##[error]Some required jobs did not succeed.")


def finding(name: str, kind: Kind, *, case: int = 0) -> Finding:
    """The failure that the fault `name` causes in its test number `case`.

    A build error is keyed by its file and message, a crash by its function, an exception by its
    message and test, and out-of-memory or a timeout by its test alone.
    """
    word, module = digest(name)[:12], int(digest(name), 16) % MODULES
    source, test_file = SOURCE_FILES[module], TEST_FILES[module]
    if kind is Kind.BUILD:
        return _keyed(kind, (("file", source), ("message", word)), file=source)
    if kind in (Kind.GPU_OOM, Kind.TIMEOUT):
        test_file = TEST_FILES[(module + case) % MODULES]
    test = f"{test_file}::test_{digest(f'{name} {case}')[:12]}[0]"
    if kind is Kind.CRASH:
        crash = _keyed(kind, (("function", f"kernel_{word}"),), file=source)
        found = replace(crash, function=f"kernel_{word}", sites=(Site(source, 1),))
    else:
        message = (("message", f"ValueError: no {word}"),) if kind is Kind.TEST_FAILURE else ()
        found = _keyed(kind, (*message, ("test", without_parameters(test))), file=test_file)
    return in_tests(replace(found, runner=RUNNER), [test])


def in_tests(found: Finding, tests: Iterable[str]) -> Finding:
    failed = tuple(dict.fromkeys(tests))
    return replace(found, test=failed[0], failed_tests=failed, other_tests=len(failed) - 1)


def merged(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """One for each fingerprint, with the tests and sites of all that share it."""
    causes: dict[str, Finding] = {}
    for each in findings:
        first = causes.setdefault(each.fingerprint, each)
        if first is not each and each.failed_tests:
            both = replace(first, sites=tuple(sorted({*first.sites, *each.sites})))
            causes[each.fingerprint] = in_tests(both, first.failed_tests + each.failed_tests)
    return tuple(causes.values())


def _keyed(kind: Kind, identity: Parts, *, file: str) -> Finding:
    parts = (("kind", kind.value), *identity)
    key = fingerprint(parts)
    return Finding(
        role=Role.CAUSE,
        kind=kind,
        fingerprint=key,
        parts=parts,
        title=f"{kind} {dict(identity).get('message', '')}".strip(),
        file=file,
        line=1,
    )
