"""Errors of CUDA, HIP and their libraries, however a framework wraps them; device asserts."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from bot.logs import gpu_errors, own_faults
from bot.logs.fingerprints import masked
from bot.logs.frames import Frame, is_outside
from bot.logs.gpu_errors import GpuError
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.matches import ErrorMatch, Strength
from bot.logs.mentions import is_raised, only_mentions
from bot.logs.scanner import rule
from bot.logs.secrets import cut
from bot.models.findings import Kind
from bot.models.paths import base_name

MAX_HINTS = 3

_HINT = regex(r"[Pp]ossibl|[Dd]river version|Memory usage|[Ll]oaded runtime|[Ll]ast error")
_NAME = regex(
    r"(?<![\w/])(?:(?:cuda|hip)Error[A-Z][a-zA-Z]++|(?:CUDA|HIP)_ERROR_[A-Z_]++)\b(?!\(\D)"
)
_NOT_ERRORS = regex(r"(?:Check\w*|Handl\w+|String|Name|Code|Category|Macro|Test)$", re.I)
_STATUS = regex(
    r"\b(?:(?:CU|HIP|ROC|MIOPEN)[A-Z]*+_STATUS_(?!SUCCESS)[A-Z_]++|NVRTC_ERROR_[A-Z_]++"
    r"|CUFFT_(?:INTERNAL_ERROR|INVALID_\w+|[A-Z]+_FAILED)|rocblas_status_(?!success)\w+"
    r"|miopenStatus(?!Success)\w+)"
)
_NUMBER = regex(
    r"\b(?:cuda|hip)[ _]?(?:runtime |driver |api )?(?:(?:api)?error|failure)(?:_t)?(?: code)?"
    r"[ :=#(\[]{1,4}(\d{1,3})\b(?![.:]\d)",
    re.IGNORECASE,
)
_CALL_RETURNED = regex(
    r"\b(?:cuda|hip|cu(?!File))[A-Z][a-z]\w*+(?:\(.*\))?:? (?:failed|returned)(?: with)?"
    r"(?: error)?(?: code| status)?[ :=(]{1,3}(0x[0-9a-f]{1,3}|[1-9]\d{0,2})\b"
)
_SUCCESS = regex(r"\b(?:cuda|hip)Success\b|\bCUDA_SUCCESS\b")
_COMPARED = regex(r"Which is: ([1-9]\d{0,2})$|^0 == ([1-9]\d{0,2})$|^([1-9]\d{0,2}) == 0$")
_MENTIONS_GPU = regex(
    r"cuda|\bhip|(?<!\bw)gpu|rocm|(?-i:\bcu[A-Z])|\.cuh?\b|was encountered|thrust::|rmm::"
    r"|cublas|cudnn|parallel_for failed|failed to synchronize",
    re.IGNORECASE,
)
_URL = regex(r"https?://\S++")
_MENTIONS_FAILURE = regex(
    r"error|fail|unable|exception|return|Which is|Actual|fatal|abort|assert|results in"
    r"|\.(?:cuh?|cpp|cc) \d+$",
    re.IGNORECASE,
)
_UNDECLARED = regex(r"\d\)? ?: (?:error|note)\b.*(?:undeclared|not declared|undefined|no member)")
_NOT_FATAL = regex(r"failed call to cuInit|Unable to register cu|_init: failed to initialize ")
"""TensorFlow, JAX and ggml print this on every machine without a GPU, and carry on."""
_IS_HIP = regex(r"\bHIP\b|\bhip[A-Z]|ROCm")
_NAMED_LOCATION = regex(r"file=(\S++) (?:; )?line=(\d{1,9})")
_LOCATION = regex(
    r"(?<![^\s'\"=(\[])([^\s'\"=(\[:]++(?<=[.\w]))(?::|\(|(?: at|,)? line:? | )(\d{1,9})\b"
)
_PLACE_BELOW = regex(r"(?:, in function (\S++) at| in file:) (\S+):(\d{1,9})$")
_SOURCE = regex(r"\.(?:cuh?|cc|[ch](?:pp|xx)?|hip|inl|H)$")
_ASSERT = regex(r"(?:block: \[[\d, ]++\], )?thread: \[[\d, ]++\]:? Assertion (?:failed: )?[`'](.*)")
_HIP_ASSERT = regex(r"Device-side assertion [`'](.*)")
_ASSERT_PLACE = regex(r"(?:^|\s)([^\s:]*+(?::[\\/][^\s:]*+)?):(\d{1,9})(?:: |$)(.*)")

_STICKY_ADVICE = (
    "This error poisons its process, and launches are asynchronous, so the fault may be in an"
    " earlier kernel or test. compute-sanitizer names the kernel."
)


@rule("] Assertion ", "]: Assertion ", "Device-side assertion ")
def device_assert(job: ParsedJob, line: Line) -> bool:
    found = _ASSERT.search(line.whole) or _HIP_ASSERT.search(line.whole)
    if not found or line.text.startswith("[  DEATH   ]"):
        return False
    job.record(line, _read_assert(line.whole[: found.start()], found[1]), raised=True)
    return True


@lru_cache(maxsize=64)
def _read_assert(head: str, tail: str) -> ErrorMatch:
    """Parse a device assert. This is cached, since every failing thread prints the same text."""
    place = _ASSERT_PLACE.search(head.rstrip(": "))
    where = Frame()
    if place and int(place[2]):
        where = Frame(place[3], place[1], int(place[2]))
    return assert_match(re.split(r"[`'](?: failed|: )", tail)[0], where)


def assert_match(condition: str, where: Frame) -> ErrorMatch:
    # Triton's generated files change their names, so a Python file is left out of the identity.
    function = where.function if where.function not in ("unknown", "operator") else None
    named = base_name(where.file or "") if not (where.file or "").endswith(".py") else ""
    return ErrorMatch(
        kind=Kind.DEVICE_ASSERT,
        title=f"Device assert in {function}" if function else "Device assert",
        identity=(("function", function or named), ("condition", masked(condition))),
        keyed_by_test=not where.file or is_outside(where.file),
        function=function,
        file=where.file,
        line=where.line,
        sites=where.sites,
        excerpt=f"Assertion `{condition}` failed" + (f"\n  at {where}" if where.file else ""),
        advice="A kernel was given input that breaks this condition. Check what its caller passes.",
    )


@rule(
    "cudaError", "hipError", "CUDA_ERROR_", "HIP_ERROR_", "_STATUS_", "rocblas_status_", "CUFFT_",
    "NVRTC_ERROR_", "miopenStatus", "ut of Memory", "ut Of Memory", "UT OF MEMORY",
    "GPUassert", "CudaAPIError", "API error detected", " returned error", " failed with error",
    " failed with code", " failed with status", "cublas failed (", "CUBLAS error(",
    *(
        f"{vendor} {words}"
        for vendor in ("CUDA", "Cuda", "cuda", "HIP", "Hip")
        for words in ("err", "Err", "ERR", "fail", "runtime error", "Runtime Error", "driver error")
    ),
    *(error.message[1:] for error in gpu_errors.ERRORS if error.kind),
)  # fmt: skip
def runtime_error(job: ParsedJob, line: Line) -> bool:
    text = line.text
    match = read_error(text)
    if match is None and text.startswith("what():"):  # The line above has the type.
        match = read_error(f"{(line.above or line).text} {text}")
    elif match is None and "[CUDA] " in line.raw:  # `[CUDA]` was stripped as a prefix.
        match = read_error(f"CUDA {text}")
    if match is None or _UNDECLARED.search(text):
        return False
    if text.startswith("Search for `"):
        return True
    # NCCL logs CUDA's errors as warnings. One that is not sticky only details NCCL's own error.
    from_nccl = "NCCL WARN" in text or text.startswith("Cuda failure")
    if match.kind is Kind.GPU_ERROR and from_nccl and _follows_nccl(line):
        return False
    if only_mentions(job, line, warnings_count=from_nccl or match.kind is Kind.GPU_FATAL):
        return False
    if _NOT_FATAL.search(text):
        return True
    job.step.did_work = True
    match = own_faults.reconsidered(job, line, _with_hints(_located(match, line), line))
    if match is None:
        return False
    job.record(line, match, raised=is_raised(line))
    return True


def _located(match: ErrorMatch, line: Line) -> ErrorMatch:
    """Use the file and line that a check macro prints below the error, not the logger's own."""
    if match.kind is not Kind.GPU_ERROR:
        return match
    for below in line.following(2):
        if found := _PLACE_BELOW.search(below.text):
            return replace(match, function=found[1], file=found[2], line=int(found[3]))
        if read_error(below.text):
            break
    return match


