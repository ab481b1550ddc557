"""The operator's settings: where they come from, and what is said of a bad one."""

from pathlib import Path

import pytest

from bot.demo.github.auth import private_key
from bot.settings import Settings, SettingsError, StorageSettings, load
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


def test_every_variable_is_documented():
    page = (Path(__file__).parent.parent / "docs" / "operating.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name.upper()}`" not in page] == []
