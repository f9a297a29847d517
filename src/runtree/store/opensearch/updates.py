"""Changes traces while other processes may be changing them too, with no lock.

An update reads a trace's document and the runs that it needs, writes the runs, and then writes the trace's
document, each only if it is still as it was read. If one is not, the update starts again, and writes once
more all that it has touched. Merging is the same in any order and with any repeats, so nothing is lost or
counted twice, and sending a batch again repairs whatever a crash left half written.
"""

from collections.abc import Iterable, Mapping

from runtree.model.entries import FeedbackEntry, RunEntry
from runtree.store import totals
from runtree.store.facts import Facts, facts_of, labels_of
from runtree.store.leaders import offer
from runtree.store.merging import Merged, merge
from runtree.store.opensearch import documents
from runtree.store.opensearch.cluster import ABSENT, Cluster, Held, Key, Version, Write, attempts
from runtree.store.opensearch.documents import as_it_is, feedback_key, run_key, trace_key
from runtree.store.opensearch.states import State, state_of
from runtree.store.previews import previews_of
from runtree.store.totals import NOT_ARRIVED, NOTHING, Link, Sums


class TraceUpdate:
    def __init__(
        self,
        partition: str,
        trace_id: str,
        runs: Mapping[str, Merged],
        *,
        confined_to: str | None = None,
        seems_new: bool = False,
    ) -> None:
        self.partition = partition
        self.trace_id = trace_id
        self.feedback: dict[str, FeedbackEntry | None] = {}  # to set or to take away, by id
        # Once it is applied:
        self.state = State()
        self.is_foreign = False
        self.has_changed = False

        self._arrived = runs
        self._confined_to = confined_to
        self._seems_new = seems_new  # which saves the first read
        self._span_ids = set(runs)  # of the runs to read and write
        self._feedback_ids: set[str] = set()  # of the feedback to write
        self._version: Version = ABSENT

    def keys(self) -> list[Key]:
        """The trace's is first, so that no run is read as older than the trace's document has it."""
        if self._seems_new:
            return []
        place = self.partition, self.trace_id
        return [trace_key(*place), *(run_key(*place, span_id) for span_id in self._span_ids)]

    def plan(self, found: Mapping[Key, Held | None]) -> list[Write] | None:
        """What goes before the trace's document. None if more must be read first."""
        place, self._seems_new = (self.partition, self.trace_id), False
        trace = found.get(trace_key(*place))
        state = self.state = state_of(trace)
        self._version = trace.version if trace else ABSENT
        self.is_foreign = trace is not None and self._confined_to not in (None, state.project)
        if self.is_foreign or not (self._arrived or (trace and self.feedback)):
            return []

        held = {span_id: found.get(run_key(*place, span_id)) for span_id in self._span_ids}
        runs = self._merged(held)
        stamps_before, project_before = state.stamps(), state.project
        facts = {span_id: facts_of(merged.run, as_it_is) for span_id, merged in runs.items()}
        self.has_changed |= any(state.runs.get(span_id) != new for span_id, new in facts.items())
        self._recount(facts)
        labels = {span_id: labels_of(one.run.metadata or {}, as_it_is) for span_id, one in runs.items()}
        if not self._describe({span_id: merged.run for span_id, merged in runs.items()}, labels):
            self._span_ids.update(state.runs)
            return None
        self._set_feedback()
        stamps = state.stamps()
        if stale := {span for span, was in stamps_before.items() if stamps[span] != was} - self._span_ids:
            self._span_ids |= stale
            return None

        self._feedback_ids.update(self.feedback, state.feedback if state.project != project_before else ())
        writes = [
            Write(
                run_key(*place, span_id),
                documents.run_document(merged, facts[span_id], labels[span_id], stamps[span_id]),
                was.version if (was := held[span_id]) else ABSENT,
            )
            for span_id, merged in runs.items()
        ]
        for feedback_id in self._feedback_ids:
            entry = state.feedback.get(feedback_id)
            source = entry and documents.feedback_document(entry, self.trace_id, state.project)
            writes.append(Write(feedback_key(*place, feedback_id), source))
        return writes

    def commit(self, record_id: str) -> Write:
        if self.has_changed:
            self.state.record_id = record_id
        source = documents.trace_document(self.trace_id, self.state)
        return Write(trace_key(self.partition, self.trace_id), source, self._version)

    def _merged(self, held: dict[str, Held | None]) -> dict[str, Merged]:
        runs = {span_id: documents.merged_of(run.source) for span_id, run in held.items() if run}
        for span_id, new in self._arrived.items():
            old = runs.get(span_id)
            runs[span_id] = merge(old, new)
            self.has_changed |= old is None or old.sources != runs[span_id].sources
        return runs

    def _recount(self, changed: dict[str, Facts]) -> None:
        state = self.state

        def held(span_id: str) -> tuple[Link, Sums]:
            facts = state.runs.get(span_id)
            return totals.link_of(facts) if facts else NOT_ARRIVED, state.below.get(span_id, NOTHING)

        state.below |= totals.recount({span: totals.link_of(facts) for span, facts in changed.items()}, held)
        state.runs |= changed

    def _describe(self, runs: dict[str, RunEntry], labels: dict[str, dict[str, str]]) -> bool:
        """False if that takes all of the trace's runs, and they have not been read."""
        state = self.state
        has_all = self._span_ids >= state.runs.keys()
        if has_all and runs:
            state.leaders = {}
        if not all(offer(state.leaders, run, labels[span_id]) for span_id, run in runs.items()):
            return False
        if head := runs.get(state.head.span_id):
            state.labels = labels[head.span_id]
            state.input_preview, state.output_preview = previews_of(head, state.head, as_it_is)
        return True

    def _set_feedback(self) -> None:
        for feedback_id, entry in self.feedback.items():
            self.has_changed |= self.state.feedback.pop(feedback_id, None) != entry
            if entry is not None:
                self.state.feedback[feedback_id] = entry


def apply(cluster: Cluster, updates: Iterable[TraceUpdate], record_id: str) -> None:
    """Three requests for all of them, unless some must start again."""
    pending = list(updates)
    for _ in attempts():
        keys = [key for update in pending for key in update.keys()]  # noqa: SIM118
        found = dict(zip(keys, cluster.get(keys), strict=True))
        plans = {update: update.plan(found) for update in pending}
        beaten = {
            key.routing for key in cluster.write([write for plan in plans.values() for write in plan or ()])
        }
        commits = [
            update.commit(record_id)
            for update, plan in plans.items()
            if plan and update.trace_id not in beaten
        ]
        beaten.update(key.routing for key in cluster.write(commits))
        pending = [update for update, plan in plans.items() if plan is None or update.trace_id in beaten]
        if not pending:
            return
