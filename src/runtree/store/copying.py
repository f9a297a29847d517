"""Copies one store into another. It keeps no state: what the target holds shows what is left to do."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial
from itertools import batched, chain

from runtree.model.entries import Entry, FeedbackEntry, Heartbeat
from runtree.model.options import shown
from runtree.store import paging
from runtree.store.base import Progress, Store
from runtree.store.checking import DELETED
from runtree.store.filters import EVERYTHING, Filter
from runtree.store.results import Trace
from runtree.store.transfer import BATCH_BYTES, BATCH_ENTRIES, entries_of_trace, waiting_feedback
from runtree.wire import records

_IDS_AT_ONCE = 150  # as many as a server's address has room for
_THREADS = 3  # so that reading goes on while the target writes


def copy_store(
    source: Store,
    target: Store,
    where: Filter = EVERYTHING,
    *,
    report: Callable[[str], None],
    progress: Progress | None = None,
) -> Counter[str]:
    """Returns how many `traces`, `runs`, `feedback` and `tokens` the target was then found to hold.

    Of those traces, `present` were there already. It also counts the traces that the target had
    `deleted` and the tokens that it had `revoked`, which it refuses, and the `faults` that it reported.
    Tokens go only where there is no filter.
    """
    copier = _Copier(source, target, report)
    counts = Counter(traces=0, runs=0, feedback=0, tokens=0, present=0, deleted=0, revoked=0, faults=0)
    if where == EVERYTHING:
        counts.update(copier.copy_tokens())
    pages = batched(paging.items(partial(source.traces, where)), _IDS_AT_ONCE, strict=False)
    with ThreadPoolExecutor(_THREADS, "runtree-copy") as pool:
        try:
            for counted in pool.map(copier.copy_traces, pages, buffersize=_THREADS):
                counts.update(counted)
                if progress:
                    progress(counts["traces"] + counts["deleted"])
        finally:
            copier.stopping.set()
    copier.stopping.clear()
    for feedback in batched(waiting_feedback(source, where), _IDS_AT_ONCE, strict=False):
        counts.update(copier.copy_waiting(feedback))
    return counts


class _Copier:
    def __init__(self, source: Store, target: Store, report: Callable[[str], None]) -> None:
        self.stopping = threading.Event()
        self._source, self._target, self._report = source, target, report

    def copy_tokens(self) -> Counter[str]:
        counts, names = Counter[str](), {token.name for token in self._target.tokens()}
        tokens = self._source.tokens()
        for token in tokens:
            if token.name not in names:
                self._target.set_token(token.name, token)
        held = {(token.name, token.digest) for token in self._target.tokens()}
        for token in tokens:
            if (token.name, token.digest) in held:
                counts["tokens"] += 1
            elif token.name not in names:
                counts["revoked"] += 1
            else:
                self._fault(counts, f"token {shown(token.name)}: the target has another of that name")
        return counts

    def copy_traces(self, traces: Sequence[Trace]) -> Counter[str]:
        where = Filter(trace_id=tuple(trace.trace_id for trace in traces))
        wanted = _Holdings(self._source, traces)
        held = _Holdings(self._target, self._target.traces(where, limit=len(traces)).items)
        unsettled = wanted.unlike(held) | self._open_in(where) if held.traces else set(wanted.traces)
        stale = [trace for trace in traces if trace.trace_id in unsettled]
        counts = Counter(present=len(traces) - len(stale))
        refused = self._write(chain.from_iterable(entries_of_trace(self._source, trace) for trace in stale))
        if stale:
            held = _Holdings(self._target, self._target.traces(where, limit=len(traces)).items)
        for trace in traces:
            reason, lack = refused.get(trace.trace_id), wanted.lack(held, trace.trace_id)
            if reason == DELETED:
                counts["deleted"] += 1
            elif not (reason or lack):
                counts.update(traces=1, runs=trace.run_count, feedback=len(wanted.feedback[trace.trace_id]))
            elif self._source.traces(Filter(trace_id=(trace.trace_id,))).items:  # else it was just deleted
                self._fault(counts, f"trace {trace.trace_id}: {reason or lack}")
        return counts

    def copy_waiting(self, feedback: Sequence[FeedbackEntry]) -> Counter[str]:
        counts, reason = Counter[str](), self._write(feedback).get(None, "the target lacks it")
        run_ids = [each.run_id for each in feedback]
        held = {each.id for each in paging.items(partial(self._target.feedback, run_ids))}
        for each in feedback:
            if each.id in held:
                counts["feedback"] += 1
            else:
                self._fault(counts, f"feedback {shown(each.id)}: {reason}")
        return counts

    def _open_in(self, where: Filter) -> set[str]:
        """A run can end after its root, which changes nothing that a list of traces shows."""
        open_runs = paging.items(partial(self._target.runs, where.but(status=("running", "abandoned"))))
        return {run.trace_id for run in open_runs}

    def _write(self, entries: Iterable[Entry]) -> dict[str | None, str]:
        """By trace id, why the target refused something."""
        reasons: dict[str | None, str] = {}
        remaining = iter(entries)
        while batch := _next_batch(remaining):
            if self.stopping.is_set():
                raise CancelledError
            for refusal in self._target.write(batch):
                if not isinstance(entry := batch[refusal.index], Heartbeat):
                    reasons[entry.trace_id] = refusal.reason
        return reasons

    def _fault(self, counts: Counter[str], message: str) -> None:
        counts["faults"] += 1
        self._report(message)


class _Holdings:
    """Some traces of one store, with the id and time of each piece of their feedback."""

    def __init__(self, store: Store, traces: Sequence[Trace]) -> None:
        self.traces = {trace.trace_id: trace for trace in traces}
        self.feedback: dict[str | None, dict[str, object]] = {trace_id: {} for trace_id in self.traces}
        if judged := tuple(trace.trace_id for trace in traces if trace.feedback):
            for each in paging.items(partial(store.feedback, (), Filter(trace_id=judged))):
                self.feedback[each.trace_id][each.id] = each.time

    def unlike(self, other: _Holdings) -> set[str]:
        return {trace_id for trace_id in self.traces if self._outline(trace_id) != other._outline(trace_id)}

    def lack(self, other: _Holdings, trace_id: str) -> str | None:
        """`other` may have more, since programs may write to either store meanwhile."""
        runs = self.traces[trace_id].run_count
        held_runs = other.traces[trace_id].run_count if trace_id in other.traces else 0
        if held_runs < runs:
            return f"the target has {held_runs:,} of its {runs:,} runs"
        if not self.feedback[trace_id].keys() <= other.feedback[trace_id].keys():
            return "the target lacks some of its feedback"
        return None

    def _outline(self, trace_id: str) -> object:
        trace = self.traces.get(trace_id)
        return trace and (
            (trace.name, trace.status, trace.project, trace.duration_ms, trace.output_preview),
            (trace.run_count, trace.error_count, trace.total_tokens, self.feedback[trace_id]),
        )


def _next_batch(entries: Iterable[Entry]) -> list[Entry]:
    batch, size = [], 0
    for entry in entries:
        batch.append(entry)
        size += len(records.encode(entry))
        if len(batch) >= BATCH_ENTRIES or size >= BATCH_BYTES:
            break
    return batch
