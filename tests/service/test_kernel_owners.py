"""The owner of a kernel whose report names no file."""

import pytest

from bot.demo.github import failed, passed
from tests.support.stories import CAPTURED, ON_SQLITE, READ, on_main, on_pull

pytestmark = ON_SQLITE

NO_LINES = CAPTURED / "memcheck_misaligned_no_lineinfo.log"
KERNEL = "__global__ void copy_vectorized_kernel(const float4* in, float4* out)"
DEFINED = f"namespace gpulib::detail {{\n{KERNEL}\n{{\n}}\n}}\n"
TEST = "TEST(CopyTest, SlicedColumn)\n{\n}\n"
FILES = {
    ".github/CODEOWNERS": "* @acme/all\nsrc/ @acme/kernels\ntests/ @acme/testers\n",
    "src/copying.cu": DEFINED,
    "include/copying.cuh": f"namespace gpulib::detail {{\n{KERNEL};\n}}\n",
    "tests/copying_tests.cpp": TEST,
    **{f"src/other/part{n}.cu": "" for n in range(30)},
    **{f"tests/other/part{n}.cpp": "" for n in range(30)},
}
IN_KERNEL = ("`copy_vectorized_kernel` is defined in [src/copying.cu:2]", "`@acme/kernels`")
IN_TEST = ("the owner is from its test, in [tests/copying", "`@acme/testers`")
STATIC = DEFINED.replace("__global__", "static __global__")
CALLER = "void copy_vectorized() {}\n"

CASES = {
    "one definition": ({}, IN_KERNEL),
    "a namesake elsewhere": ({"src/copy.cu": DEFINED.replace("detail", "old")}, IN_KERNEL),
    "two definitions": ({"src/copy.cu": DEFINED}, IN_TEST),
    "only a comment": ({"src/copying.cu": f"/* {DEFINED} */"}, IN_TEST),
    "static, so an unread file may have another": ({"src/copying.cu": STATIC}, IN_TEST),
    "static, beside its caller": ({"src/copying.cu": STATIC + CALLER}, IN_KERNEL),
    "two tests": ({"src/copying.cu": "", "tests/copy_tests.cpp": TEST}, None),
    "neither": ({"src/copying.cu": "", "tests/copying_tests.cpp": f"// {TEST}"}, None),
}


def sources_read(github):
    return [call.path for call in github.calls if "/contents/" in call.path and call.query]


@pytest.mark.parametrize(("files", "shown"), CASES.values(), ids=CASES)
async def test_it_is_given_only_when_certain(bot, repo, files, shown):
    repo.push(files=FILES | files)
    await on_main(bot, repo, {"memcheck": failed(NO_LINES)})
    [issue] = repo.issues
    if shown:
        assert shown[0] in issue.body and f"**Owner:** {shown[1]}" in issue.body
    else:
        assert "**Owner:**" not in issue.body and "**Where:**" not in issue.body


async def test_a_pytest_id_names_its_file(bot, repo):
    repo.push(files={"python/tests/test_cupy_take.py": "", ".github/CODEOWNERS": "*.py @acme/py"})
    pull, _ = await on_pull(bot, repo, {"a": failed(CAPTURED / "pytest_cupy_under_memcheck.log")})
    assert "the owner is from its test, in [python/tests/" in pull.report
    assert "**Owner:** `@acme/py`" in pull.report


async def test_the_search_is_bounded_and_made_once(bot, github, repo):
    repo.push(files=FILES | {f"tests/copy{n}.cu": "" for n in range(20)} | {"src/copying.cu": ""})
    await on_pull(bot, repo, {"memcheck": failed(READ)})
    github.calls.clear()
    pull, _ = await on_pull(bot, repo, {"memcheck": failed(NO_LINES)})
    assert 0 < len(sources_read(github)) <= 9 and len(github.calls) <= 20, github.calls
    github.calls.clear()
    await bot.run(repo, pull, {"again": failed(NO_LINES), "docs": passed()}, workflow="Other")
    assert ("`again`" in pull.report, sources_read(github)) == (True, [])


@pytest.mark.parametrize("status", [403, 502])
async def test_a_file_that_cannot_be_read_holds_nothing_up(bot, github, repo, status):
    repo.push(files=FILES)
    github.faults.add("GET", "/contents/src/", status=status, times=None)
    pull, _ = await on_pull(bot, repo, {"memcheck": failed(NO_LINES)})
    assert "copy_vectorized_kernel" in pull.report and "**Owner:**" not in pull.report
