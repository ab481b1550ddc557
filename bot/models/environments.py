"""Where a job ran, as far as its log says."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Gpu:
    model: str
    count: int = 1

    def __str__(self) -> str:
        return f"{self.count} x {self.model}" if self.count > 1 else self.model


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    build: str | None = None
    """Conda's build string, which tells two builds of one version apart."""


@dataclass(frozen=True, kw_only=True)
class Environment:
    """Its text is redacted, but still untrusted. What the log does not show is empty."""

    gpus: tuple[Gpu, ...] = ()
    driver: str | None = None
    toolkit: str | None = None
    """The name and the version, such as `CUDA 12.4.131` or `ROCm 6.4.0`."""
    image: str | None = None
    image_digest: str | None = None
    packages: tuple[Package, ...] = ()
    """There is one entry for each name, in alphabetical order."""
    lists_all_packages: bool = False
    """The log has a whole listing, such as `pip freeze`, and not only what an installer changed."""
