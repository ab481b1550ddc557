"""A forward proxy on loopback, which leads only to other servers on loopback."""

import asyncio
from base64 import b64encode
from contextlib import asynccontextmanager, suppress

from yarl import URL

PASSWORD = "p@ss/word"
CREDENTIAL = b"Basic " + b64encode(f"ci:{PASSWORD}".encode())


class Proxy:
    def __init__(self):
        self.url = ""
        self.requests = []
        """The method, URL and headers of each request that was passed on."""
        self.refusal = None
        """The status that every request gets, while it is set."""
        self._tasks = set()

    @property
    def environment(self):
        return {"HTTP_PROXY": self.url, "HTTPS_PROXY": self.url}

    def carried(self, origin):
        """Count the requests that were passed on to a server."""
        return sum(url.port == URL(origin).port for _, url, _ in self.requests)

    def accept(self, reader, writer):
        task = asyncio.create_task(self._serve(reader, writer))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: writer.close())

    async def _serve(self, reader, writer):
        with suppress(OSError, asyncio.IncompleteReadError):
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).strip().split(b"\r\n")
            method, target, _ = first.decode().split()
            headers = {k.lower(): v for k, _, v in (line.partition(b": ") for line in lines)}
            url = URL(f"//{target}" if method == "CONNECT" else target, encoded=True)
            if status := self._status(url, headers.pop(b"proxy-authorization", None)):
                writer.write(b"HTTP/1.1 %d No\r\nConnection: close\r\n\r\n" % status)
                return
            self.requests.append((method, url, headers))
            source, sink = await asyncio.open_connection(url.host, url.port)
            try:
                if method == "CONNECT":
                    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                else:
                    sink.write(_head(method, url, headers))
                await asyncio.gather(_pipe(reader, sink), _pipe(source, writer))
            finally:
                sink.close()

    def _status(self, url, credential):
        if credential != CREDENTIAL:
            return 407
        return self.refusal or (None if url.host in ("127.0.0.1", "localhost") else 403)


def _head(method, url, headers):
    """Write a request's head. It closes its connection, so the next request is seen too."""
    headers = {b"connection": b"close"} | headers
    lines = [f"{method} {url.raw_path_qs} HTTP/1.1".encode(), *map(b": ".join, headers.items())]
    return b"\r\n".join(lines) + b"\r\n\r\n"


async def _pipe(source, sink):
    try:
        while chunk := await source.read(65536):
            sink.write(chunk)
            await sink.drain()
    finally:
        sink.close()


@asynccontextmanager
async def open_proxy():
    proxy = Proxy()
    server = await asyncio.start_server(proxy.accept, "127.0.0.1", 0)
    port = server.sockets[0].getsockname()[1]
    proxy.url = str(URL(f"http://127.0.0.1:{port}").with_user("ci").with_password(PASSWORD))
    try:
        yield proxy
    finally:
        server.close()
        for task in list(proxy._tasks):
            task.cancel()
