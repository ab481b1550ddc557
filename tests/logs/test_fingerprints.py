import pytest

from tests.logs.reading import captured, read


def fingerprint(log):
    (cause,) = read(log).causes
    return cause.fingerprint


def fault(frame, access="__global__ write"):
    return f"========= Invalid {access} of size 4 bytes\n=========     at {frame}\n"


def in_test(name, output):
    return f"[ RUN      ] {name}\n{output}\n[  FAILED  ] {name} (1 ms)\n"


def api_error(library, caller):
    return (
        "========= Program hit CUDA_ERROR_INVALID_CONTEXT on CUDA API call to cuCtxPop.\n"
        f"=========     Host Frame: [0x1] in {library}\n"
        f"=========     Host Frame: {caller}() [0x2] in libtable.so\n"
    )


STICKY = "CUDA error: an illegal memory access was encountered"
SAME = {
    "layout, template and folder": (
        fault("0x10 in /a/k.cu:3:void ns::fill<int>(T1 *)"),
        fault("void ns::<unnamed>::fill<a::b<char>>(T1 *)+0x9 in k.cu:70"),
    ),
    "a library's version tag": (
        fault("void cub::CUB_200400_750_NS::ThreadLoad<int>(T1)+0x1"),
        fault("void cub::CUB_300001_SM_900::ThreadLoad<int>(T1)+0x2"),
    ),
    "many tests reach one function": (
        in_test("A.One", fault("fill(int *)")),
        in_test("B.Two", fault("fill(int *)")),
    ),
    "whoever calls an outside library": (
        in_test("A.One", api_error("/a/libcufile.so.0", "read_csv")),
        in_test("B.Two", api_error("libcufile.so.1", "read_orc")),
    ),
    "the driver's name and the runtime's": (
        in_test("A.One", STICKY),
        in_test("A.One", "failed: CUDA_ERROR_ILLEGAL_ADDRESS"),
    ),
    "values in a message": (
        "FAILED t.py::test_a[1] - AssertionError: 3.5 of <T at 0x7f01> in /tmp/tmpab12cd34/x",
        "FAILED t.py::test_a[2] - AssertionError: 1e-05 of <T at 0x5a> in /var/tmpzz99yy88/x",
    ),
    "a summary and a traceback": (
        "FAILED t.py::test_a - assert 1 == 2",
        "=== FAILURES ===\n___ test_a ___\nE   assert 3 == 2\nFAILED t.py::test_a - assert 3...",
    ),
}
DIFFERENT = {
    "a read and a write": (fault("fill(int *)"), fault("fill(int *)", "__global__ read")),
    "two functors": (fault("a::up::operator ()(int) const"), fault("a::down::operator ()(int)")),
    "two classes' kernels": (fault("Scan::kernel(int)"), fault("Sort::kernel(int)")),
    "two functors in one library kernel": (
        fault("void cub::static_kernel<int, app::clamp_fn>(T1)"),
        fault("void cub::static_kernel<int, app::scale_fn>(T1)"),
    ),
    "a bare sticky error in two tests": (in_test("A.One", STICKY), in_test("B.Two", STICKY)),
    "one test failing another way": (
        "FAILED t.py::test_a - AssertionError: too slow",
        "FAILED t.py::test_a - AssertionError: wrong shape",
    ),
    "two tests failing one way": (
        "FAILED t.py::test_a - assert False",
        "FAILED t.py::test_b - assert False",
    ),
}


@pytest.mark.parametrize("name", SAME)
def test_one_bug(name):
    assert len(set(map(fingerprint, SAME[name]))) == 1


@pytest.mark.parametrize("name", DIFFERENT)
def test_two_bugs(name):
    assert len(set(map(fingerprint, DIFFERENT[name]))) == 2


@pytest.mark.parametrize(
    ("log", "stored"),
    [
        ("memcheck_fill_write_int", "v1-62266499ae26"),
        ("memcheck_leak", "v1-d16b777b64c3"),
        ("memcheck_invalid_launch", "v1-761e9aaa0801"),
        ("memcheck_device_assert", "v1-9aa52306949f"),
        ("racecheck_block_reduce", "v1-427b358234d3"),
        ("gtest_sticky_illegal_address_victims", "v1-2a3f0c00141a"),
        ("gtest_shuffle_segfault", "v1-af3db453590f"),
        ("gtest_repeat_flaky", "v1-a1be787d2b82"),
        ("gtest_no_device", "v1-1e9e7d34ff73"),
        ("build_compile_error", "v1-69c8de514ca0"),
        ("build_link_error", "v1-0840c6212e85"),
    ],
)
def test_stored_fingerprints_do_not_move(log, stored):
    """History and tracking issues hold these. A new recipe needs a new version."""
    assert fingerprint(captured(log)) == stored