def _with_hints(match: ErrorMatch, line: Line) -> ErrorMatch:
    """Add to the excerpt the lines below in which a framework suggests why a library failed."""
    below = line.following(MAX_HINTS if "_STATUS_" in (match.error or "") else 0)
    hints = [_message(each.text) for each in below if _HINT.search(each.text)]
    return replace(match, excerpt="\n".join([match.excerpt or "", *hints])) if hints else match


def read_failure(job: ParsedJob, line: Line, message: Sequence[str]) -> None:
    """Record a GPU error that a test's message wraps over lines, or compares as a number."""
    texts = [text.strip() for text in message]
    whole = " ".join(texts)
    codes = (int(found[found.lastindex or 0]) for found in map(_COMPARED.search, texts) if found)
    error = gpu_errors.BY_NUMBER.get(next(codes, 0)) if _SUCCESS.search(whole) else None
    in_message = gpu_errors.by_message(whole)
    if in_message and in_message.kind is Kind.GPU_FATAL and _MENTIONS_GPU.search(whole):
        error = in_message
    if error is None or not error.kind or error.kind.is_machine or any(map(read_error, texts)):
        return
    if match := describe(error, _spelled(error, whole), whole):
        job.record(line, match, raised=True)


@lru_cache(maxsize=256)
def read_error(text: str) -> ErrorMatch | None:
    """Parse a GPU error. This is cached, since each victim of a sticky error repeats its line."""
    return _library_status(text) or _runtime_error(text)


