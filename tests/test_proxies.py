"""Behind a proxy: everything goes through it, except to the hosts that `NO_PROXY` names."""

import ssl
from datetime import UTC, datetime

import pytest
from aiohttp.test_utils import RawTestServer
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from yarl import URL

from bot import http, settings
from bot.demo.github import failed
from bot.demo.jenkins import FakeJenkins
from bot.demo.slack import FakeSlack
from bot.models.errors import UnavailableError
from bot.proxies import ProxySettings
from tests.support.buildkite import FakeBuildkite
from tests.support.canned import canned, reply
from tests.support.chat import CHANNEL, set_up
from tests.support.environment import export, in_background, isolate
from tests.support.proxy import PASSWORD, open_proxy
from tests.support.service import open_bot
from tests.support.stories import WRITE, assertion, on_main, verdicts


@pytest.fixture
async def proxy(monkeypatch, tmp_path):
    isolate(monkeypatch, tmp_path)
    async with open_proxy() as proxy:
        yield proxy


@pytest.mark.parametrize("exempt", ["", "example.org,127.0.0.1"])
async def test_every_service_is_reached_as_the_variables_say(
    github, repo, proxy, exempt, monkeypatch
):
    variables = proxy.environment | {"NO_PROXY": exempt}
    export(monkeypatch, variables)  # Slack's library reads them too.
    set_up(repo, channel=CHANNEL)
    async with (
        FakeJenkins(repo) as jenkins,
        FakeBuildkite(repo) as buildkite,
        FakeSlack(socket_mode=True) as slack,
    ):
        variables |= jenkins.environment | buildkite.environment | slack.environment
        async with open_bot(github, **variables) as bot:
            for ci in (repo, jenkins, buildkite):
                pull = await repo.open_pull()
                await bot.run(ci, pull, {"test": assertion()})
                assert verdicts(pull) == ["new"]
            await on_main(bot, repo, {"memcheck": failed(WRITE)})
            assert "/warpwatch mute" in (await slack.command("U0READER", "help")).text
    assert slack.messages
    if exempt:
        assert proxy.requests == []
        return
    assert proxy.carried(github.api_url) >= len(github.calls)
    for name in ("JENKINS_URL", "BUILDKITE_API_URL", "SLACK_API_URL"):
        assert proxy.carried(variables[name])
    assert any(b"upgrade" in headers for _, _, headers in proxy.requests)


async def test_netrc_is_never_sent(proxy, monkeypatch, tmp_path):
    (tmp_path / ".netrc").write_text("default login ci password hunter2\n")
    export(monkeypatch, proxy.environment | {"HOME": tmp_path, "NETRC": tmp_path / ".netrc"})
    async with canned() as site, http.new_session(ProxySettings()) as session:
        await session.get(site.url)
    assert proxy.carried(site.url) == 1
    assert not {"Authorization", "Proxy-Authorization"} & set(site.requests[0].headers)


async def test_https_is_tunnelled_and_a_refusal_is_named(github, proxy, tmp_path):
    key, name = settings.rsa_key(github.private_key), x509.Name.from_rfc4514_string("CN=test")
    now = datetime.now(UTC)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now)
    pem = certificate.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    (tmp_path / "tls.pem").write_text(github.private_key + pem.decode())
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "tls.pem")
    server = RawTestServer(reply(200, "hello"))
    await server.start_server(ssl=tls)

    async def fetch():
        async with http.new_session(ProxySettings(https_proxy=proxy.url)) as session:
            with http.network_errors(lambda _: "No answer."):
                return await (await session.get(server.make_url("/"), ssl=False)).text()

    async with server:
        assert await fetch() == "hello"
        assert [method for method, _, _ in proxy.requests] == ["CONNECT"]
        proxy.refusal = 403
        with pytest.raises(UnavailableError, match="The proxy answered 403"):
            await fetch()


async def test_the_commands_obey_it_and_keep_its_password(
    github, repo, proxy, monkeypatch, tmp_path
):
    run = await repo.run("main", {"memcheck": failed(WRITE)})
    export(monkeypatch, github.environment | {"GITHUB_TOKEN": github.auth.personal_token})
    (tmp_path / ".env").write_text(f"http_proxy={proxy.url}\n")
    done = await in_background("doctor")
    assert f"through the proxy at {URL(proxy.url).origin()}" in done.out
    assert PASSWORD not in done.out and URL(proxy.url).raw_password not in done.out
    assert proxy.carried(github.api_url) == len(github.calls) > 0

    proxy.requests.clear()
    url = f"https://github.com/{repo.name}/actions/runs/{run.id}"
    assert (await in_background("analyze", url)).status == 1
    assert proxy.requests == [], "a checkout's .env must not choose where the token goes"
    export(monkeypatch, proxy.environment)
    assert (await in_background("analyze", url)).status == 1
    assert proxy.carried(github.api_url)


@pytest.mark.parametrize(
    ("no_proxy", "url", "is_direct"),
    [
        ("", "http://localhost", False),
        ("", "https://127.0.0.1", False),
        ("*", "https://api.github.com", True),
        ("corp.example", "https://ci.corp.example", True),
        (".corp.example", "https://corp.example", True),
        ("a.test , *.CORP.example", "wss://ci.corp.example", True),
        ("corp.example", "https://notcorp.example", False),
        ("corp.example", "https://corp.example.org", False),
        ("ci.example:8443", "https://ci.example:8443", True),
        ("ci.example:8443", "https://ci.example", False),
        ("10.0.0.0/8", "http://10.1.2.3:8080", True),
        ("10.0.0.0/8", "http://11.1.2.3", False),
        ("10.0.0.0/8,", "http://ci.example", False),
        ("::1", "http://[::1]:8080", True),
        ("127.0.0.1:81", "http://127.0.0.1:81", True),
    ],
)
def test_only_no_proxy_exempts_a_host(no_proxy, url, is_direct):
    proxies = ProxySettings(http_proxy="proxy:3128", https_proxy="proxy:3128", no_proxy=no_proxy)
    assert proxies.proxy_for(URL(url)) == (None if is_direct else URL("http://proxy:3128"))


def test_each_scheme_has_its_variable_and_lower_case_wins(monkeypatch):
    export(monkeypatch, {"https_proxy": "http://lower:1", "HTTPS_PROXY": "http://upper:1"})
    assert ProxySettings().proxy_for(URL("https://a.test")).host == "lower"
    assert ProxySettings().proxy_for(URL("http://a.test")) is None


@pytest.mark.parametrize("value", ["socks5://ci:hunter2@proxy:1", "http://ci:hunter2/x@proxy:1"])
async def test_a_proxy_that_cannot_work_stops_start_up(github, proxy, monkeypatch, value):
    export(monkeypatch, github.environment | {"HTTPS_PROXY": value})
    done = await in_background("backfill", "acme/gpulib")
    assert (done.status, "HTTPS_PROXY: expected http://" in done.err) == (2, True)
    assert "hunter2" not in done.err
