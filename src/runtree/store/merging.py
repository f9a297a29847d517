"""Makes one run of its entries, and one text of its pieces, in any order and with any repeats."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import compress
from operator import is_not_none

from msgspec import Struct, structs
from xxhash import xxh3_64_intdigest

from runtree.model.entries import RunEntry
from runtree.model.errors import Status

type Rank = tuple[int, int, int]
"""Of an entry: whether it ends the run, its time and its hash. The highest that has a field gives it."""

# These bits are stored, so a new field goes at the end of `RunEntry`.
_BITS = [1 << place for place in range(len(RunEntry.__struct_fields__))]


class Merged(Struct, array_like=True, gc=False):
    run: RunEntry
    sources: list[tuple[Rank, int]]  # highest first, each with a bit for every field that it gave


def ranked(run: RunEntry, line: bytes) -> Merged:
    """One entry, with the line that encodes it."""
    time_us = run.written_us or run.end_us or run.start_us or 0
    rank = int(has_ended(run)), time_us, xxh3_64_intdigest(line) >> 16
    fields = sum(compress(_BITS, map(is_not_none, structs.astuple(run))))
    return Merged(run, [(rank, fields)])


def merge(first: Merged | None, second: Merged) -> Merged:
    if first is None:
        return second
    offers = [
        (rank, fields, side) for side, one in enumerate((first, second)) for rank, fields in one.sources
    ]
    sides = structs.astuple(first.run), structs.astuple(second.run)
    values = list(sides[0])
    sources: dict[Rank, int] = {}
    taken = 0
    for rank, fields, side in sorted(offers, reverse=True):
        if won := fields & ~taken:
            taken |= won
            sources[rank] = sources.get(rank, 0) | won
            for place in _places(won):
                values[place] = sides[side][place]
    return Merged(RunEntry(*values), list(sources.items()))


@lru_cache(maxsize=256)
def _places(fields: int) -> list[int]:
    return [place for place, bit in enumerate(_BITS) if fields & bit]


def has_ended(run: RunEntry) -> bool:
    return run.end_us is not None or run.status not in (None, "running")


def status_of(run: RunEntry) -> Status:
    if run.status is not None and run.status != "running":
        return run.status
    return "running" if run.end_us is None else "error" if run.error else "ok"


def joined_text(pieces: Iterable[tuple[int, str]]) -> str:
    """From offsets and texts in `number` order. A piece that follows a missing one waits for it."""
    text = ""
    for offset, piece in pieces:
        if offset <= len(text):
            text = text[:offset]
            text += piece
    return text
