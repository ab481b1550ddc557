"""Gathers what a log says of where it ran. A later line replaces an earlier one, if as sure."""

from collections import Counter
from collections.abc import Iterable, Sequence
from enum import IntEnum, auto

from bot.logs.secrets import redact, safe
from bot.models.environments import Environment, Gpu, Package

MAX_PACKAGES = 5000
"""This is several times the largest conda environment."""
MAX_MODELS = 8
MAX_DIGESTS = 100
MAX_TEXT = 300
CUT = "..."
"""`nvidia-smi` and `amd-smi` put this in place of what a name's column has no room for."""

Row = tuple[str, str, str]
"""A package's name, version and build. An empty version means that it was removed."""


class ImageUse(IntEnum):
    """How surely an image is where the job's work ran. The surest comes last."""

    PULLED = auto()
    RUN = auto()
    RUN_WITH_GPU = auto()
    HOLDS_THE_JOB = auto()


class LoggedEnvironment:
    def __init__(self) -> None:
        self.driver: str | None = None
        self.read_to = 0
        """The last line of the latest table, whose rows need no second reading."""
        self._models: Sequence[str] = ()
        self._toolkit: str | None = None
        self._image: str | None = None
        self._image_use = ImageUse.PULLED
        self._digests: dict[str, str] = {}
        self._packages: dict[str, Row] = {}
        self._is_whole = False

    def note_gpus(self, models: Sequence[str], *, sure: bool = True) -> None:
        """Note each GPU's model. A listing that is not sure may leave some GPUs out."""
        if models and (sure or not self._models):
            self._models = _completed(models, self._models)
        else:
            self._models = _completed(self._models, models)

    def note_toolkit(self, toolkit: str, *, sure: bool = True) -> None:
        is_less_exact = self._toolkit and self._toolkit.startswith(f"{toolkit}.")
        if not self._toolkit or (sure and not is_less_exact):
            self._toolkit = toolkit

    def note_image(self, image: str, use: ImageUse) -> None:
        if use >= self._image_use:
            self._image, self._image_use = image, use

    def note_digest(self, image: str, digest: str) -> None:
        if len(self._digests) >= MAX_DIGESTS:
            del self._digests[next(iter(self._digests))]
        self._digests[_short_name(image)] = digest

    def note_packages(self, rows: Iterable[Row], *, whole: bool = False) -> None:
        packages = self._packages
        for name, version, build in rows:
            self._is_whole |= whole
            key = name.lower().replace("_", "-").replace(".", "-")
            known = packages.get(key)
            if not version:
                packages.pop(key, None)
            elif known and known[1] == version and not build:
                continue  # Pip lists conda's packages too, but without their builds.
            elif known or len(packages) < MAX_PACKAGES:
                packages[key] = (name, version, build)

    def result(self) -> Environment | None:
        image, _, digest = (self._image or "").partition("@")
        counts = Counter(safe(model, MAX_TEXT) for model in self._models)
        environment = Environment(
            gpus=tuple(Gpu(*each) for each in sorted(counts.items())[:MAX_MODELS]),
            driver=self.driver and safe(self.driver, MAX_TEXT),
            toolkit=self._toolkit and safe(self._toolkit, MAX_TEXT),
            lists_all_packages=self._is_whole,
            image=safe(image, MAX_TEXT) or None,
            image_digest=digest or self._digests.get(_short_name(image)),
            packages=tuple(
                # Pip spells one name in several ways, so its normal form is given.
                Package(name if build else key, version, build or None)
                for key, (name, version, build) in sorted(_without_secrets(self._packages).items())
            ),
        )
        return None if environment == Environment() else environment


def _completed(models: Sequence[str], others: Sequence[str]) -> list[str]:
    """Replace each name that a table cut with the whole one from another listing."""
    whole = [each for each in dict.fromkeys(others) if CUT not in each][:MAX_MODELS]
    return [
        next((each for each in whole if CUT in model and model.strip(". ") in each), model)
        for model in models
    ]


def _short_name(image: str) -> str:
    return image.removeprefix("docker.io/").removeprefix("library/").removesuffix(":latest")


def _without_secrets(rows: dict[str, Row]) -> dict[str, Row]:
    """Leave out any row with a secret. Hardly any has one, so all are searched at once first."""
    text = "\n".join(map("\n".join, rows.values()))
    if redact(text) == text:
        return rows
    return {key: row for key, row in rows.items() if tuple(map(redact, row)) == row}
