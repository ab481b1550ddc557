import pytest

from bot.models.text import plain
from bot.triage.families import configurations, family, without_shard


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("tests (12.2, arm64)", "Tests (13.0, amd64, h100)", True),
        ("cpp / tests (12.2) / run", "cpp / tests (13.0) / run", True),
        ("cpp-tests / 12.9.1, 3.13, arm64", "cpp-tests / 13.0.1, 3.10, amd64", True),
        ("tests (12.2, a very long name that GitHub cu...", "tests (13.0)", True),
        ("CUDA-11.0-NVCC-RDC", "CUDA-12.2-NVCC-RDC", True),
        ("Kernels Test 1", "Kernels Test 2", True),
        ("cpp / build (12.2)", "cpp / tests (12.2)", False),
        ("CUDA-12.2-NVCC", "HIP-ROCm-5.7", False),
        ("3.11", "3.12", False),
    ],
)
def test_family(one, other, same):
    assert (family(one) == family(other)) == same


MATRIX = [f"tests ({cpu}, {cuda})" for cpu in ("amd64", "arm64") for cuda in ("12.2", "13.0")]


@pytest.mark.parametrize(
    ("failing", "words"),
    [
        (MATRIX[2:3], "tests (arm64, 12.2)"),
        (MATRIX[2:], "only arm64 (2 jobs)"),
        (MATRIX[1:3], "tests (amd64, 13.0) and tests (arm64, 12.2)"),
        (MATRIX, "all 4 tests jobs"),
    ],
)
def test_failing_jobs_are_told_by_what_sets_them_apart(failing, words):
    assert plain(configurations(failing, [*MATRIX, "lint"]).failing) == words


def test_no_value_is_named_if_another_separates_the_jobs_as_well():
    failing = ["t (arm64, a100, 12.2)", "t (arm64, a100, 13.0)"]
    words = plain(configurations(failing, ["t (amd64, v100, 12.2)"]).failing)
    assert words == " and ".join(failing)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("tests (12.2, shard 1)", "tests (12.2, shard 14)", True),
        ("tests (12.2, shard 1)", "tests (13.0, shard 1)", False),
        ("tests 1/12", "tests 11/12", True),
        ("Kernels Test 1", "Kernels Test 2", True),
        ("test (default, 1, 5, linux.g5)", "test (default, 4, 5, linux.g5)", True),
        ("Distributed (2 GPUs)", "Distributed (4 GPUs)", False),
        ("test (gpus=2)", "test (gpus=4)", False),
        ("build (17)", "build (20)", False),
        ("test (3.9)", "test (3.8)", False),
        ("test (a1)", "test (a2)", False),
    ],
)
def test_shards(one, other, same):
    assert (without_shard(one) == without_shard(other)) == same
