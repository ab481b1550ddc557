"""`POST /webhooks/github`: verify, store, and only then answer."""

import asyncio
import json
from urllib.parse import parse_qs

import structlog
from aiohttp import web
from gidgethub import ValidationFailure
from gidgethub.sansio import validate_event
from prometheus_client import Counter

from bot.github.manifest import WEBHOOK_PATH
from bot.logs.secrets import redact
from bot.web.events import is_plainly_ignored, work_for
from bot.web.health import READINESS
from bot.web.keys import QUEUE, SETTINGS

MAX_BYTES = 25 * 1024 * 1024  # GitHub sends nothing larger.
STORE_SECONDS = 7  # GitHub waits only ten seconds, so an unresponsive database must time out.
MAX_DELIVERY_ID = 200

DELIVERIES = Counter("warpwatch_deliveries", "GitHub webhooks, by their outcome", ["outcome"])

log = structlog.get_logger()
routes = web.RouteTableDef()


@routes.post(WEBHOOK_PATH)
async def receive(request: web.Request) -> web.Response:
    body = await _body(request)
    if body is None:
        return _answer(413, "refused", "The body is over 25 MB.")
    if not _is_signed(request, body):
        return _answer(401, "unsigned", "X-Hub-Signature-256 is missing or wrong.")
    event = request.headers.get("X-GitHub-Event", "")
    delivery = request.headers.get("X-GitHub-Delivery", "")
    mode = request.app[SETTINGS].warpwatch_mode
    try:
        if not (event and 0 < len(delivery) <= MAX_DELIVERY_ID and delivery.isprintable()):
            raise ValueError("X-GitHub-Event and X-GitHub-Delivery are required")
        if is_plainly_ignored(event, body):
            work = None
        elif event == "issue_comment":  # Parsing a comment's Markdown can be slow.
            work = await asyncio.to_thread(work_for, event, _payload(request, body), mode, delivery)
        else:
            work = work_for(event, _payload(request, body), mode, delivery)
    except (ValueError, RecursionError) as error:
        log.warning("malformed delivery", delivery=delivery, reason=redact(str(error)))
        return _answer(400, "malformed", f"The delivery cannot be used: {error}")
    if work is None:
        return _answer(202, "ignored", "Ignored.")
    try:
        async with asyncio.timeout(STORE_SECONDS):
            await request.app[QUEUE].submit(work, delivery=delivery)
    except Exception as error:
        request.app[READINESS].note_refusal()
        log.error("delivery not stored", delivery=delivery, reason=type(error).__name__)
        return _answer(503, "not-stored", "The delivery could not be stored.")
    log.info("delivery stored", delivery=delivery, work=work.kind)
    return _answer(202, "stored", "Stored.")


async def _body(request: web.Request) -> bytes | None:
    """Read the body, or return None if it is too large, with or without a `Content-Length`."""
    if (request.content_length or 0) > MAX_BYTES:
        return None
    try:
        body = await request.read()
    except web.HTTPRequestEntityTooLarge:
        return None
    return body if len(body) <= MAX_BYTES else None


def _is_signed(request: web.Request, body: bytes) -> bool:
    signature = request.headers.get("X-Hub-Signature-256", "")
    # gidgethub would take SHA-1 too, and raises TypeError on a header that is not ASCII.
    if not (signature.startswith("sha256=") and signature.isascii()):
        return False
    secret = request.app[SETTINGS].github_webhook_secret.get_secret_value()
    try:
        validate_event(body, signature=signature, secret=secret)
    except ValidationFailure:
        return False
    return True


def _payload(request: web.Request, body: bytes) -> dict[str, object]:
    if request.content_type == "application/x-www-form-urlencoded" and body.startswith(b"payload="):
        body = parse_qs(body.decode()).get("payload", [""])[0].encode()
    payload = json.loads(body)
    if not isinstance(payload, dict):
        raise ValueError("the body is not a JSON object")
    return payload


def _answer(status: int, outcome: str, text: str) -> web.Response:
    DELIVERIES.labels(outcome).inc()
    return web.Response(status=status, text=f"{text}\n")
