"""Works out which fingerprints an earlier recipe may have given a finding."""

from collections.abc import Iterator
from itertools import combinations

from bot.logs.fingerprints import (
    ELIDED_SET,
    V2_PARTS,
    fingerprint,
    without_parameters,
)
from bot.models.findings import Finding, Kind, Parts
from bot.models.paths import base_name

_UNKNOWN: Parts = (("kind", Kind.UNKNOWN.value),)
_UNKNOWNS = (_UNKNOWN, (*_UNKNOWN, ("signature", "failed")))


def possible_predecessors(new: Finding, *, leads: bool) -> set[str]:
    """Return the fingerprints that an earlier recipe may have given a finding, but for sets.

    `leads` says that the finding is the first cause in its log.
    """
    recipes = list(_with_fewer_parts(new))
    if new.test and (new.kind is Kind.TEST_FAILURE or _may_have_gone_unread(new)):
        recipes.append((("kind", Kind.TEST_FAILURE.value), ("test", without_parameters(new.test))))
    if _may_have_gone_unread(new) and leads:
        recipes += _UNKNOWNS
    return set(map(fingerprint, recipes)) - {new.fingerprint}


def prints_a_set(new: Finding) -> bool:
    return any(ELIDED_SET in value for parts in all_parts(new) for _, value in parts)


def prints_the_same_set(old: Finding, new: Finding) -> bool:
    """Say whether an old finding's message is the new one's, with its set in some order."""
    return any(_same_but_for_order(old.parts, parts) for parts in all_parts(new))


def all_parts(new: Finding) -> tuple[Parts, ...]:
    """Return a finding's own parts, and those of each error around it."""
    return (new.parts, *new.outer_parts)


def _with_fewer_parts(new: Finding) -> Iterator[Parts]:
    """Yield a finding's parts, and those of the errors around it, less any that may be new."""
    for parts in all_parts(new):
        added = V2_PARTS | {"test"}
        if ("kind", Kind.CRASH.value) in parts:  # Its backtrace may have gone unread.
            added |= {"file" if "frame" in dict(parts) else "function"}
        optional = [part for part in parts if part[0] in added]
        for count in range(len(optional) + 1):
            for dropped in combinations(optional, count):
                yield tuple(part for part in parts if part not in dropped)
    if new.file and new.parts[-1][0] == "test":  # The file stood in for a test that went unread.
        yield (*new.parts[:-1], ("file", base_name(new.file)))


def _may_have_gone_unread(new: Finding) -> bool:
    """Say whether a finding is of a sort that a release adds. Any release reads a compile error."""
    return any(name in V2_PARTS or name == "signature" for name, _ in new.parts)


def _same_but_for_order(old: Parts, new: Parts) -> bool:
    before, after = dict(old), dict(new)
    elements = after.pop("elements", "")
    printed = [name for name, value in after.items() if ELIDED_SET in value]
    if len(printed) != 1 or before.keys() != after.keys():
        return False
    return _is_one_order(before.pop(printed[0]), after.pop(printed[0]), elements) and (
        before == after
    )


def _is_one_order(message: str, elided: str, elements: str) -> bool:
    """Say whether a message, which may be cut anywhere, prints the set that `elided` leaves out."""
    start, _, end = elided.partition(ELIDED_SET)
    if not message.startswith(f"{start}{{"):
        return False
    inside, closed, rest = message[len(start) + 1 :].partition("}")
    shown = {each.strip("'\" ") for each in inside.split(",")[: None if closed else -1]}
    known = {each.strip("'\" {}") for each in elements.split(",")}
    if elements.endswith("…"):  # The sorted elements were cut, so the last ones are not known.
        last = max(each for each in known if not each.endswith("…")) if len(known) > 1 else ""
        shown, known = ({each for each in both if each <= last} for both in (shown, known))
    same_end = end.startswith(rest.partition("{")[0])
    return same_end and (shown == known if closed else shown <= known)
