"""The operator's settings: where they come from, and what is said of a bad one."""

from pathlib import Path

import pytest

from bot.demo.github.auth import private_key
from bot.settings import Settings, SettingsError, SetupSettings, StorageSettings, load
from tests.support.cli import warpwatch
from tests.support.environment import export, isolate


@pytest.fixture(autouse=True)
def required(monkeypatch, tmp_path):
    isolate(monkeypatch, tmp_path)
    app = {"GITHUB_APP_ID": "1", "GITHUB_WEBHOOK_SECRET": "s", "GITHUB_PRIVATE_KEY": private_key()}
    export(monkeypatch, app)


def test_the_defaults():
    settings = load(Settings)
    assert (settings.host, settings.port) == ("127.0.0.1", 8080)
    assert settings.github_api_url == "https://api.github.com"
    assert settings.database_url.get_secret_value() == "sqlite:///warpwatch.db"
    assert (settings.warpwatch_writes_per_minute, settings.warpwatch_writes_per_hour) == (60, 450)
    assert "PRIVATE" not in repr(settings)


def test_the_environment_wins_over_a_file_as_people_save_it(monkeypatch, tmp_path):
    text = (
        "\ufeffHOST=::\r\n\r\n# Ours\r\nexport PORT=1\r\njenkins_repos='a/b, c/d,'\r\nOTHER=1\r\n"
    )
    (tmp_path / "my.env").write_bytes(text.encode())
    export(monkeypatch, {"WARPWATCH_ENV_FILE": "my.env", "PORT": "2", "HOST": ""})
    settings = load(Settings)
    assert (settings.host, settings.port, settings.jenkins_repos) == ("::", 2, ("a/b", "c/d"))


def test_the_key_on_one_line_or_in_a_file(monkeypatch, tmp_path):
    monkeypatch.setenv("GITHUB_PRIVATE_KEY", private_key().replace("\n", "\\n"))
    assert load(Settings).private_key == private_key()
    (tmp_path / "key.pem").write_bytes(("\ufeff" + private_key().replace("\n", "\r\n")).encode())
    export(monkeypatch, {"GITHUB_PRIVATE_KEY": "", "GITHUB_PRIVATE_KEY_PATH": "key.pem"})
    assert load(Settings).private_key == private_key()


