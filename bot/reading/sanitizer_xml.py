"""Writes compute-sanitizer's `--xml` records as the text that it prints without that flag."""

import re
from collections.abc import Callable, Iterator
from xml.etree.ElementTree import Element

from bot.models.paths import base_name

_PREFIX = "========= "
# This is GoogleTest's class for a test. More underscores, or a type, make the name ambiguous.
_TEST_BODY = re.compile(r"(?:.*::)?([^\W_]+)_([^\W_]+)_Test::TestBody")


def sanitizer_lines(records: Iterator[Element]) -> Iterator[str]:
    yield f"{_PREFIX}COMPUTE-SANITIZER"
    for record in records:
        test = _test(record)
        if test:
            yield f"[ RUN      ] {test}"
        head, *details = _WRITERS.get(_text(record, "kind"), _other)(record)
        yield _PREFIX + head
        yield from (f"{_PREFIX}    {line}" for line in (*details, *_stacks(record)))
        yield _PREFIX
        if test:
            yield f"[  SKIPPED ] {test} (0 ms)"  # The report has no test result.


def _access(record: Element) -> list[str]:
    error = _text(record, "what/error")
    head = _text(record, "what/text").removesuffix(f" is {error}")
    how = [f"Access to {_text(record, 'what/address')} is {error}"] if error else []
    return [head, *_origin(record), *how]


def _leak(record: Element) -> list[str]:
    return [f"{_text(record, 'what/text')} at {_text(record, 'what/address')}"]


def _race(record: Element) -> list[str]:
    def access(side: Element) -> str:
        return f"{_text(side, 'direction')} access at {_device_frame(side.find('where'))}"

    first = " ".join(map(access, record.iterfind("what/source")))
    return [
        f"{_text(record, 'level') or 'Error'}: Race reported between {first}",
        *(
            f"and {access(side)} [{_text(side, 'count')} hazards]"
            for side in record.iterfind("what/destination")
        ),
    ]


def _hazard(record: Element) -> list[str]:
    what = _text(record, "what/text")
    level = _text(record, "level") or ("Warning" if "Warp Level" in what else "Error")
    place = (
        f"{_text(record, 'what/common/address')} in block {_xyz(record, 'what/common/blockIdx')}"
    )
    return [
        f"{level}: {what} at __shared__ {place} :",
        *(
            f"{_text(thread, 'access')} Thread {_xyz(thread, 'threadIdx')}"
            f" at {_device_frame(thread.find('where'))}"
            for thread in (*record.iterfind("what/thread0"), *record.iterfind("what/thread1"))
        ),
    ]


def _barrier(record: Element) -> list[str]:
    return [f"Barrier error detected. {_text(record, 'what/type').rstrip('.')}.", *_origin(record)]


def _uninitialized_copy(record: Element) -> list[str]:
    start, first = (_hex(record, f"what/{name}") for name in ("accessAddress", "errorAddress"))
    size = _text(record, "what/accessSize")
    return [
        f"Host API memory access error at host access to {start} of size {size} bytes",
        f"Uninitialized access to {first} on access by cudaMemcpy source",
    ]


def _unused(record: Element) -> list[str]:
    return [f"{_text(record, 'what/text')} of size {_text(record, 'what/allocation/size')} bytes"]


def _other(record: Element) -> list[str]:
    return [_text(record, "what/text") or _text(record, "what/exception"), *_origin(record)]


_WRITERS: dict[str, Callable[[Element], list[str]]] = {
    "Precise": _access,
    "Leak": _leak,
    "Analysis": _race,
    "Hazard": _hazard,
    "Synccheck": _barrier,
    "InitcheckApiError": _uninitialized_copy,
    "UnusedMemory": _unused,
}


def _origin(record: Element) -> Iterator[str]:
    if (where := record.find("where")) is not None:
        yield f"at {_device_frame(where)}"
    if record.find("who") is not None:
        yield f"by thread {_xyz(record, 'who/threadIdx')} in block {_xyz(record, 'who/blockIdx')}"


def _stacks(record: Element) -> Iterator[str]:
    for frame in record.iterfind("deviceStack/frame"):
        yield f"    Device Frame: {_device_frame(frame)}"
    for stack in record.iterfind("hostStack"):
        yield f"Saved host backtrace up to driver entry point at {_text(stack, 'saveLocation')}"
        for frame in stack.iterfind("frame"):
            module = base_name(_text(frame, "module"))
            symbol = f"{_text(frame, 'func')}{_source(frame)} [{_text(frame, 'pc') or '0x0'}]"
            yield f"    Host Frame: {symbol} in {module}"


def _device_frame(frame: Element | None) -> str:
    if frame is None:
        return "??+0x0"
    return f"{_text(frame, 'func') or '??'}+{_text(frame, 'pc') or '0x0'}{_source(frame)}"


def _source(frame: Element) -> str:
    path = _text(frame, "path")
    return f" in {path}:{_text(frame, 'line') or 0}" if path else ""


def _test(record: Element) -> str | None:
    for frame in record.iterfind("hostStack/frame"):
        symbol = _text(frame, "func")
        if symbol.endswith("::TestBody") and (found := _TEST_BODY.fullmatch(symbol[-500:])):
            return f"{found[1]}.{found[2]}"
    return None


def _xyz(element: Element, path: str) -> str:
    return f"({','.join(_text(element, f'{path}/{axis}') or '0' for axis in 'xyz')})"


def _hex(element: Element, path: str) -> str:
    number = _text(element, path)
    return hex(int(number[:20])) if number.isdecimal() else number


def _text(element: Element, path: str) -> str:
    return " ".join(element.findtext(path, "").split())
