"""Stack frames, and the rules for which of them are the project's own code."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from bot.logs.lazy import regex
from bot.logs.matches import ErrorMatch
from bot.logs.symbols import lambda_owners, scopes, template_names
from bot.models.findings import Parts, Site
from bot.models.paths import base_name

MAX_SHOWN = 5
"""This many frames in an excerpt are enough to place the fault, and still fit a phone."""

_LIBRARIES = {
    "cub": "CUB", "thrust": "Thrust", "cuda": "libcu++", "cooperative_groups": "CUDA",
    "nvcuda": "CUDA", "cutlass": "CUTLASS", "cute": "CUTLASS", "Kokkos": "Kokkos", "RAJA": "RAJA",
    "rmm": "RMM", "at": "PyTorch", "c10": "PyTorch", "torch": "PyTorch", "hipcub": "hipCUB",
    "rocprim": "rocPRIM", "Eigen": "Eigen", "boost": "Boost", "cuco": "cuCollections",
}  # fmt: skip
_SUPPORT_NAMESPACES = frozenset(
    {"std", "testing", "Catch", "doctest", "pybind11", "nanobind", "cudart"}
)
_OUTSIDE_NAME = regex(
    r"__|_?Py|_?start$|_dl_|libcudart|ffi_|_ctypes|_call_function|gomp_|GOMP_|pthread_|ucs_"
    r"|start_thread$|clone3?$|\?\?|RUN_ALL_TESTS|operator$|atomic[A-Z]|gsignal$|raise$|abort$"
    r"|(?:[cm]|re|aligned_)alloc$|free$|(?:posix_)?memalign$|mem(?:cpy|set|move|cmp|chr)$"
    r"|str(?:n?cpy|n?len|n?cmp|n?dup|n?cat|r?chr|str)$|v?[fs]?n?printf(?:_common)?$"
)
_API_NAME = regex(r"(?:cu(?:da|blas|dnn|fft|solver|sparse|rand|File)?|hip|nccl)[A-Z]")
_OUTSIDE_PATH = regex(
    r"^/usr/(?:include|lib|local/(?:cuda|include|lib))|^/opt/(?:rocm|nvidia)|^<"
    r"|/(?:_deps|third[_-]?party|3rdparty|extern(?:al)?|vendor|(?:site|dist)-packages)/"
    r"|/include/(?:c\+\+|cccl|cub|thrust|cuda|crt)/|/lib/python\d|/Lib/|/aten/src/|/torchinductor_"
    r"|/\.julia/packages/|/julia/stdlib/"
    r"|libsanitizer|compiler-rt|sysdeps/|/nptl/|/csu/|libgomp|vg_replace_|\.stub\.c$"
)
_OUTSIDE_HEADER = regex(
    r"(?:sm_\d+_\w+|device_(?:atomic_)?functions|cuda_(?:fp|bf)\d+|cuda_runtime|stl_\w+)\.h(?:pp)?$"
    r"|(?:agent|dispatch)_\w+\.cuh$|thread_(?:load|store|reduce|operators)\.cuh$"
    r"|(?:block|warp)_(?:reduce|scan|load|store|exchange|radix)\w*\.cuh$"
    r"|uninitialized_copy\.cuh$|Kokkos_\w+\.hpp$"
    r"|(?:new_allocator|alloc_traits|unique_ptr|shared_ptr_base|std_function|char_traits)\.h$"
    r"|basic_string\.h$|(?:basic_string|vector|deque|list)\.tcc$"
)
_RUNTIME_MODULE = regex(
    r"(?:lib)?(?:cuda|cudart\w*|nvcuda\w*|c|m|dl|pthread|stdc\+\+|c\+\+|gcc_s|gomp|ffi|[atl]san"
    r"|ubsan|clang_rt|python[\d.]*\w?|ld-linux[\w-]*|sanitizer-\w+|_ctypes|ntdll|kernel32|amdhip64)(?:[.-]|$)",
    re.IGNORECASE,
)
_LIBRARY_MODULE = regex(
    r"(?:lib)?(cu(?:blas|dnn|fft|file|solver|sparse|rand|tensor|pti)|nccl|nv(?:jpeg|rtc|comp|shmem)"
    r"|uc[mpst]\b|uct_|mpi\b|open-pal|fabric|torch|c10|tensorflow)"
)
# These function names are so common that only their class tells them apart.
_COMMON = frozenset(
    {"kernel", "Kernel", "run", "Run", "apply", "invoke", "Invoke", "execute", "call", "TestBody"}
)
# A kernel with one of the first words in its name, or only the second, runs whatever it is given.
_LAUNCHER_WORDS = frozenset(
    {"each", "foreach", "forall", "for", "parfor", "loop", "launch", "launcher", "lambda",
     "functor", "generic", "invoke", "elementwise"}
)  # fmt: skip
_KERNEL_WORDS = frozenset(
    {"kernel", "cuda", "cu", "hip", "gpu", "device", "global", "d", "parallel", "all", "apply",
     "run", "execute", "exec", "wrapper", "transform", "map", "impl", "val"}
)  # fmt: skip
_CALLERS = frozenset({"for_each", "transform", "_kernel_agent", "launch_global"})
_FUNCTOR = regex(r"(?i:functor|(?:^|_)(?:fn|op|func)$)|[a-z](?:Op|Fn|Func)$")
_BUILT_IN = regex(r"void|bool|char|short|int|long|(?:un)?signed|float|double|const|true|false")


@dataclass(frozen=True)
class Frame:
    symbol: str = ""
    file: str | None = None
    line: int | None = None
    module: str | None = None
    on_device: bool = False

    @cached_property
    def names(self) -> tuple[str, ...]:
        return scopes(self.symbol)

    @property
    def function(self) -> str | None:
        return self.names[-1] if self.names else None

    @property
    def identity(self) -> str:
        """The function's name without its namespace, which debug builds and XML leave out."""
        return "::".join(self.names[-2 if self.function in _COMMON else -1 :])

    @property
    def sites(self) -> tuple[Site, ...]:
        return (Site(self.file, self.line),) if self.file and self.line else ()

    @cached_property
    def shared_library(self) -> str | None:
        """The outside shared library that holds this frame, unless that is a runtime."""
        found = _LIBRARY_MODULE.match(base_name(self.module or ""))
        return f"lib{found[1].rstrip('_')}" if found else None

    @property
    def _in_cuda_source(self) -> bool:
        return (self.file or "").endswith(".cu")

    @property
    def library(self) -> str | None:
        if self.names[:1] == ("cuda",) and self._in_cuda_source:
            return None  # libcu++ is only headers, so this namespace is the project's.
        return (_LIBRARIES.get(self.names[0]) if self.names[1:] else None) or self.shared_library

    @cached_property
    def own(self) -> bool:
        if not self.names or self.library or self.names[0] in _SUPPORT_NAMESPACES:
            return False
        if _OUTSIDE_NAME.match(self.names[0]) and not (self.file or "").endswith(".py"):
            return False
        if _API_NAME.match(self.names[0]) and not (self.on_device or self._in_cuda_source):
            return False  # Host code with such a name is a vendor's API, not a project's kernel.
        if self.module and _RUNTIME_MODULE.match(base_name(self.module)):
            return False
        if self.file and len(self.names) == 1 and _OUTSIDE_HEADER.match(base_name(self.file)):
            return False
        return not (self.file and is_outside(self.file))

    def locate(self, match: ErrorMatch) -> ErrorMatch:
        """Return a copy of `match` with this frame's function, file and line."""
        return replace(
            match, function=self.function, scope=self.names[:-1], file=self.file, line=self.line
        )

    def __str__(self) -> str:
        name = "::".join(self.names[-2:] if self.library else self.identity.split("::")) or "?"
        if self.file:
            return f"{name} in {base_name(self.file)}" + (f":{self.line}" if self.line else "")
        return f"{name} in {base_name(self.module)}" if self.module else name


