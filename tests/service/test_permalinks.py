"""Which file of the repository a log's path is linked to."""

from collections import Counter
from types import SimpleNamespace

import pytest

from bot.models.findings import Finding, Kind, Role
from bot.models.paths import same_file
from bot.service.permalinks import locate

SITE = "/opt/conda/lib/python3.12/site-packages"


@pytest.mark.parametrize(
    ("logged", "path"),
    [
        ("copy.h", "src/copy.h"),
        ("src/x.cu", "cpp/src/x.cu"),
        ("../src/x.cu", "cpp/src/x.cu"),
        ("../../x.cu", "x.cu"),
        ("gpulib/cpp/src/x.cu", "cpp/src/x.cu"),
        ("/var/lib/jenkins/workspace/gpulib/src/x.cu", "src/x.cu"),
        ("/usr/src/app/x.py", "x.py"),
        ("/ws/cpp/build/../src/x.cu", "cpp/src/x.cu"),
        ("/ws/cpp/build/src/x.cu", "cpp/src/x.cu"),
        ("/ws/third_party/cub/x.cuh", "third_party/cub/x.cuh"),
        ("build/lib.linux-x86_64-3.12/gpulib/io.py", "python/gpulib/io.py"),
        ("D:\\ws\\gpulib\\src\\x.cu", "src/x.cu"),
        (f"{SITE}/gpulib/io.py", "gpulib/io.py"),
        (f"{SITE}/gpulib/io.py", "src/gpulib/io.py"),
        (f"{SITE}/gpulib/io.py", "python/gpulib/gpulib/io.py"),
        (f"{SITE}/libgpu/include/gpulib/x.hpp", "cpp/include/gpulib/x.hpp"),
        ("/usr/local/include/gpulib/x.hpp", "include/gpulib/x.hpp"),
        ("/opt/env/include/gpulib/x.hpp", "src/gpulib/x.hpp"),
    ],
)
def test_a_path_that_fits_the_whole_of_ours_is_the_same_file(logged, path):
    assert same_file(logged, path)


@pytest.mark.parametrize(
    ("logged", "path"),
    [
        ("/usr/local/cuda/include/thrust/detail/copy.h", "src/copy.h"),
        ("/usr/local/cuda/include/thrust/detail/copy.h", "src/detail/copy.h"),
        ("/opt/env/include/thrust/detail/copy.h", "detail/copy.h"),
        ("/usr/local/cuda/include/cub/x.cuh", "third_party/cub/cub/x.cuh"),
        ("thrust/detail/copy.h", "copy.h"),
        ("/usr/include/error.h", "include/error.h"),
        ("build/_deps/rmm-src/include/rmm/error.hpp", "include/gpulib/error.hpp"),
        ("build/_deps/fmt-src/src/format.cc", "src/format.cc"),
        ("site-packages/torch/utils.py", "gpulib/utils.py"),
        (f"{SITE}/torch/utils.py", "utils.py"),
        (f"{SITE}/torch/utils.py", "gpulib/torch/utils.py"),
        ("/usr/lib/python3.12/json/decoder.py", "json/decoder.py"),
        ("/ws/tests/x.cu", "src/x.cu"),
        ("x.cu", "src/max.cu"),
        ("", "x.cu"),
    ],
)
def test_a_shared_name_is_not_enough(logged, path):
    assert not same_file(logged, path)


class Code:
    async def paths(self, _sha):
        return ["src/copy.h", "src/x.cu", "tests/src/x.cu", "x.cu"]

    async def owners(self, path):
        return (f"owner of {path}",)


@pytest.mark.parametrize(
    ("logged", "path"),
    [
        ("copy.h", "src/copy.h"),
        ("/ws/src/x.cu", "src/x.cu"),
        ("/ws/tests/src/x.cu", "tests/src/x.cu"),
        ("x.cu", None),
        ("/usr/local/cuda/include/thrust/detail/copy.h", None),
    ],
)
async def test_a_finding_gets_the_link_and_owners_of_its_one_file(logged, path):
    repo = SimpleNamespace(id=1, url="https://github.com/acme/gpulib")
    project = SimpleNamespace(
        repo=repo,
        github=SimpleNamespace(code=Code()),
        ctx=SimpleNamespace(hung={}),
        hangs=Counter(),
    )
    finding = Finding(
        role=Role.CAUSE, kind=Kind.BUILD, fingerprint="v1-0", title="Error", file=logged, line=7
    )
    source = await locate(project, finding, "abc")
    assert (source.link and source.link.url) == (path and f"{repo.url}/blob/abc/{path}#L7")
    assert source.owners == ((f"owner of {path}",) if path else ())