@pytest.mark.parametrize(
    ("variables", "says"),
    [
        ({"GITHUB_WEBHOOK_SECRET": ""}, "GITHUB_WEBHOOK_SECRET is required"),
        ({"GITHUB_PRIVATE_KEY": ""}, "GITHUB_PRIVATE_KEY or GITHUB_PRIVATE_KEY_PATH is required"),
        ({"GITHUB_PRIVATE_KEY": "hunter2"}, "GITHUB_PRIVATE_KEY: expected the App's RSA"),
        ({"GITHUB_PRIVATE_KEY": "", "GITHUB_PRIVATE_KEY_PATH": "hunter2"}, "_PATH: No such file"),
        ({"DATABASE_URL": "mysql://u:hunter2@db/w"}, "DATABASE_URL: expected sqlite"),
        ({"DATABASE_URL": "postgres://u:hunter2@db:port/w"}, "DATABASE_URL: expected postgresql"),
        ({"DATABASE_URL": "postgres://u:p@hunter2@db/w"}, "%40"),
        ({"DATABASE_URL": "sqlite:///:memory:"}, "DATABASE_URL: SQLite needs a file"),
        ({"GITHUB_API_URL": "hunter2"}, "GITHUB_API_URL: expected an address"),
        ({"JENKINS_URL": "https://u:hunter2@ci.example"}, "JENKINS_URL: expected no user"),
        ({"PORT": "hunter2"}, "PORT: "),
        ({"WARPWATCH_WRITES_PER_HOUR": "0"}, "WARPWATCH_WRITES_PER_HOUR: "),
        ({"JENKINS_REPOS": "hunter2"}, "JENKINS_REPOS: expected owner/repo"),
        ({"WARPWATCH_PUBLISH_LOGS": "hunter2"}, "WARPWATCH_PUBLISH_LOGS: expected jenkins"),
        ({"BUILDKITE_TOKEN": "hunter2"}, "BUILDKITE_TOKEN needs BUILDKITE_ORG"),
    ],
)
def test_a_bad_value_is_named_and_never_quoted(monkeypatch, variables, says):
    export(monkeypatch, variables)
    with pytest.raises(SettingsError) as refusal:
        load(Settings)
    assert says in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_a_file_that_is_not_text(tmp_path):
    (tmp_path / ".env").write_bytes("PORT=1".encode("utf-16"))
    with pytest.raises(SettingsError, match="WARPWATCH_ENV_FILE"):
        load(StorageSettings)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("PORT=1\n\n\nDATABASE_URL='postgres://u:hunter2@db/w\n", "line 4: a quote is not closed"),
        ('OTHER="hunter2\nDATABASE_URL=sqlite:///a.db\nNOTE=5"\n', "line 1: a quote is not closed"),
        ("JENKINS_TOKEN='hunter2\n# the admins'\n", "line 1: a quote is not closed"),
        ('DATABASE_URL=sqlite:///hunter2.db"\n', "line 1: DATABASE_URL ends with a quote"),
        ("JENKINS_TOKEN=\u201chunter2\u201d\n", "line 1: JENKINS_TOKEN has curly quotes"),
        ("DATABASE_URL: postgres://u:hunter2@db/w\n", "line 1: expected NAME=value"),
        ("DATABASE_URL:postgres://u:hunter2@db/w?a=b\n", "line 1: expected NAME=value"),
        ("JENKINS_TOKEN=a${hunter2}b\n", "line 1: JENKINS_TOKEN uses a ${...} that is not set"),
        (
            "WARPWATCH_DATABASE_CONNECTIONS=3\n",
            "CONNECTIONS: Input should be greater than or equal",
        ),
    ],
)
def test_a_doubtful_line_is_named_and_never_quoted(tmp_path, text, says):
    (tmp_path / ".env").write_text(text)
    done = warpwatch("migrate")
    assert (done.status, says in done.err, "hunter2" in done.err) == (2, True, False), done.err
    assert [path.name for path in tmp_path.iterdir()] == [".env"]


@pytest.mark.parametrize("command", ["serve", "migrate", "retry", "doctor", "backfill a/b"])
def test_a_named_file_that_is_missing_stops_every_command(monkeypatch, command):
    monkeypatch.setenv("WARPWATCH_ENV_FILE", "gone.env")
    done = warpwatch(*command.split())
    assert (done.status, done.err) == (2, "WARPWATCH_ENV_FILE: gone.env does not exist\n")
    assert load(SetupSettings).port == 8080


@pytest.mark.parametrize(
    ("written", "value"),
    [("a$b$$", "a$b$$"), ("'a${PART}'", "a${PART}"), ('"a${PART}"', "ab"), ("${NONE:-c}", "c")],
)
def test_a_dollar_in_a_secret(tmp_path, written, value):
    (tmp_path / ".env").write_text(f"PART=b\nGITHUB_CLIENT_SECRET={written}\n")
    assert load(Settings).github_client_secret.get_secret_value() == value


def test_the_key_over_several_lines_and_a_virtual_environment_called_env(monkeypatch, tmp_path):
    (tmp_path / ".env").mkdir()
    assert load(Settings).port == 8080
    (tmp_path / "my.env").write_text(f'GITHUB_PRIVATE_KEY="{private_key()}"\n', newline="\r\n")
    export(monkeypatch, {"WARPWATCH_ENV_FILE": "my.env", "GITHUB_PRIVATE_KEY": ""})
    assert load(Settings).private_key == private_key()


def test_every_variable_is_documented():
    page = (Path(__file__).parent.parent / "docs" / "operating.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name.upper()}`" not in page] == []
