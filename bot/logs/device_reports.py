"""Interprets compute-sanitizer's reports, whether they were printed or saved as XML."""

import re
from collections.abc import Sequence
from dataclasses import replace

from bot.logs import gpu_errors
from bot.logs.frames import (
    Frame,
    backtrace,
    blamed_frame,
    first_own,
    identity_of,
    is_launcher,
    launched_by,
    program_of,
)
from bot.logs.lazy import regex
from bot.logs.matches import ErrorMatch, Strength
from bot.models.findings import Kind, Parts

_ACCESS = regex(r"__([a-z_]{1,20}?)__ (?:memory )?(\S+)")
_DISTANCE = regex(r"is (\d[\d,]{0,30}) bytes (after|before) the nearest")
_NEAR_BYTES = 256
"""An access this close to an allocation overran it; a further one has a bad pointer or index."""
_HOW_TO_SILENCE = (
    "Silence it with --suppressions FILE, or all such reports with --report-api-errors no."
)
# Programs use these calls as queries, so an error is a normal answer.
_QUERY_CALLS = regex(
    r"cu(?:da)?(?:PointerGetAttribute|GetProcAddress|GetDriverEntryPoint|CtxGetDevice|CtxGetCurrent"
    r"|HostGetDevicePointer|HostGetFlags|MemHostGetFlags|MemRetainAllocationHandle|GetExportTable"
    r"|ModuleGetFunction|ModuleGetGlobal|DeviceGetAttribute)"
)
_ADVICE = {
    "barrier": "Every thread that the barrier or its mask names must reach it. Look for an early"
    " return, or a branch around it.",
    "unset": "The sanitizer saw no earlier write to this memory."
    " Check that its producer covers every element.",
    "far": "Check the index, and that the buffer is still allocated when the kernel runs.",
    "misaligned": "The pointer is not aligned for this type. Check casts to vector types, and"
    " offsets into a buffer.",
    "freed": "Order the allocation before this kernel on its stream, and the free after it.",
    "exception": "The GPU stopped the kernel here. A build with -lineinfo shows the line.",
    "race": "Two threads use this shared memory with no barrier between. Add __syncthreads(), or"
    " __syncwarp() within a warp.",
    "cub": "Both accesses are inside CUB. The usual cause is a kernel that uses one TempStorage"
    " twice with no __syncthreads() between.",
}
_TEST_BODIES = ("TestBody", "C_A_T_C_H", "CATCH2_INTERNAL")


def fault(
    header: str, details: Sequence[str], device: Sequence[Frame], host: Sequence[Frame]
) -> ErrorMatch:
    """Describe a bad access, an uninitialised read, a barrier error or a hardware exception."""
    device = _with_their_library(device, host)
    kind, tool, title, advice = _meaning(header, " ".join(details))
    access = _ACCESS.search(header)
    where = _blame(device, host)
    frames = backtrace([*device, *(each for each in host if each.own)])
    named = where.function if where.own or device else None
    match = ErrorMatch(
        kind=kind,
        title=f"{title} in {named}" if named else title,
        identity=(("access", f"{access[1]} {access[2]}"),) if access else (),
        tool=tool,
        advice=advice,
        excerpt="\n".join([header, *frames[:1], *(f"  {each}" for each in details), *frames[1:]]),
    )
    match = _with_stack(match, device, host)
    return match if kind is Kind.BARRIER else _with_launched_code(match, title, device, host)


def _with_launched_code(
    match: ErrorMatch, title: str, device: Sequence[Frame], host: Sequence[Frame]
) -> ErrorMatch:
    """Name the lambda or functor, where the stack shows only the generic kernel that ran it."""
    kernel = first_own(device) or next(reversed(device), None)
    code = launched_by(kernel) if kernel else None
    if not kernel or not code or _is_entry_point(code) or code.function == match.function:
        return match
    caller = _blame(device, host)
    if not kernel.own and caller.own and not is_launcher(caller):
        return replace(match, title=f"{title} in {code.function}, launched by {caller.function}")
    known = any(value == code.identity for _, value in match.identity)
    return replace(
        match,
        title=f"{title} in {code.function}",
        identity=match.identity if known else (*match.identity, ("target", code.identity)),
        function=code.function,
        scope=code.names[:-1],
        library=None,
    )


