import pytest

from bot.logs.signatures import built_in
from bot.models.findings import Kind, Role
from bot.models.signatures import CustomSignature
from tests.logs.reading import actions, captured, kinds, read, step

SIGNATURES = [
    signature for path in built_in.FOLDER.glob("*.toml") for signature in built_in.load(path.stem)
]
every_signature = pytest.mark.parametrize("signature", SIGNATURES, ids=lambda each: each.name)
LICENCE = CustomSignature(
    name="licence",
    pattern="^licence server .* unreachable$",
    kind=Kind.INFRASTRUCTURE,
    advice="Wait.",
)


def test_names_are_unique():
    assert len({signature.name for signature in SIGNATURES}) == len(SIGNATURES)


@every_signature
def test_a_sample_is_read_as_its_signature(signature):
    assert signature.samples
    for sample in signature.samples:
        (cause,) = read(sample).causes
        assert cause.kind == signature.kind
        assert cause.title.startswith(signature.title) or cause.kind is Kind.UNKNOWN


@every_signature
def test_a_near_miss_does_not_match(signature):
    assert signature.misses
    assert [miss for miss in signature.misses if signature.match(miss)] == []


def test_a_repository_adds_its_own():
    log = actions(step("make", "licence server flex1 unreachable", 2))
    (cause,) = read(log, signatures=[LICENCE]).causes
    assert (cause.kind, cause.title, cause.advice) == (Kind.INFRASTRUCTURE, "licence", "Wait.")
    assert cause.log_line == 6


def test_its_own_is_not_found_in_an_echoed_script():
    log = actions(step("licence server x unreachable", "", 2))
    assert kinds(read(log, signatures=[LICENCE])) == ["unknown"]


def test_its_own_can_silence_ours():
    probe = CustomSignature(name="probe", pattern="probe: CUDA", kind=Kind.GPU_OOM, role=Role.NOISE)
    reading = read("probe: CUDA error: out of memory", signatures=[probe])
    assert [(each.role, each.title) for each in reading.findings] == [(Role.NOISE, "probe")]


def test_its_own_cannot_hide_a_test():
    greedy = CustomSignature(name="all", pattern="RUN|FAILED", kind=Kind.CHECK, role=Role.NOISE)
    (cause,) = read(captured("memcheck_fill_write_int"), signatures=[greedy]).causes
    assert cause.test == "FillTest/0.PartialBlock"
