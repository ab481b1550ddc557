"""The artifacts that jobs upload."""

import io
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from bot.demo.github.clock import stamp
from bot.demo.github.webhooks import Json


@dataclass(kw_only=True, eq=False)
class FakeArtifact:
    id: int
    name: str
    content: bytes = field(repr=False)
    created_at: datetime
    expired: bool = False

    def json(self) -> Json:
        return {
            "id": self.id,
            "name": self.name,
            "size_in_bytes": len(self.content),
            "expired": self.expired,
            "created_at": stamp(self.created_at),
        }


def zipped(files: Mapping[str, str | bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()