def _with_their_library(device: Sequence[Frame], host: Sequence[Frame]) -> Sequence[Frame]:
    """Mark kernels as cuBLAS's or cuDNN's if that library launched them: their names don't say."""
    launcher = next(iter(_without_driver_frames(host)), Frame())
    if not (launcher.shared_library or "").startswith("libcu"):
        return device
    return [frame if frame.file else replace(frame, module=launcher.module) for frame in device]


def _meaning(header: str, details: str) -> tuple[Kind, str, str, str]:
    """Return a fault's kind, the tool that reports it, its title and its advice."""
    if header.startswith("Barrier") or "ivergent" in header:
        return Kind.BARRIER, "synccheck", "Barrier error", _ADVICE["barrier"]
    if "Uninitialized" in header + details:
        return Kind.UNINITIALIZED, "initcheck", "Read of uninitialized memory", _ADVICE["unset"]
    verb = next((word for word in ("write", "read", "atomic") if f" {word}" in header), "access")
    text = f"{header} {details}".lower()
    distance = _DISTANCE.search(details)
    title, advice = f"Out-of-bounds {verb}", _ADVICE["far"]
    if "misaligned" in text:
        title, advice = f"Misaligned {verb}", _ADVICE["misaligned"]
    elif "use-after-free" in text or "use-before-alloc" in text:
        title, advice = "Use of freed memory", _ADVICE["freed"]
    elif "nvalid __" not in header:
        title, advice = header.partition(" at ")[0].rstrip("."), _ADVICE["exception"]
    elif distance and int(distance[1].replace(",", "")) <= _NEAR_BYTES:
        side = "past the end" if distance[2] == "after" else "before the start"
        advice = f"The {verb} is just {side} of the buffer: check the index bound."
    return Kind.INVALID_ACCESS, "memcheck", title, advice


def race(accesses: Sequence[tuple[str, Frame]], host: Sequence[Frame]) -> ErrorMatch:
    """Describe a shared-memory race. Each access is "Read" or "Write", and its frame."""
    frames = [frame for _, frame in accesses]
    where = _blame(frames, host)
    # The order of the two accesses varies from run to run, so the write identifies the race.
    writes = sorted((f for way, f in accesses if way == "Write"), key=lambda f: f.identity)
    lines = dict.fromkeys(f"  {way} at {frame}" for way, frame in accesses)
    in_cub = not first_own(frames) and any(frame.library == "CUB" for frame in frames)
    name = where.function if where.own else where.library or where.function
    match = ErrorMatch(
        kind=Kind.RACE,
        title=f"Shared-memory race in {name}" if name else "Shared-memory race",
        tool="racecheck",
        advice=_ADVICE["cub" if in_cub else "race"],
        excerpt="\n".join(["Race reported between", *lines]),
    )
    identity, keyed_by_test = _identity([*writes, *frames], host)
    return replace(
        _with_stack(match, frames, host),
        identity=identity,
        keyed_by_test=keyed_by_test,
        sites=tuple(site for frame in frames for site in frame.sites),
    )


def leak(header: str, host: Sequence[Frame]) -> ErrorMatch:
    where = first_own(host)
    match = ErrorMatch(
        kind=Kind.LEAK,
        title=f"Device memory leaked by {where.function}" if where else "Leaked device memory",
        tool="memcheck",
        advice="This allocation was never freed. Give it an owner that frees it before exit.",
        excerpt="\n".join([header, *backtrace(_without_driver_frames(host))]),
    )
    return _with_stack(match, (), host)


def unused(header: str, host: Sequence[Frame]) -> ErrorMatch:
    """Describe a report of initcheck's `--track-unused-memory`."""
    where = first_own(host)
    match = ErrorMatch(
        kind=Kind.UNINITIALIZED,
        title="Unused device memory" + (f" allocated by {where.function}" if where else ""),
        identity=(("access", "unused"),),
        tool="initcheck",
        advice="Part of this allocation was never written. Allocate less, or fill all of it.",
        excerpt="\n".join([header, *backtrace(_without_driver_frames(host))]),
    )
    return _with_stack(match, (), host)


def name_of(number: int) -> str:
    """Name an error by its number, which is all that the oldest releases print."""
    error = gpu_errors.BY_OLD_NUMBER.get(number) or gpu_errors.BY_NUMBER.get(number)
    return f"cudaError{error.name}" if error else f"error {number}"


