import string
from dataclasses import asdict
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.logs.secrets import cut, redact, safe
from tests.logs.reading import actions, read, step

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
    f"{BODY}\nAb==\n-----END PRIVATE KEY-----",
    f"password: |\n  {BODY}",
    f"- name: HF_TOKEN\n  value: {BODY}",
    f"401: invalid token {BODY}",
    f"token: {BODY}",
    f"key={BODY}",
    f"GITHUB_TOKEN_PROD={BODY}",
    f"Bearer {BODY}",
    f"İİİİ password={BODY}",
]
SHAPES = Path(__file__).with_name("secret_shapes.txt").read_text().splitlines()
VALUE = "Zq7xK2mWv9RtLp4HsYd8NcBf3Gj6"
seeded = settings(derandomize=True, max_examples=60, deadline=None)


@pytest.mark.parametrize("secret", SECRETS)
def test_a_secret_is_taken_out(secret):
    shown = redact(f"got {secret} back")
    assert BODY not in shown
    assert shown.count("[redacted]") == 1
    assert shown.startswith("got ") or shown.endswith(" back")  # Half of a key takes one side.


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
        "token_ids=[1, 2] pass=3 max_tokens=16 key=value token=50256",
        "eos_token='</s>', pad_token='[PAD]', stop_token='END', next_token=tensor([[5]])",
        "tokenizer='meta/Llama-3.1-8B-Instruct' TOKENIZERS_PARALLELISM=false",
        "#new-token: 4096, #cached-token: 0, token usage: 0.25, time_per_output_token=12.5ms",
        "SyntaxError: unexpected token: ')'",
        "Unexpected token 'export', invalid token: 'foo'",
        "mlir-opt --pass-pipeline='builtin.module(cse)' -passes=sroa --debug-pass=Structure",
        "pass 'LowerToLLVM2' failed in forward_pass=decode",
        "PASS: test_sha256sum",
        "--- PASS: TestBase64Token (0.00s)",
        "tests/test_auth.py::test_password_reset PASSED",
        "test_reset_password: AssertionError",
        "LoginTest.testPassword:42 expected",
        "auth::tests::password::rejects_empty",
        "src/token.cpp:12:5: error: no member",
        "ServerArgs(api_key=None, use_auth_token=True, token=***)",
        "cache_key=3fa9c2d41b7e3fa9c2d41b7e sort_key='layer1.weight' dispatch_key=AutogradCUDA",
        "Missing key: 'model.layers.0.self_attn.q_proj.weight'",
        "def login(user: str, password: str) -> None:",
        "token = tokens[0]; login(password=password, api_key=self.key, secret=read_file(path))",
        'login --password "$PASSWORD" --token ${{ secrets.A }} --api-key <key>',
        "usage: x [--token TOKEN] --password-stdin --token-file /run/a1b2c3d4",
        "error: --password is required",
        "Please set HF_TOKEN before running",
        "sort_by_key: cudaErrorInvalidValue",
        "password: must not be empty",
        "Authorization: failed for this user",
        "fatal: could not read Password for 'https://r.example'",
        "PWD=/home/ci/work OLDPWD=/tmp SSH_KEY=~/.ssh/id_rsa",
        "docker run -u 1000:1000 -p 8080:80 -t image && mkdir -p build && mysql -p db",
        "https://forum.example/t/cuda-error-700-in-backward/12345",
        "docker://ubuntu:22.04@sha256:0123 http://localhost:8080/a@b",
        "Setting up passwd (1:4.8.1-2ubuntu2.2) python3-jwt python3-keyring",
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


def fragments(secret, text):
    return [secret[n : n + 8] for n in range(len(secret) - 7) if secret[n : n + 8] in text]


