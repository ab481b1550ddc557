"""How the last good run and the first bad one differ in where they ran."""

import re

from bot.models.environments import Environment, Package
from bot.models.issues import Difference

_GPU_PACKAGE = re.compile(r"cu[a-z]|nv|nccl|rocm|hip|rccl|torch|triton|jax")


def differences(
    good: Environment, bad: Environment, *, library: str | None = None
) -> list[Difference]:
    """List what both logs show and differ in. Packages that `library` may be from come first."""
    had, has = dict(described(good)), dict(described(bad))
    found = [
        Difference(key, had[key], has[key]) for key in had if had[key] != has.get(key, had[key])
    ]
    digests = (good.image_digest, bad.image_digest)
    if good.image == bad.image and all(digests) and digests[0] != digests[1]:
        found.append(Difference("image digest", *digests))
    old, new = ({_normal(each.name): each for each in run.packages} for run in (good, bad))
    are_whole = good.lists_all_packages and bad.lists_all_packages
    packages = [
        Difference(name, *_versions(old.get(name), new.get(name)), is_package=True)
        for name in sorted(old.keys() | new.keys() if are_whole else old.keys() & new.keys())
    ]
    stem = (library or "").partition(".")[0].removeprefix("lib").lower()

    def rank(each: Difference) -> tuple[bool, ...]:
        is_upgrade = bool(each.before and each.after)
        return not (stem and stem in each.what), not is_upgrade, not _GPU_PACKAGE.search(each.what)

    return found + sorted((each for each in packages if each.before != each.after), key=rank)


def described(environment: Environment) -> tuple[tuple[str, str], ...]:
    """Return what the log shows of the machine and the image, each with its label."""
    labelled = {
        "image": environment.image,
        "driver": environment.driver,
        "toolkit": environment.toolkit,
        "GPU": ", ".join(map(str, environment.gpus)),
    }
    return tuple((label, value) for label, value in labelled.items() if value)


def _normal(name: str) -> str:
    return name.lower().replace("_", "-")


def _versions(old: Package | None, new: Package | None) -> tuple[str | None, str | None]:
    if old and new and old.version == new.version and old.build and new.build:
        return f"{old.version} {old.build}", f"{new.version} {new.build}"
    return old.version if old else None, new.version if new else None
