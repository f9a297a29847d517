"""What every engine checks before it deletes, and how long it remembers doing so."""

from runtree.model.options import shown
from runtree.store.filters import Filter
from runtree.store.searching import words_of

REFUSING_DAYS = 30


def check_deleting(where: Filter) -> None:
    if where.q is not None and not words_of(where.q):
        raise ValueError(f"q={shown(where.q)} has no word, and would match every trace")


def check_most_bytes(most_bytes: int | None) -> None:
    if most_bytes is not None and most_bytes < 0:
        raise ValueError(f"most_bytes={shown(most_bytes)} is not allowed; give a number from 0 up")
