"""A repository's config file: what it means, and what a person is told when it is wrong."""

import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from bot.config import Config, Mode
from bot.config_file import ConfigError, parse_config
from bot.models.findings import Kind, Role
from bot.models.signatures import CustomSignature

SAMPLE = """\
mode: observe
branches: [2.10, "Stable/*"]
ignore_jobs: docs*
rerun:
  auto: no
  per_commit: 1
signatures:
  - name: license-server
    pattern: "license server .* unreachable"
    kind: infrastructure
slack:
  users: {U01AB: Octocat}
"""
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(8))


def test_a_file_is_read():
    config = parse_config(SAMPLE.encode())
    assert config.mode is Mode.OBSERVE
    assert (config.branches, config.ignore_jobs) == (("2.10", "Stable/*"), ("docs*",))
    assert (config.rerun.auto, config.rerun.per_commit, config.rerun.per_day) == (False, 1, 50)
    assert config.slack.users == {"U01AB": "Octocat"}
    assert config.signatures == (
        CustomSignature(
            name="license-server",
            pattern="license server .* unreachable",
            kind=Kind.INFRASTRUCTURE,
            role=Role.CAUSE,
        ),
    )


def test_the_documented_defaults_are_the_real_ones():
    page = (Path(__file__).parents[1] / "docs/configuration.md").read_text()
    defaults, *examples = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    assert parse_config(defaults.encode()) == Config()
    assert re.findall(r"^(\w+):", defaults, re.MULTILINE) == list(Config().model_dump())
    assert all(parse_config(example.encode()) != Config() for example in examples)


@pytest.mark.parametrize(
    "saved",
    [
        SAMPLE.encode("utf-8-sig"),
        SAMPLE.encode("utf-16"),
        SAMPLE.replace("\n", "\r\n").encode(),
        f"---\n\n# ours\n{SAMPLE}\n\n".encode(),
        SAMPLE.replace("mode: observe", "Mode: OBSERVE").replace(": infra", ": Infra").encode(),
    ],
    ids=["bom", "utf-16", "crlf", "blank-lines", "letter-case"],
)
def test_how_it_was_saved_makes_no_difference(saved):
    assert parse_config(saved) == parse_config(SAMPLE.encode())


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n", "{}", "rerun:\nslack:\n  users:\n"])
def test_nothing_means_the_defaults(text):
    assert parse_config(text.encode()) == Config()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("\nmdoe: observe", "line 2: mdoe: unknown key; did you mean 'mode'?"),
        ("reruns:", "line 1: reruns: unknown key; did you mean 'rerun'?"),
        ("signature: []", "did you mean 'signatures'?"),
        ("rerun:\n  per-commit: 1", "line 2: rerun.per-commit: unknown key; did you mean 'per_c"),
        ("rerun:\nper_day: 1", "did you mean 'rerun.per_day' or 'issues.per_day'?"),
        ("rerun:\n  mode: observe", "it belongs at the top level"),
        ("commands: {zzz: 1}", "the keys here are aliases"),
        ("mode: observe\nMode: active", "line 2: mode: already set on line 1"),
        ("mode: obsreve", "mode: expected 'active' or 'observe'; did you mean 'observe'?"),
        ("mode: off", "mode: expected 'active' or 'observe'"),
        ("rerun: false", "line 1: rerun: expected a section with the keys auto, probe"),
        ("- mode", "line 1: expected a section with the keys mode, branches"),
        ("rerun: {auto: maybe}", "rerun.auto: expected true or false"),
        ("rerun: {per_day: -1}", "rerun.per_day: expected a whole number"),
        ("rerun: {per_day: true}", "rerun.per_day: expected a whole number"),
        ("branches: {a: b}", "branches: expected a list"),
        ("branches:\n- a\n- [b]", "line 3: branches[1]: input should be a valid string"),
        ("branches:\n- !main", "line 2: branches[0]: YAML reads a leading '!' as a tag"),
        ("gate_jobs: [*gate]", "quote a glob that starts with '*'"),
        ("rerun:\n\tauto: true", "line 2: not valid YAML"),
        ("mode: observe\n---\nmode: active", "line 2: not valid YAML"),
        ("[a]: b", "a key must be a plain name"),
        ("signatures:\n- {name: a, kind: crash}", "line 2: signatures[0].pattern: this key is req"),
        ("signatures: [{name: a, kind: crash, pattern: (}]", "pattern: missing )"),
        ("signatures: [{name: a, kind: crash, pattern: .*}]", "matches even an empty line"),
        ("signatures: [{name: a, kind: gpu_oom, pattern: a}]", "did you mean 'gpu-oom'?"),
        ("signatures: [&s {name: a, kind: crash, pattern: a}, *s]", "two signatures are named 'a'"),
        ("mode: \0", "not text"),
        pytest.param("#" * 200_000, "larger than 128 KiB", id="huge"),
        pytest.param(BOMB, "aliases expand too far", id="alias-bomb"),
        pytest.param("branches: &a [*a]", "nested too deeply", id="cycle"),
        pytest.param("- " * 5000, "nested too deeply", id="deep"),
    ],
)
def test_a_fault_is_named(text, said):
    with pytest.raises(ConfigError) as caught:
        parse_config(text.encode())
    assert said in str(caught.value)


def test_every_fault_is_listed_in_the_order_of_the_file():
    with pytest.raises(ConfigError) as caught:
        parse_config(b"zzz: 1\nrerun: {auto: 7}\nmode: x")
    assert [problem[:6] for problem in caught.value.problems] == ["line 1", "line 2", "line 3"]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.integers(0, len(SAMPLE)), st.integers(0, 20), st.text('[]{}:-*&!?|"\\\n ~a1', max_size=4))
def test_a_damaged_file_is_refused_or_can_be_stored(start, length, typed):
    with suppress(ConfigError):
        config = parse_config((SAMPLE[:start] + typed + SAMPLE[start + length :]).encode())
        assert Config.model_validate_json(config.model_dump_json()) == config


def test_the_default_globs():
    config = Config()
    assert config.tracks("Release/2.4") and not config.tracks("my-release/2")
    assert config.is_gate("pr-builder / run") and not config.is_gate("ci / tests")
    assert config.reads_passing("Tests (MemCheck, 12.9)") and not config.reads_passing("tests")
    assert not config.ignores("docs") and not config.is_optional("docs")


def test_a_workflow_is_watched_by_any_of_its_names():
    config = parse_config(b"workflows: [pr.y*ml]")
    assert config.watches("Pull request", "pr.yaml")
    assert not config.watches("Nightly", None)


def test_it_cannot_be_changed():
    with pytest.raises(ValidationError):
        Config().rerun.auto = False
