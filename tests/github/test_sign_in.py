"""Where sign-in begins. The flow itself is tested through the dashboard."""

import pytest

from bot.github.sign_in import SignIn
from bot.proxies import ProxySettings


@pytest.mark.parametrize(
    ("api_url", "site"),
    [
        ("https://api.github.com", "https://github.com"),
        ("https://api.acme.ghe.com", "https://acme.ghe.com"),
        ("https://git.acme.test/api/v3", "https://git.acme.test"),
        ("https://api.acme.test:8443/api/v3", "https://api.acme.test:8443"),
        ("http://127.0.0.1:9000", "http://127.0.0.1:9000"),
    ],
)
def test_it_starts_on_the_web_host(api_url, site):
    sign_in = SignIn(
        api_url=api_url,
        client_id="id",
        client_secret="hush",
        callback=None,
        proxies=ProxySettings(),
    )

    # The verifier and its challenge are RFC 7636's example.
    url = sign_in.start_url(state="s", verifier="dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk")

    assert str(url.with_query(None)) == f"{site}/login/oauth/authorize"
    assert url.query["code_challenge"] == "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"
    assert "hush" not in f"{url} {sign_in}"