@pytest.mark.parametrize(
    "value",
    [VALUE, "hunter2", "correcthorse", "8675309123", "my-secret-token", "0f9e8d7c-6b5a-4321-a0b1"],
)
def test_a_label_is_enough_whatever_the_secret_looks_like(value):
    texts = (shape.replace("VALUE", value) for shape in SHAPES)
    assert [text for text in texts if value in redact(text)] == []


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("['x', '--token', 'abc', '--fast']", "['x', '--token', '[redacted]', '--fast']"),
        ("auth=('bot', 'abc') failed", "auth=('[redacted]', '[redacted]') failed"),
        ("curl -u bot:abc https://r.example", "curl -u bot:[redacted] https://r.example"),
        ("https://r.example/t/abc/acme/a.json", "https://r.example/t/[redacted]/acme/a.json"),
        ("git+https://u:p@a/b@r.example/a@v1", "git+https://[redacted]@r.example/a@v1"),
        ("DB_PASS=abc was rejected", "DB_PASS=[redacted] was rejected"),
        ("DB_PASS=abc ./run.sh", "DB_PASS=[redacted] ./run.sh"),
        ("Authorization: Basic abc (401)", "Authorization: Basic [redacted] (401)"),
    ],
)
def test_only_the_secret_is_taken_out(text, shown):
    assert redact(text) == shown


def test_no_shape_leaves_the_reader_from_any_place():
    for shape in SHAPES:
        text = shape.replace("VALUE", VALUE)
        output = f"""
            t.py::test_ok[{text}] PASSED
            FAILED t.py::test_a[{text}] - ValueError: {text}
            FAILED t.py::test_b - AssertionError: {text}
            Traceback (most recent call last):
              File "{text}", line 3, in main
            RuntimeError: {text}
        """
        reading = read(actions(step(text, output, exit_code=1)))
        assert reading.causes
        assert not fragments(VALUE, repr(asdict(reading))), shape


@pytest.mark.parametrize("form", ["bash: line 1: {}: command not found", "a.cu(3): error: {}"])
def test_a_piece_of_a_line_does_not_lose_its_label(form):
    for shape in SHAPES:
        reading = read(form.format(shape.replace("VALUE", VALUE)), failed=True)
        assert reading.causes[0].excerpt, shape
        assert not fragments(VALUE, repr(asdict(reading))), shape


@pytest.mark.parametrize("edge", [400, 1000, 1500])
def test_a_message_is_not_cut_inside_a_secret(edge):
    for shift in range(20, 80, 6):
        # The long folder is masked and the template is folded, which brings the end into view.
        padding = f"f<{'a' * (edge - shift)}/> https://{VALUE}@r.example {'z' * 2000}"
        reading = read(f"FAILED t.py::test_a - ValueError: {padding}")
        assert reading.causes
        assert not fragments(VALUE, repr(asdict(reading)))


def test_a_long_line_is_not_shortened_between_a_label_and_its_secret():
    for shift in range(440, 500, 6):
        reading = read(f"{'.' * 3000} --token {VALUE} {'-' * shift} No space left on device")
        assert reading.causes
        assert not fragments(VALUE, repr(asdict(reading)))


@seeded
@given(st.sampled_from(SHAPES), st.integers(0, 120), st.integers(0, 120))
def test_no_cut_leaves_a_part_of_a_secret(shape, start, length):
    piece = cut(shape.replace("VALUE", VALUE), start + length, start=start)
    assert not fragments(VALUE, redact(piece))


@seeded
@given(st.text("abc xyz"), st.integers(0, 20), st.integers(0, 20))
def test_a_cut_with_no_secret_is_a_slice(text, start, stop):
    assert cut(text, stop, start=start) == text[start:stop]


@settings(seeded, max_examples=200)
@given(
    words=st.sampled_from(["db password", "hf token", "api key", "client secret", "smtp pass"]),
    joint=st.sampled_from(["_", "-", ".", ""]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    form=st.sampled_from(["L=QVQ", "L: QVQ", "QLQ: QVQ", "--L QVQ", "L = QVQ", "<L>V</L>"]),
    quote=st.sampled_from(["", "'", '"', '\\"', "&quot;"]),
    tail=st.text(string.ascii_letters + string.digits + "+/_-!@#%^*.", max_size=20),
)
def test_a_label_is_known_however_it_is_written(*, words, joint, case, form, quote, tail):
    label, secret = case(words).replace(" ", joint), f"{tail}{VALUE}{tail}"
    text = form.translate({ord("L"): label, ord("Q"): quote, ord("V"): secret})
    shown = redact(f"got {text} back")
    assert not fragments(secret, shown)
    assert label in shown and "[redacted]" in shown


def test_redacting_again_changes_nothing():
    once = [redact(shape.replace("VALUE", VALUE)) for shape in SHAPES]
    assert list(map(redact, once)) == once
