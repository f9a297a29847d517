"""Pieces of SQL that several queries share."""

from collections.abc import Iterable

from runtree.model import ids
from runtree.model.entries import ABANDONED_SECONDS
from runtree.store.facts import Facts
from runtree.store.sqlite.connections import Db
from runtree.wire.records import encode

FACTS = ", ".join(f"r.{name}" for name in Facts.__struct_fields__)
LISTED = "(SELECT value FROM json_each(?))"


def listed(values: Iterable[object]) -> str:
    """The parameter for `LISTED`, which holds any number of values."""
    return encode(list(values)).decode()


def is_abandoned(table: str) -> str:
    """Only open runs and traces have a writer."""
    alive_since_us = ids.now_us() - int(ABANDONED_SECONDS * 1_000_000)
    beat = f"SELECT 1 FROM writers w WHERE w.writer = {table}.writer AND w.seen_us >= {alive_since_us}"
    return f"({table}.writer IS NOT NULL AND NOT EXISTS ({beat}))"


def last_change(db: Db) -> int:
    return int(db.execute("SELECT last_change FROM state").fetchone()[0])


def next_change(db: Db) -> int:
    db.execute("UPDATE state SET last_change = last_change + 1")
    return last_change(db)
