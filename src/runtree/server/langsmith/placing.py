"""Finds the trace of a run that does not name it, as `Client.update_run` by default does not.

Until its parent or its post arrives, such a run is stored in a stray trace, which has that run's id.
Each of the two requests looks for the other's run after its own commit, so at least one finds it,
also where they reach different servers.
"""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace
from starlette.requests import Request

from runtree.model.entries import FeedbackEntry, RunEntry
from runtree.model.providers.api import Object
from runtree.server.langsmith.views import find_run
from runtree.server.routing import access_of, backend_of, read, write
from runtree.store.base import Store
from runtree.store.engine import Engine
from runtree.store.filters import Filter
from runtree.store.results import Refusal
from runtree.store.transfer import feedback_entry
from runtree.wire.langsmith_decoding import names_its_trace
from runtree.wire.langsmith_values import read_id

type _Entries = Sequence[RunEntry | FeedbackEntry]


class Placer:
    """For one request."""

    def __init__(self, request: Request) -> None:
        self.posted: dict[str, RunEntry] = {}
        self._request = request
        self._project = access_of(request).project
        self._inferred: set[str] = set()  # trace ids that may turn out to be strays'

    def place(self, run: Object, *, is_patch: bool) -> RunEntry | None:
        """Gives `run` its trace id. Returns the run as it was posted, for a patch that needs that."""
        is_placed = names_its_trace(run)
        is_described = not is_patch or run.get("run_type") or run.get("extra")
        if is_placed and is_described:
            return None
        run_id = read_id("id", run.get("id"))
        known = self._find(run_id) if is_patch else None
        if not is_placed:
            parent_id = run.get("parent_run_id") and read_id("parent_run_id", run["parent_run_id"])
            if relative := known or (parent_id and self._find(parent_id)):
                run["trace_id"] = relative.trace_id
            if is_patch or parent_id:
                self._inferred.add(relative.trace_id if relative else parent_id or run_id)
        return known

    async def write(self, entries: _Entries) -> list[Refusal]:
        """Stores them, and then joins the strays that now have a place to their traces."""
        children = [run.id for run in entries if isinstance(run, RunEntry) and run.id != run.trace_id]
        return await self._write(entries, self._inferred, list(filter(None, children)))

    async def _write(
        self, entries: _Entries, inferred: set[str], children: Sequence[str] = ()
    ) -> list[Refusal]:
        refusals = await write(self._request, entries)
        if not (inferred or children):
            return refusals
        moves = await read(self._request, partial(self._moves, inferred, children))
        for stray, trace_id in moves.items():
            await self._move(stray, trace_id)
        # Another request may have been moving a stray meanwhile, and deleted or refused these.
        moved = {
            index: replace(entry, trace_id=moves[entry.trace_id])
            for index, entry in enumerate(entries)
            if entry.trace_id in moves
        }
        if not moved:
            return refusals
        indexes = list(moved)
        again = await self._write(list(moved.values()), set(moves.values()), children)
        return [refusal for refusal in refusals if refusal.index not in moved] + [
            Refusal(indexes[refusal.index], refusal.reason) for refusal in again
        ]

    def _find(self, run_id: str) -> RunEntry | None:
        if posted := self.posted.get(run_id):
            return posted
        store = backend_of(self._request).store
        place = find_run(store, run_id, self._project)
        return next(iter(store.bodies(place[0], [place[1]])), None) if place else None

    def _moves(self, inferred: set[str], children: Sequence[str], store: Engine) -> dict[str, str]:
        """By the id of each stray, the trace that it belongs to."""
        doubtful = inferred | store.known_traces(children)
        return {stray: home for stray in doubtful if (home := self._home_of(stray, store)) != stray}

    def _home_of(self, stray: str, store: Store) -> str:
        passed, trace_id = set(), stray
        while trace_id not in passed:
            passed.add(trace_id)
            places = store.locate(trace_id, project=self._project)
            outer = next((place.trace_id for place in places if place.trace_id != trace_id), None)
            if outer is None:
                return trace_id
            trace_id = outer
        return stray  # parents form a circle

    async def _move(self, stray: str, trace_id: str) -> None:
        def contents(store: Store) -> tuple[list[RunEntry], list[FeedbackEntry]]:
            tree = store.tree(stray)
            if tree is None or not access_of(self._request).sees(tree.trace.project):
                return [], []
            runs = [replace(run, trace_id=trace_id) for run in store.bodies(stray)]
            return runs, [replace(feedback_entry(each), trace_id=trace_id) for each in tree.feedback]

        runs, feedback = await read(self._request, contents)
        if runs and not await self._write(runs, {trace_id}):
            await read(self._request, lambda store: store.delete(Filter(trace_id=(stray,))))
            await self._write(feedback, {trace_id})
