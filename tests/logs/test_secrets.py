from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.logs.secrets import redact, safe
from tests.logs.reading import read

BODY = "Ab3" * 12
SECRETS = [
    f"ghp_{BODY}",
    f"ghs_12345_eyJhbGci.{BODY}.c2ln",
    f"github_pat_{BODY}",
    f"xoxb-123-456-{BODY}",
    f"bkua_{BODY}",
    f"hf_{BODY}",
    f"eyJhbGciOiJSUzI1NiJ9.{BODY}.c2ln",
    f"https://bot:{BODY}@git.example.org/a",
    f"https://files.example.org/log?se=1&sig={BODY}%3D&sp=r",
    f"https://files.example.org/a?X-Amz-Signature={BODY}",
    f"Authorization: Bearer {BODY}",
    f"AUTHORIZATION: basic {BODY}",
    f"DB_PASSWORD={BODY}",
    f'{{"api_key": "two {BODY}"}}',
    f"aws_secret_access_key={BODY}",
    f"--token {BODY}",
    f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n-----END RSA PRIVATE KEY-----",
    f"-----BEGIN PRIVATE KEY-----\n{BODY}",
]
seeded = settings(derandomize=True, max_examples=60, deadline=None)


@pytest.mark.parametrize("secret", SECRETS)
def test_a_secret_is_taken_out(secret):
    assert BODY not in redact(f"got {secret} back")


def test_an_aws_key_id_is_taken_out():
    assert redact("id AKIA" + "ABCD1234" * 2 + ".") == "id [redacted]."


@pytest.mark.parametrize(
    "text",
    [
        "tests/test_token.py::test_padding_token[max_tokens=5]",
        "assert token == 3",
        "error: expected ';' before '}' token",
        "https://example.org/a@b",
        "KeyError: 'password'",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


def test_no_secret_leaves_the_reader():
    token = f"ghp_{BODY}"
    log = f"""
        t.py::test_ok[{token}] PASSED
        FAILED t.py::test_a[{token}] - ValueError: bad {token}
        /{token}/k.cu:3: {token}(): block: [0,0,0], thread: [0,0,0] Assertion `{token}` failed.
    """
    reading = read(log)
    assert len(reading.causes) == 2
    assert BODY not in repr(asdict(reading))


@seeded
@given(st.text(st.characters(exclude_categories=())), st.integers(1, 50))
def test_safe_text_is_short_and_can_be_stored(text, limit):
    result = safe(text, limit)
    assert len(result) <= limit
    assert b"\0" not in result.encode()


@seeded
@given(st.text(), st.sampled_from(SECRETS), st.text())
def test_what_surrounds_a_secret_does_not_hide_it(before, secret, after):
    assert BODY not in redact(f"{before} {secret} {after}")
