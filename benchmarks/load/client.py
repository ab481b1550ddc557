"""Sends webhooks over bare sockets: a real client would itself be the slowest part."""

import asyncio
import hmac
import json
import re
import time
import uuid
from dataclasses import dataclass

from yarl import URL

CONNECTIONS = 50
BODY_BYTES = 11_000  # about a real `workflow_job` event's


@dataclass(frozen=True)
class Signed:
    event: str
    body: bytes
    signature: str


def sign(event, payload, secret):
    """The stand-in's payloads lack most of GitHub's links, so add such to make up the size."""
    link = "https://api.github.com/repos/acme/gpulib/collaborators{/collaborator}"
    lacking = (BODY_BYTES - len(json.dumps(payload))) // (len(link) + 19)
    body = json.dumps(payload | {f"link_{n}_url": link for n in range(lacking)}).encode()
    return Signed(event, body, hmac.new(secret.encode(), body, "sha256").hexdigest())


async def blast(address, webhooks):
    """Gives the answers a second, and the seconds that the slowest took. Each must be 202."""
    url, left, slowest = URL(address), iter(webhooks), 0.0

    async def send(reader, writer):
        nonlocal slowest
        for webhook in left:
            head = (
                f"POST {url.path} HTTP/1.1\r\nHost: {url.host}\r\n"
                f"Content-Type: application/json\r\nContent-Length: {len(webhook.body)}\r\n"
                f"X-GitHub-Event: {webhook.event}\r\nX-GitHub-Delivery: {uuid.uuid4()}\r\n"
                f"X-Hub-Signature-256: sha256={webhook.signature}\r\n\r\n"
            )
            sent = time.perf_counter()
            writer.write(head.encode() + webhook.body)
            answer = await reader.readuntil(b"\r\n\r\n")
            if not answer.startswith(b"HTTP/1.1 202"):
                raise RuntimeError(f"{address} answered {answer.splitlines()[0].decode()}")
            await reader.readexactly(int(re.search(rb"Content-Length: (\d+)", answer)[1]))
            slowest = max(slowest, time.perf_counter() - sent)
        writer.close()

    sockets = [await asyncio.open_connection(url.host, url.port) for _ in range(CONNECTIONS)]
    began = time.perf_counter()
    await asyncio.gather(*(send(*pair) for pair in sockets))
    return len(webhooks) / (time.perf_counter() - began), slowest
