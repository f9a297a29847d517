"""All that is known of a trace but its runs' bodies. It is kept in the trace's document."""

from collections import defaultdict
from compression import zstd
from math import fsum
from typing import NamedTuple

import msgspec
from msgspec import Struct

from runtree.model.entries import DEFAULT_PROJECT, FeedbackEntry
from runtree.model.ids import to_datetime
from runtree.model.parents import span_id_of
from runtree.store.facts import Facts, label, milliseconds
from runtree.store.leaders import Leaders, said
from runtree.store.opensearch.cluster import Held
from runtree.store.results import Trace
from runtree.store.totals import NOTHING, TOP, Sums
from runtree.store.trees import descent

type Scores = frozenset[tuple[str, float | None]]


class Stamp(NamedTuple):
    """What a run's document repeats of the rest of its trace, so that queries of runs need no join."""

    project: str
    thread_id: str | None
    user_id: str | None
    is_trace_root: bool
    is_counted: bool  # its usage is in the totals, or its lack of one is among the unpriced calls
    scores: Scores


class State(Struct):
    runs: dict[str, Facts] = {}
    below: dict[str, Sums] = {}
    leaders: Leaders = {}
    feedback: dict[str, FeedbackEntry] = {}
    record_id: str = ""  # in the log of changes, where its latest change is to be told
    # Of the run that describes the trace:
    labels: dict[str, str] = {}
    input_preview: str = ""
    output_preview: str = ""

    @property
    def head(self) -> Facts:
        return self.runs[self.leaders["head"][1]]

    @property
    def project(self) -> str:
        return label(said(self.leaders, "project") or DEFAULT_PROJECT)

    def has_ended(self, span_id: str) -> bool:
        return span_id in self.runs and self.runs[span_id].status != "running"

    def packed(self) -> bytes:
        return zstd.compress(msgspec.json.encode(self), 1)

    def stamps(self) -> dict[str, Stamp]:
        if not self.runs:
            return {}
        scores: dict[str, set[tuple[str, float | None]]] = defaultdict(set)
        for entry in self.feedback.values():
            scores[span_id_of(entry.run_id)].add((entry.key, entry.score))
        shared = self.project, said(self.leaders, "thread_id"), said(self.leaders, "user_id")
        root = self.head.span_id if self.head.parent_span_id is None else None
        counted = self._counted()
        plain = {flag: Stamp(*shared, False, flag, frozenset()) for flag in (False, True)}
        return {
            span_id: Stamp(*shared, span_id == root, span_id in counted, frozenset(scores.get(span_id, ())))
            if span_id == root or span_id in scores
            else plain[span_id in counted]
            for span_id in self.runs
        }

    def _counted(self) -> set[str]:
        below = self.below.get
        counted = {span for span, run in self.runs.items() if run.usage and not below(span, NOTHING).calls}
        if below(TOP, NOTHING).silent_calls:
            stood_for: set[str | None] = set()
            for span, parent in descent(
                {span: run.parent_span_id for span, run in self.runs.items()}
            ).items():
                sums = below(span, NOTHING)
                if span in counted or parent in stood_for:
                    stood_for.add(span)
                elif self.runs[span].is_answer and not (sums.calls or sums.silent_calls):
                    counted.add(span)
        return counted

    def row(self, trace_id: str) -> Trace:
        head, sums = self.head, self.below[TOP]
        first_token_us = said(self.leaders, "first_token_us")
        return Trace(
            trace_id=trace_id,
            name=head.name,
            status=head.status,
            project=self.project,
            start_time=to_datetime(head.start_us),
            duration_ms=milliseconds(head.duration_us),
            run_count=len(self.runs),
            error_count=sum(run.status == "error" for run in self.runs.values()),
            input_tokens=sums.input_tokens if sums.calls else None,
            output_tokens=sums.output_tokens if sums.calls else None,
            total_tokens=sums.total_tokens if sums.calls else None,
            cost=sums.cost,
            unpriced_calls=sums.unpriced_calls,
            time_to_first_token_ms=(
                milliseconds(max(int(first_token_us) - head.start_us, 0)) if first_token_us else None
            ),
            thread_id=said(self.leaders, "thread_id"),
            user_id=said(self.leaders, "user_id"),
            input_preview=self.input_preview,
            output_preview=self.output_preview,
            feedback=self._mean_scores(),
        )

    def _mean_scores(self) -> dict[str, float | None]:
        scores: dict[str, list[float]] = defaultdict(list)
        for entry in self.feedback.values():
            scores[entry.key] += [] if entry.score is None else [entry.score]
        return {
            key: round(fsum(score / len(given) for score in given), 12) if given else None
            for key, given in sorted(scores.items())
        }


_decode = msgspec.json.Decoder(State).decode


def state_of(held: Held | None) -> State:
    if held is None:
        return State()
    return _decode(zstd.decompress(msgspec.convert(held.source["kept"]["state"], bytes)))
