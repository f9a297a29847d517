"""The store's interface, on an OpenSearch cluster."""

import time
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from runtree.model.entries import Entry, RunEntry
from runtree.model.ids import from_datetime
from runtree.store.base import Progress
from runtree.store.batches import Batch
from runtree.store.deleting import check_deleting, check_most_bytes
from runtree.store.engine import Engine
from runtree.store.facts import label
from runtree.store.filters import EVERYTHING, Filter
from runtree.store.grouping import grouping
from runtree.store.opensearch import (
    catalog,
    changes,
    conditions,
    feedback,
    listing,
    reading,
    summing,
    writing,
)
from runtree.store.opensearch.erasing import Eraser
from runtree.store.opensearch.layout import Indices
from runtree.store.opensearch.target import Target
from runtree.store.paging import checked_limit
from runtree.store.prefixes import prefix_of, whole_id
from runtree.store.results import (
    Changes,
    Feedback,
    Group,
    Located,
    Page,
    Project,
    Refusal,
    RunRow,
    Thread,
    Token,
    Trace,
    Tree,
)

_TRIM_SECONDS = 60


class OpenSearchStore(Engine):
    is_cluster = True

    def __init__(self, target: Target, *, sets_up: bool = True) -> None:
        self._indices = Indices(target)
        self._trimmed = time.monotonic()
        try:
            self._indices.set_up(must_exist=not sets_up)
        except BaseException:
            self.close()
            raise

    def __repr__(self) -> str:
        return f"<the store at {self._indices.target}>"

    def write(self, entries: Sequence[Entry], *, project: str | None = None) -> list[Refusal]:
        if time.monotonic() > self._trimmed + _TRIM_SECONDS:
            self._trimmed = time.monotonic()
            changes.trim(self._indices)
        # Each run's document stands alone, and the index's compression takes the place of sharing.
        return writing.write(self._indices, Batch(entries, project, shares=False))

    def traces(
        self, where: Filter = EVERYTHING, *, limit: int = 50, cursor: str | None = None
    ) -> Page[Trace]:
        return listing.traces(self._indices, where, checked_limit(limit), cursor)

    def runs(self, where: Filter = EVERYTHING, *, limit: int = 50, cursor: str | None = None) -> Page[RunRow]:
        return listing.runs(self._indices, where, checked_limit(limit), cursor)

    def tree(self, trace_id: str) -> Tree | None:
        return reading.tree(self._indices, whole_id(trace_id))

    def bodies(self, trace_id: str, span_ids: Sequence[str] | None = None) -> list[RunEntry]:
        wanted = [span_ids] if isinstance(span_ids, str) else span_ids
        return reading.bodies(self._indices, whole_id(trace_id), wanted)

    def texts(self, trace_id: str) -> dict[str, str]:
        return reading.texts(self._indices, whole_id(trace_id))

    def locate(self, prefix: str, *, project: str | None = None, limit: int = 5) -> list[Located]:
        start, limit = prefix_of(prefix), checked_limit(limit)
        return reading.locate(self._indices, start, project and label(project), limit) if start else []

    def feedback(
        self,
        run_ids: Sequence[str] = (),
        where: Filter = EVERYTHING,
        *,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Page[Feedback]:
        wanted = list(map(whole_id, [run_ids] if isinstance(run_ids, str) else run_ids))
        return listing.feedback(self._indices, wanted, where, checked_limit(limit), cursor)

    def stats(
        self,
        where: Filter = EVERYTHING,
        *,
        by: Sequence[str] = (),
        of: Literal["traces", "runs"] | None = None,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Page[Group]:
        return summing.stats(self._indices, where, *grouping(by, of), checked_limit(limit), cursor)

    def threads(
        self, where: Filter = EVERYTHING, *, limit: int = 50, cursor: str | None = None
    ) -> Page[Thread]:
        return summing.threads(self._indices, where, checked_limit(limit), cursor)

    def projects(self) -> list[Project]:
        return summing.projects(self._indices)

    def changes(self, cursor: str | None = None, *, project: str | None = None) -> Changes:
        return changes.since(self._indices, cursor, label(project) if project else None)

    def delete(self, where: Filter, *, progress: Progress | None = None) -> int:
        check_deleting(where)
        query = conditions.of_traces(self._indices, where)
        eraser = Eraser(self._indices, progress)
        eraser.erase(query)
        return eraser.count

    def prune(
        self,
        *,
        before: datetime | None = None,
        most_bytes: int | None = None,
        keep_failed: bool = False,
        progress: Progress | None = None,
    ) -> int:
        check_most_bytes(most_bytes)
        changes.trim(self._indices)
        eraser = Eraser(self._indices, progress)
        if before is not None:
            eraser.prune_before(from_datetime(before), keep_failed)
        if most_bytes is not None:
            eraser.prune_to(most_bytes, keep_failed)
        return eraser.count

    def known_traces(self, trace_ids: Sequence[str]) -> set[str]:
        return {trace for trace, place in catalog.places(self._indices, trace_ids).items() if place.partition}

    def find_feedback(self, feedback_id: str, *, project: str | None = None) -> Feedback | None:
        found = feedback.find(self._indices, feedback_id, project and label(project))
        return found and reading.feedback(*found)

    def delete_feedback(self, feedback_id: str) -> None:
        feedback.delete(self._indices, feedback_id)

    def declare_project(self, name: str) -> None:
        catalog.declare_project(self._indices, name)

    def declared_projects(self) -> list[str]:
        return catalog.declared_projects(self._indices)

    def tokens(self) -> list[Token]:
        return catalog.tokens(self._indices)

    def set_token(self, name: str, token: Token | None) -> None:
        catalog.set_token(self._indices, name, token)

    def close(self) -> None:
        self._indices.close()