def harmless(spelled: str, call: str, header: str) -> ErrorMatch | None:
    """Describe an API error as noise if programs expect it from this call. Else return None."""
    error = gpu_errors.by_name(spelled)
    if error.kind and not (error.kind is Kind.GPU_ERROR and _QUERY_CALLS.match(call)):
        return None
    return ErrorMatch(
        kind=Kind.API_ERROR,
        title=f"Harmless {spelled} report",
        identity=(("error", error.name),),
        strength=Strength.NOISE,
        error=spelled,
        tool="memcheck",
        excerpt=header,
        advice=f"Programs ask for this error and handle it. {_HOW_TO_SILENCE}",
    )


def api_error(spelled: str, call: str, header: str, host: Sequence[Frame]) -> ErrorMatch:
    error = gpu_errors.by_name(spelled)
    call = re.sub(r"_v\d|_pt[sd][sz]", "", call)
    where = first_own(host)
    inner = host[: host.index(where)] if where else host
    library = next((frame.shared_library for frame in inner if frame.shared_library), None)
    match = ErrorMatch(
        kind=Kind.API_ERROR,
        title=f"{spelled} from {call}",
        error=spelled,
        tool="memcheck",
        excerpt="\n".join([header, *backtrace(_without_driver_frames(host))]),
    )
    if error.kind is Kind.GPU_FATAL or error.kind is Kind.GPU_UNAVAILABLE:
        return replace(
            match,
            kind=error.kind,
            identity=(("error", error.name),),
            keyed_by_test=error.kind is Kind.GPU_FATAL,
            program=program_of(host),
        )
    identity: Parts = (("error", error.name), ("call", call))
    if library and library not in ("libtorch", "libc10"):
        # This match gets no `sites`, because a mute must hold however many callers there are.
        return replace(
            (where or Frame()).locate(match),
            kind=Kind.GPU_OOM if error.kind is Kind.GPU_OOM else Kind.API_ERROR,
            title=f"{match.title} inside {library}",
            identity=(*identity, ("library", library)),
            strength=Strength.SANITIZER,
            library=library,
            program=program_of(host),
            advice=f"It arises inside {library}, whichever test calls it first. {_HOW_TO_SILENCE}",
        )
    match = _with_stack(replace(match, identity=identity), (), host)
    if error.kind is Kind.GPU_OOM:  # Programs often recover from this, so it is weaker.
        return replace(
            match, kind=Kind.GPU_OOM, title="GPU out-of-memory error", strength=Strength.ERROR
        )
    return replace(match, advice=error.advice or "Check this call's arguments and its result.")


def _with_stack(match: ErrorMatch, device: Sequence[Frame], host: Sequence[Frame]) -> ErrorMatch:
    where = _blame(device, host)
    identity, keyed_by_test = _identity(device, host)
    return replace(
        where.locate(match),
        strength=Strength.SANITIZER,
        identity=(*match.identity, *identity),
        keyed_by_test=keyed_by_test,
        sites=where.sites,
        library=None if where.own else where.library,
        program=program_of(host),
    )


def _blame(device: Sequence[Frame], host: Sequence[Frame]) -> Frame:
    """Choose the frame to blame. A kernel is a better answer than the test that launched it."""
    callers = [frame for frame in host if not (device and _is_entry_point(frame))]
    return first_own([*device, *callers]) or blamed_frame(device or _without_driver_frames(host))


def _identity(device: Sequence[Frame], host: Sequence[Frame]) -> tuple[Parts, bool]:
    if where := first_own(device):
        return identity_of(where), False
    callers = [frame for frame in host if frame.own and not (device and _is_entry_point(frame))]
    # Unoptimised builds add a host stub named after the kernel. Its caller is in every build.
    if device and len(callers) > 1 and "kernel" in callers[0].identity.lower():
        del callers[0]
    if callers:
        return identity_of(callers[0]), False
    return identity_of(blamed_frame(device or _without_driver_frames(host))), True


def _is_entry_point(frame: Frame) -> bool:
    """Whether the frame is a test's body, `main` or Python, which only start the faulty code."""
    name = frame.function or ""
    return name == "main" or name.startswith(_TEST_BODIES) or (frame.file or "").endswith(".py")


def _without_driver_frames(host: Sequence[Frame]) -> Sequence[Frame]:
    """Drop the driver's frames from the top of a stack, since their names do not help."""
    named = (n for n, frame in enumerate(host) if frame.own or frame.library)
    return host[next(named, len(host)) :]
