"""CUDA's and HIP's errors by name, number and message, and what each one means."""

import re
from dataclasses import dataclass

from bot.logs.lazy import regex
from bot.models.findings import Kind


@dataclass(frozen=True)
class GpuError:
    name: str
    """The runtime's name for the error, without `cudaError`."""
    number: int
    kind: Kind | None
    """This is None for an error that programs expect and handle."""
    message: str
    aliases: str = ""
    """The driver's and HIP's names for the error, where they differ."""
    advice: str | None = None


_FATAL, _ERROR, _MACHINE = Kind.GPU_FATAL, Kind.GPU_ERROR, Kind.GPU_UNAVAILABLE
_ARCH = "Check that the build has code for this GPU, in CMAKE_CUDA_ARCHITECTURES or its equivalent."
_LAUNCH = "Check the launch: an empty grid, too many threads or too much shared memory."

# fmt: off
ERRORS = (
    GpuError("Contained", 226, _FATAL, "Invalid access of peer GPU memory over nvlink"),
    GpuError("IllegalAddress", 700, _FATAL, "illegal memory access"),
    GpuError("LaunchTimeout", 702, _FATAL, "the launch timed out and was terminated"),
    GpuError("Assert", 710, _FATAL, "device-side assert triggered"),
    GpuError("HardwareStackError", 714, _FATAL, "hardware stack error",
             advice="A kernel overflowed or corrupted its call stack. Look for deep recursion."),
    GpuError("IllegalInstruction", 715, _FATAL, "illegal instruction was encountered"),
    GpuError("MisalignedAddress", 716, _FATAL, "misaligned address"),
    GpuError("InvalidAddressSpace", 717, _FATAL, "not supported on global/shared address space"),
    GpuError("InvalidPc", 718, _FATAL, "invalid program counter"),
    GpuError("LaunchFailure", 719, _FATAL, "unspecified launch failure", "LaunchFailed"),
    GpuError("TensorMemoryLeak", 721, _FATAL, "tensor memory not completely freed"),
    GpuError("MpsClientTerminated", 810, _FATAL, "MPS client has been terminated"),
    GpuError("ExternalDevice", 911, _FATAL, "in external entity outside of CUDA"),
    GpuError("MemoryAllocation", 2, Kind.GPU_OOM, "out of memory", "OutOfMemory"),
    GpuError("StubLibrary", 34, _MACHINE, "CUDA driver is a stub library"),
    GpuError("InsufficientDriver", 35, _MACHINE, "driver version is insufficient for"),
    GpuError("DevicesUnavailable", 46, _MACHINE, "busy or unavailable", "DeviceUnavailable"),
    GpuError("NoDevice", 100, _MACHINE, "-capable device is detected"),
    GpuError("ECCUncorrectable", 214, _MACHINE, "uncorrectable ECC error", "ECCNotCorrectable"),
    GpuError("NvlinkUncorrectable", 220, _MACHINE, "uncorrectable NVLink error"),
    GpuError("SystemNotReady", 802, _MACHINE, "system not yet initialized"),
    GpuError("SystemDriverMismatch", 803, _MACHINE, "unsupported display driver / cuda driver"),
    GpuError("CompatNotSupportedOnDevice", 804, _MACHINE, "forward compatibility was attempted"),
    GpuError("InvalidValue", 1, _ERROR, "invalid argument"),
    GpuError("InitializationError", 3, _ERROR, "initialization error", "NotInitialized",
             "CUDA could not start. Check nvidia-smi on this machine, and whether the process was"
             " forked from one that had used CUDA."),
    GpuError("CudartUnloading", 4, _ERROR, "driver shutting down", "Deinitialized",
             "CUDA was called while the process was exiting. Look for an earlier error, or for a"
             " static destructor that frees device memory."),
    GpuError("InvalidConfiguration", 9, _ERROR, "invalid configuration argument", advice=_LAUNCH),
    GpuError("InvalidPitchValue", 12, _ERROR, "invalid pitch argument"),
    GpuError("InvalidSymbol", 13, _ERROR, "invalid device symbol"),
    GpuError("InvalidDevicePointer", 17, _ERROR, "invalid device pointer"),
    GpuError("InvalidMemcpyDirection", 21, _ERROR, "invalid copy direction for memcpy"),
    GpuError("InvalidDeviceFunction", 98, _ERROR, "invalid device function", advice=_ARCH),
    GpuError("InvalidDevice", 101, _ERROR, "invalid device ordinal",
             advice="The code asks for a GPU that this machine does not have."),
    GpuError("InvalidKernelImage", 200, _ERROR, "device kernel image is invalid",
             "InvalidImage", _ARCH),
    GpuError("DeviceUninitialized", 201, _ERROR, "invalid device context", "InvalidContext"),
    GpuError("NoKernelImageForDevice", 209, _ERROR, "no kernel image is available",
             "NoBinaryForGpu", _ARCH),
    GpuError("InvalidPtx", 218, _ERROR, "a PTX JIT compilation failed"),
    GpuError("UnsupportedPtxVersion", 222, _ERROR, "PTX was compiled with an unsupported toolchain",
             advice="The toolkit is newer than the driver. Build machine code for this GPU."),
    GpuError("OperatingSystem", 304, _ERROR, "OS call failed or operation not supported"),
    GpuError("InvalidResourceHandle", 400, _ERROR, "invalid resource handle", "InvalidHandle"),
    GpuError("SymbolNotFound", 500, _ERROR, "named symbol not found", "NotFound"),
    GpuError("LaunchOutOfResources", 701, _ERROR, "too many resources requested for launch",
             advice="Usually the block needs more registers than the GPU has. Try fewer threads."),
    GpuError("ContextIsDestroyed", 709, _ERROR, "context is destroyed"),
    GpuError("CooperativeLaunchTooLarge", 720, _ERROR, "too many blocks in cooperative launch"),
    GpuError("StreamCaptureUnsupported", 900, _ERROR, "not permitted when stream is capturing"),
    GpuError("StreamCaptureInvalidated", 901, _ERROR, "due to a previous error during capture"),
    GpuError("NotPermitted", 800, _ERROR, "operation not permitted"),
    GpuError("NotSupported", 801, _ERROR, "operation not supported"),
    GpuError("Unknown", 999, _ERROR, "unknown error"),
    GpuError("PeerAccessUnsupported", 217, None, "peer access is not supported"),
    GpuError("NotReady", 600, None, "device not ready"),
    GpuError("PeerAccessAlreadyEnabled", 704, None, "peer access is already enabled"),
    GpuError("PeerAccessNotEnabled", 705, None, "peer access has not been enabled"),
    GpuError("SetOnActiveProcess", 708, None, "cannot set while device is active",
             "PrimaryContextActive"),
    GpuError("HostMemoryAlreadyRegistered", 712, None, "memory range is already mapped"),
    GpuError("HostMemoryNotRegistered", 713, None, "does not correspond to a registered memory"),
)
# fmt: on