def _follows_nccl(line: Line) -> bool:
    return any("nccl" in each.text.lower() for each in (line, *line.preceding(3)))


def _runtime_error(text: str) -> ErrorMatch | None:
    found = gpu_errors.by_message(text) or gpu_errors.by_cut_message(text)
    named = _NAME.search(text)
    if named and not _NOT_ERRORS.search(named[0]):
        error = gpu_errors.by_name(named[0])
        rest = text.replace(named[0], "")
        in_message = error.message and error.message.lower() in rest.lower()
        # A check can name an error that it allows, and then report another.
        if in_message or not (found and f"== {named[0]}" in text):
            last_word = rest.endswith(": " if error.kind is Kind.GPU_FATAL else "(): ")
            failed = in_message or last_word or _MENTIONS_FAILURE.search(rest)
            return describe(error, named[0], text) if failed else None
    if found and found.message in gpu_errors.AMBIGUOUS_MESSAGES:
        is_failure = _MENTIONS_FAILURE.search(text) or found.kind is not Kind.GPU_ERROR
        found = found if is_failure and _MENTIONS_GPU.search(_URL.sub("", text)) else None
    if found is None and (number := _NUMBER.search(text) or _CALL_RETURNED.search(text)):
        found = gpu_errors.BY_NUMBER.get(int(number[1], 16 if "x" in number[1] else 10))
    return describe(found, _spelled(found, text), text) if found else None


def _spelled(error: GpuError, text: str) -> str:
    return ("hipError" if _IS_HIP.search(text) else "cudaError") + error.name


def describe(error: GpuError, spelled: str, text: str) -> ErrorMatch | None:
    if error.kind is None:
        return None
    spelled = spelled.replace("hipErrorMemoryAllocation", "hipErrorOutOfMemory")
    sticky = error.kind is Kind.GPU_FATAL
    # Where a sticky error was noticed says nothing of where it arose.
    where = _location(text) if error.kind is Kind.GPU_ERROR else Frame()
    titles = {
        Kind.GPU_FATAL: f"Fatal GPU error {spelled}",
        Kind.GPU_OOM: "GPU out-of-memory error",
        Kind.GPU_UNAVAILABLE: f"Unusable GPU ({spelled})",
    }
    return ErrorMatch(
        kind=error.kind,
        title=titles.get(error.kind, f"GPU error {spelled}"),
        identity=() if error.kind is Kind.GPU_OOM else (("error", error.name),),
        keyed_by_test=not error.kind.is_machine,
        strength=Strength.FATAL if "Uncorrectable" in error.name else Strength.ERROR,
        file=where.file,
        line=where.line,
        error=spelled,
        excerpt=_message(text),
        advice=error.advice or (_STICKY_ADVICE if sticky else None),
    )


def _library_status(text: str) -> ErrorMatch | None:
    found = _STATUS.search(text)
    status = found[0] if found else gpu_errors.cublas_status(text)
    if not status or not (_MENTIONS_FAILURE.search(text) or text.endswith(f": {status}")):
        return None
    where = _location(text)
    out_of_memory = "ALLOC_FAILED" in status
    return ErrorMatch(
        kind=Kind.GPU_OOM if out_of_memory else Kind.GPU_ERROR,
        title="GPU out-of-memory error" if out_of_memory else f"GPU library error {status}",
        identity=() if out_of_memory else (("error", status),),
        keyed_by_test=True,
        file=where.file,
        line=where.line,
        error=status,
        excerpt=_message(text),
        advice=None if out_of_memory else gpu_errors.status_advice(status),
    )


def _location(text: str) -> Frame:
    """Find a source location, preferring the message's `file=` and `line=` to the logger's own."""
    for pattern in (_NAMED_LOCATION, _LOCATION):
        for found in pattern.finditer(text):
            if _SOURCE.search(found[1]):
                return Frame(file=found[1], line=int(found[2]))
    return Frame()


def _message(text: str) -> str:
    text = text.removeprefix("E  ").removeprefix('C++ exception with description "')
    return cut(text.removesuffix('" thrown in the test body.').strip(), 600)