def is_outside(path: str) -> bool:
    return bool(_OUTSIDE_PATH.search(path.replace("\\", "/")))


def first_own(frames: Iterable[Frame]) -> Frame | None:
    return next((frame for frame in frames if frame.own), None)


def blamed_frame(frames: Sequence[Frame]) -> Frame:
    """Return the innermost frame of the project's own code, or else the top frame."""
    return first_own(frames) or (frames[0] if frames else Frame())


def identity_of(frame: Frame) -> Parts:
    """Identify a frame. A library's kernel serves many callers, so its functor is included."""
    parts = [("function", frame.identity or frame.shared_library or "")]
    if not frame.own and (functor := first_own(_named_types(frame))):
        parts.append(("functor", functor.identity))
    return tuple(parts)


def is_launcher(frame: Frame) -> bool:
    """Whether the frame's name says that it runs whatever code it is given, as `for_each` does."""
    words = _words(frame)
    return bool(words & _LAUNCHER_WORDS) or words <= _KERNEL_WORDS


def launched_by(kernel: Frame) -> Frame | None:
    """Find the project's lambda or functor that was inlined into a generic kernel."""
    if kernel.own and not is_launcher(kernel):
        return None
    if owner := first_own(map(Frame, lambda_owners(kernel.symbol))):
        return owner
    # A kernel's template arguments hold value and iterator types too, unless all it does is call.
    plain = _words(kernel) <= _LAUNCHER_WORDS | _KERNEL_WORDS
    only_calls = (
        plain or kernel.library in ("Kokkos", "RAJA") or _CALLERS.intersection(kernel.names)
    )
    types = [each for each in _named_types(kernel) if each.own]
    functors = (each for each in types if _FUNCTOR.search(each.function or ""))
    return next(functors, types[0]) if types and only_calls else None


def _words(frame: Frame) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]++|[A-Z]++(?![a-z])", frame.identity)}


def _named_types(frame: Frame) -> Iterator[Frame]:
    for names in template_names(frame.symbol):
        if len(names[-1]) > 2 and not _BUILT_IN.fullmatch(names[0]):
            yield Frame("::".join(names))


def backtrace(frames: Sequence[Frame]) -> list[str]:
    """Format the top frame and the project's own, and fold each run of other frames into a line."""
    lines: list[str] = []
    hidden = 0
    for index, frame in enumerate(frames):
        if index and not frame.own:
            hidden += 1
            continue
        if hidden:
            lines.append(f"  … {hidden} outside frame{'s' * (hidden > 1)}")
        lines.append(f"  {'from' if index else 'at'} {frame}")
        hidden = 0
        if len(lines) >= MAX_SHOWN or frame.function in ("TestBody", "main"):
            break
    return lines


def program_of(frames: Iterable[Frame]) -> str | None:
    for frame in frames:
        if frame.function in ("TestBody", "main") and frame.module and ".so" not in frame.module:
            return frame.module
    return None
