"""Finds the store and the traces that a command names."""

import os
from typing import Literal

from runtree.cli import output
from runtree.model.options import shown
from runtree.store.address import address_of
from runtree.store.base import Store
from runtree.store.errors import StoreError
from runtree.store.filters import EVERYTHING, Filter
from runtree.store.opening import opener_for
from runtree.store.results import Located, Tree
lazy from runtree.store.nesting import branch

_MOST_CANDIDATES = 100
_NAMED_CANDIDATES = 3


def existing_store(db: str | None) -> Store:
    address = address_of(db)
    if address.kind == "file" and not os.path.exists(address.text):
        raise StoreError(
            f"there is no file {address}; {'check the path, or ' * bool(db)}{_how_to_record(db)}"
        )
    return opener_for(address, sets_up=False)()


def explain_nothing(store: Store, db: str | None, noun: str, where: Filter = EVERYTHING) -> None:
    projects = [project.name for project in store.projects()]
    if not projects:
        output.note(f"There are no traces in {address_of(db)} yet; {_how_to_record(db)}.")
    elif where.project and where.project not in projects:
        output.note(f"There is no project {shown(where.project)}; `runtree ls --projects` lists them.")
    else:
        output.note(f"No {noun} match.")


def locate(store: Store, prefix: str) -> Located:
    """A trace's first runs share the start of its id, so one trace wins over any number of runs."""
    found = store.locate(prefix.strip().lower(), limit=_MOST_CANDIDATES)
    traces = [place for place in found if place.span_id is None]
    if len(found) == 1 or (len(traces) == 1 and len(found) < _MOST_CANDIDATES):
        return (traces or found)[0]
    if not found:
        raise ValueError(f"no trace or run has an id that starts with {shown(prefix)}; see `runtree ls`")
    names = [place.span_id or place.trace_id for place in (traces if len(traces) > 1 else found)]
    names[_NAMED_CANDIDATES:] = ["..."] * (len(names) > _NAMED_CANDIDATES)
    raise ValueError(f"{shown(prefix)} starts several ids ({', '.join(names)}); give more of it")


def tree_of(store: Store, prefix: str) -> Tree:
    """A trace, or for a run's id that run with all below it."""
    place = locate(store, prefix)
    if (tree := store.tree(place.trace_id)) is None:
        raise ValueError(f"the trace {place.trace_id} has just been deleted")
    return branch(tree, place.span_id)


def count(store: Store, where: Filter, of: Literal["traces", "runs"] = "traces") -> int:
    return sum(group.count for group in store.stats(where, of=of).items)


def _how_to_record(db: str | None) -> str:
    return f"record a first trace with `runtree run {f'--db {address_of(db)} ' if db else ''}app.py`"
