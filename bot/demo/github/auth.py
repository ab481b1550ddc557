"""The App's key, installations' tokens, and the primary rate limit."""

import secrets
from dataclasses import dataclass
from functools import cache

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from bot.demo.github.clock import WallClock
from bot.demo.github.world import App, RefusalError

HOUR_SECONDS = 3600
MAX_JWT_SECONDS = 600
PERSON = 0
"""This takes the place of an installation's id in calls made with the personal token."""
WORKFLOW = -1
"""This does the same for a workflow's token."""
WORKFLOW_RATE_LIMIT = 1000


@cache
def _key() -> rsa.RSAPrivateKey:
    """Return one key for the whole process, since making a key is slow."""
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def private_key() -> str:
    return (
        _key()
        .private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        .decode()
    )


@dataclass
class Quota:
    limit: int
    remaining: int
    resets_at: int

    def headers(self) -> dict[str, str]:
        return {
            "x-ratelimit-limit": str(self.limit),
            "x-ratelimit-remaining": str(self.remaining),
            "x-ratelimit-used": str(self.limit - self.remaining),
            "x-ratelimit-reset": str(self.resets_at),
            "x-ratelimit-resource": "core",
        }


class Auth:
    def __init__(self, app: App, rate_limit: int, clock: WallClock) -> None:
        self._clock = clock
        self._app = app
        self._rate_limit = rate_limit
        self._quotas: dict[int, Quota] = {}
        self.personal_token = f"ghp_{secrets.token_hex(18)}"
        self.workflow_token = f"ghs_{secrets.token_hex(18)}"
        self.token_seconds = HOUR_SECONDS
        self.tokens: dict[str, tuple[int, float]] = {}
        """Every token issued, with its installation and its expiry."""

    def quota(self, installation: int) -> Quota:
        """Return an installation's quota. A test may change its `remaining` and `resets_at`."""
        quota = self._quotas.get(installation)
        if quota is None or quota.resets_at <= self._clock.time():
            resets_at = int(self._clock.time()) + HOUR_SECONDS
            limit = WORKFLOW_RATE_LIMIT if installation == WORKFLOW else self._rate_limit
            quota = self._quotas[installation] = Quota(limit, limit, resets_at)
        return quota

    def issue(self, installation: int) -> tuple[str, float]:
        token = f"ghs_{self._app.id}_{secrets.token_hex(12)}.{secrets.token_hex(24)}"
        expiry = self._clock.time() + self.token_seconds
        self.tokens[token] = (installation, expiry)
        return token, expiry

    def expire_tokens(self, installation: int | None = None) -> None:
        for token, (holder, _) in self.tokens.items():
            if installation in (None, holder):
                self.tokens[token] = (holder, 0)

    def check_token(self, authorization: str) -> int:
        """Return the installation that an `Authorization` header belongs to, or refuse it."""
        scheme, _, token = authorization.partition(" ")
        if token == self.personal_token:
            return PERSON
        if token == self.workflow_token:
            return WORKFLOW
        installation, expiry = self.tokens.get(token, (PERSON, 0))
        if scheme.lower() not in ("bearer", "token") or expiry <= self._clock.time():
            raise RefusalError(401, "Bad credentials")
        return installation

    def check_jwt(self, authorization: str) -> None:
        scheme, _, token = authorization.partition(" ")
        try:
            claims = jwt.decode(
                token,
                _key().public_key(),
                algorithms=["RS256"],
                issuer=str(self._app.id),
                options={
                    "require": ["exp", "iat", "iss"],
                    "verify_exp": False,
                    "verify_iat": False,
                },
            )
        except jwt.InvalidTokenError:
            raise RefusalError(401, "A JSON web token could not be decoded") from None
        now = self._clock.time()
        if scheme.lower() != "bearer":
            raise RefusalError(401, "A JSON web token could not be decoded")
        if claims["iat"] > now:
            raise RefusalError(401, "'Issued at' claim ('iat') is in the future")
        if claims["exp"] <= now:
            raise RefusalError(401, "'Expiration time' claim ('exp') is in the past")
        if claims["exp"] > now + MAX_JWT_SECONDS:
            raise RefusalError(401, "'Expiration time' claim ('exp') is too far in the future")