AMBIGUOUS_MESSAGES = frozenset(
    {
        "out of memory", "invalid argument", "initialization error", "unknown error",
        "operation not permitted", "operation not supported", "misaligned address",
        "busy or unavailable", "device not ready", "illegal memory access", "context is destroyed",
    }
)  # fmt: skip
"""These messages mean a GPU error only on a line that mentions a GPU."""

# fmt: off
CUBLAS_STATUSES = {
    1: ("NOT_INITIALIZED", "the library was not initialized"),
    3: ("ALLOC_FAILED", "the resource allocation failed"),
    7: ("INVALID_VALUE", "an unsupported value or parameter was passed to the function"),
    8: ("ARCH_MISMATCH", "the function requires an architectural feature absent from the device"),
    11: ("MAPPING_ERROR", "an access to GPU memory space failed"),
    13: ("EXECUTION_FAILED", "the function failed to launch on the GPU"),
    14: ("INTERNAL_ERROR", "an internal operation failed"),
    15: ("NOT_SUPPORTED", "the requested functionality is not supported"),
}
# fmt: on

_STATUS_ADVICE = {
    "NOT_INITIALIZED|INIT.*FAILED": "The library could not start. Check that the driver is new"
    " enough for it, and that the GPU has free memory.",
    "VERSION|SUBLIBRARY|PREREQUISITE": "Check that the library's parts are all installed, in one"
    " version.",
    "ARCH_MISMATCH": "Check that this version of the library supports this GPU.",
    "EXECUTION_FAILED|INTERNAL|MAPPING|EXEC_FAILED": "An earlier kernel's fault or a lack of"
    " memory can surface here. compute-sanitizer shows whether a kernel faulted.",
    "BAD_PARAM|INVALID|NOT_SUPPORTED": "Check the call's shapes, types and library version.",
}

_PREFIX = regex(r"^(?:cuda|hip)error")
_BY_NAME = {
    name.lower(): error for error in ERRORS for name in (error.name, *error.aliases.split())
}
_BY_MESSAGE = [(error.message.lower(), error) for error in ERRORS]
_CUT = regex(r"(?:cuda|hip)(?: error:)? (?:an )?([a-z -]{8,60})\.\.\.$")
_CUBLAS = regex(r"(?:cublas failed |CUBLAS error)\((\d++)\)|CUDA error: ((?:the|an) .*)")
BY_NUMBER = {error.number: error for error in ERRORS}
_RENUMBERED = {4: 719, 6: 702, 7: 701, 8: 98, 10: 101, 11: 1, 29: 4, 30: 999, 33: 400, 34: 600,
               38: 100, 48: 209, 50: 704, 59: 710, 73: 715, 74: 716, 77: 700}  # fmt: skip
BY_OLD_NUMBER = {old: BY_NUMBER[new] for old, new in _RENUMBERED.items()}
"""CUDA used these numbers before 10.1."""
BY_NUMBER |= {old: BY_OLD_NUMBER[old] for old in (59, 74, 77)}


def by_name(spelled: str) -> GpuError:
    """Look up an error by its runtime, driver or HIP name. An unknown error is not sticky."""
    bare = _PREFIX.sub("", spelled.lower().replace("_", ""))
    return _BY_NAME.get(bare) or GpuError(bare, 0, _ERROR, "")


def by_message(text: str) -> GpuError | None:
    lowered = text.lower()
    return next((error for message, error in _BY_MESSAGE if message in lowered), None)


def cublas_status(text: str) -> str | None:
    """Name a cuBLAS status that the text gives only by its number or its message."""
    found = _CUBLAS.search(text)
    for number, (name, message) in CUBLAS_STATUSES.items():
        if found and (found[1] == str(number) or (found[2] or "").startswith(message)):
            return f"CUBLAS_STATUS_{name}"
    return None


def status_advice(status: str) -> str | None:
    """Say what to check for a library's status, where its name points to something."""
    fits = (advice for words, advice in _STATUS_ADVICE.items() if re.search(words, status, re.I))
    return next(fits, None)


def by_cut_message(text: str) -> GpuError | None:
    """Look up an error whose message was cut short: `CUDA error: an illegal memory ac...`."""
    cut = _CUT.search(text.lower()) if text.endswith("...") else None
    fits = [error for message, error in _BY_MESSAGE if cut and message.startswith(cut[1])]
    return fits[0] if len(fits) == 1 else None
