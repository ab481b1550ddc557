"""A signature's details make one fingerprint for one bug, and keep the way back to the old one."""

import pytest

from bot.logs.signatures import built_in
from tests.logs.reading import read

NCCL = "ncclSystemError: System call failed.\nLast error:\n"
MAMBA = "libmamba Could not solve for environment specs\n  └─ "


def cause(log):
    (found,) = read(log).causes
    return found


@pytest.mark.parametrize(
    ("first", "again", "other"),
    [
        (
            NCCL + "Error while creating shared memory segment /dev/shm/nccl-zTYolS (size 59)",
            NCCL + "Error while creating shared memory segment /dev/shm/nccl-EoOvZr (size 73)",
            NCCL + "Duplicate GPU detected : rank 1 and rank 0 both on CUDA device e2000",
        ),
        (
            NCCL + "Net : Connection closed by remote peer gpu-a<4411>",
            NCCL + "Net : Connection closed by remote peer node7<5120>",
            NCCL + "Cuda failure 1 'invalid argument'",
        ),
        (
            MAMBA + "mesh >=2.1 * does not exist",
            MAMBA + "mesh >=2.2 * does not exist",
            MAMBA + "grid >=2.1 * does not exist",
        ),
        (
            "CompileException: /tmp/a1/CompileSource:2:7: error: redefinition of '__hiprtc_16'",
            "CompileException: /tmp/b2/CompileSource:9:7: error: redefinition of '__hiprtc_24'",
            "CompileException: /tmp/a1/CompileSource:2:7: error: unknown type name 'half'",
        ),
    ],
)
def test_one_bug_has_one_fingerprint(first, again, other):
    assert cause(first).fingerprint == cause(again).fingerprint != cause(other).fingerprint


def test_an_abort_stands_for_the_bare_signal():
    found = cause("Kokkos::View ERROR: out of bounds access\nAborted (core dumped)")
    assert found.fingerprint.startswith("v2-")
    assert (("kind", "crash"), ("signal", "SIGABRT")) in found.outer_parts


def test_every_outer_name_is_known():
    every = [each for path in built_in.FOLDER.glob("*.toml") for each in built_in.load(path.stem)]
    known = {"exception", "status", "SIGABRT", *(each.name for each in every)}
    assert {name for each in every for name in each.outer} - known == set()


def test_a_secret_in_a_detail_is_redacted():
    found = cause("HTTP Error 403: for https://packages.example.com/t/ab-12cd34ef56gh78/noarch/a")
    assert "packages.example.com" in found.title
    assert "cd34ef" not in repr(found)
