"""Finds the trace of a run that does not name it, as `Client.update_run` by default does not."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from msgspec.structs import replace
from starlette.requests import Request

from runtree.model.entries import Entry, FeedbackEntry, RunEntry
from runtree.model.providers.api import Object
from runtree.server.backend import Backend
from runtree.server.langsmith.feedback import feedback_entry
from runtree.server.langsmith.views import find_run
from runtree.server.routing import access_of, backend_of, read, write
from runtree.store.base import Store
from runtree.store.filters import Filter
from runtree.wire.langsmith_decoding import names_its_trace
from runtree.wire.langsmith_values import read_id

_MOST_GUESSES = 100_000

# Runs that were taken for roots before they arrived, with the project of the token that named them.
_guesses: WeakKeyDictionary[Backend, dict[tuple[str | None, str], None]] = WeakKeyDictionary()


class Placer:
    """For one request. What cannot be placed yet is stored at once, and moved when its place is known."""

    def __init__(self, request: Request) -> None:
        self.posted: dict[str, RunEntry] = {}
        self._request = request
        self._project = access_of(request).project
        self._guesses = _guesses.setdefault(backend_of(request), {})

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
            elif is_patch or parent_id:
                if len(self._guesses) >= _MOST_GUESSES:
                    self._guesses.clear()
                self._guesses[self._project, parent_id or run_id] = None
        return known

    async def move_strays(self, written: Sequence[Entry]) -> None:
        if not self._guesses:
            return
        moves = {
            entry.id: entry.trace_id
            for entry in written
            if isinstance(entry, RunEntry) and entry.id and entry.id != entry.trace_id
            if (self._project, entry.id) in self._guesses
        }
        for guess, trace_id in moves.items():
            passed = {guess}
            while trace_id in moves and trace_id not in passed:
                passed.add(trace_id)
                trace_id = moves[trace_id]
            if trace_id not in passed:  # as it is where parents form a circle
                await self._move(guess, trace_id)
            self._guesses.pop((self._project, guess), None)

    def _find(self, run_id: str) -> RunEntry | None:
        if posted := self.posted.get(run_id):
            return posted
        store = backend_of(self._request).store
        place = find_run(store, run_id, self._project)
        return next(iter(store.bodies(place[0], [place[1]])), None) if place else None

    async def _move(self, guess: str, trace_id: str) -> None:
        def contents(store: Store) -> tuple[list[RunEntry], list[FeedbackEntry]]:
            tree = store.tree(guess)
            if tree is None or not access_of(self._request).sees(tree.trace.project):
                return [], []
            runs = [replace(run, trace_id=trace_id) for run in store.bodies(guess)]
            return runs, [replace(feedback_entry(each), trace_id=trace_id) for each in tree.feedback]

        runs, feedback = await read(self._request, contents)
        if runs and not await write(self._request, runs):
            await read(self._request, lambda store: store.delete(Filter(trace_id=(guess,))))
            await write(self._request, feedback)
