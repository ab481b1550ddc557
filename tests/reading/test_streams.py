"""Turning a log's bytes into text."""

import tracemalloc

import pytest

from bot.reading.streams import CHUNK_BYTES, as_utf8, decoded


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_and_a_character_may_span_chunks(encoding):
    data = "\ufefféchec 🚨".encode(encoding)
    assert "".join(decoded(bytes([byte]) for byte in data)) == "échec 🚨"


@pytest.mark.parametrize("data", [b"a\xff", "ab".encode("utf-16")[:-1]], ids=["utf-8", "utf-16"])
def test_a_bad_byte_is_replaced(data):
    assert "".join(decoded([data])) == "a\ufffd"


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"], ids=["plain", "byte order mark"])
def test_utf8_is_not_recoded(start):
    chunks = [start + b"a\xff", b"\xff\xfeb"]
    assert list(as_utf8(chunks)) == chunks


def test_the_stream_is_not_held():
    chunk = b"a\xff" * (CHUNK_BYTES // 2)
    tracemalloc.start()
    length = sum(map(len, decoded(chunk for _ in range(40))))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert length == 40 * CHUNK_BYTES
    assert peak < 10 * CHUNK_BYTES
