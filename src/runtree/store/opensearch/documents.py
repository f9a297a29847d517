"""The documents of a partition. Only `kept` is read back, and the other fields serve queries."""

from collections.abc import Iterable
from functools import lru_cache

import msgspec
from xxhash import xxh3_64_hexdigest

from runtree.model.entries import FeedbackEntry
from runtree.model.fields import Json
from runtree.store.facts import Facts, label, milliseconds, parsed
from runtree.store.merging import Merged
from runtree.store.opensearch.cluster import Key
from runtree.store.opensearch.connection import Body
from runtree.store.opensearch.layout import GRAM, digest
from runtree.store.opensearch.states import Stamp, State
from runtree.store.searching import comparable, searched, text_of
from runtree.store.sharing import MARK
from runtree.wire.records import encode

_BIN_BITS = 6  # so the durations in a bin differ by less than one part in 32
_decode_run = msgspec.json.Decoder(Merged).decode
_decode_feedback = msgspec.json.Decoder(FeedbackEntry).decode


def trace_key(partition: str, trace_id: str) -> Key:
    return Key(partition, trace_id, trace_id)


def run_key(partition: str, trace_id: str, span_id: str) -> Key:
    return Key(partition, f"{trace_id}/{span_id}", trace_id)


def feedback_key(partition: str, trace_id: str, feedback_id: str) -> Key:
    return Key(partition, f"{trace_id}/{digest(feedback_id)}", trace_id)


def as_it_is(rest: str) -> Json:
    """The lookup for a whole run, where a string that looks like a reference is the user's own."""
    return MARK + rest


@lru_cache(maxsize=1024)
def label_prefix(key: str) -> str:
    """A metadata key and its value are one term, so users' keys never reach the mapping."""
    return xxh3_64_hexdigest(key.encode())


def thread_key(project: str, thread_id: str) -> str:
    return digest(f"{len(project)}:{project}{thread_id}")


def trace_document(trace_id: str, state: State) -> Body:
    row, head = state.row(trace_id), state.head
    first_token_ms = row.time_to_first_token_ms
    # As pairs, since OpenSearch refuses a document with a very long key.
    kept_row = msgspec.structs.asdict(row) | {"feedback": list(row.feedback.items())}
    return _without_blanks(
        kind="trace",
        trace_id=trace_id,
        project=row.project,
        thread_id=row.thread_id,
        thread_key=row.thread_id and thread_key(row.project, row.thread_id),
        user_id=row.user_id,
        name=head.name,
        status=head.status,
        writer=head.writer and label(head.writer),
        labels=_label_terms(state.labels),
        has_error=row.error_count > 0,
        run_count=row.run_count,
        start_us=head.start_us,
        duration_ms=row.duration_ms,
        duration_bin=_bin(head.duration_us),
        first_token_ms=first_token_ms,
        first_token_bin=None if first_token_ms is None else _bin(round(first_token_ms * 1000)),
        total_tokens=row.total_tokens,
        cost=row.cost,
        input_tokens=row.input_tokens,
        output_tokens=row.output_tokens,
        counted_cost=row.cost,
        unpriced_calls=row.unpriced_calls,
        scores=_scores({(entry.key, entry.score) for entry in state.feedback.values()}),
        kept={"row": kept_row, "writer": head.writer, "state": state.packed()},
    )


def run_document(merged: Merged, facts: Facts, labels: dict[str, str], stamp: Stamp) -> Body:
    run, usage = merged.run, parsed(facts.usage) or {}
    counted = usage if stamp.is_counted else {}
    kept = {"facts": facts, "project": stamp.project, "is_trace_root": stamp.is_trace_root}
    return _without_blanks(
        kind={"name": "run", "parent": run.trace_id},
        trace_id=run.trace_id,
        span_id=run.span_id,
        run_id=run.id,
        project=stamp.project,
        thread_id=stamp.thread_id,
        user_id=stamp.user_id,
        name=facts.name,
        run_type=facts.run_type,
        model=facts.model,
        status=facts.status,
        writer=facts.writer and label(facts.writer),
        tags=run.tags and [label(tag) for tag in run.tags],
        labels=_label_terms(labels),
        is_root=run.parent_span_id is None,
        has_error=facts.status == "error",
        start_us=facts.start_us,
        duration_ms=milliseconds(facts.duration_us),
        duration_bin=_bin(facts.duration_us),
        first_token_ms=milliseconds(facts.first_token_after_us),
        first_token_bin=_bin(facts.first_token_after_us),
        total_tokens=usage.get("total_tokens"),
        cost=usage.get("cost"),
        input_tokens=counted.get("input_tokens"),
        output_tokens=counted.get("output_tokens"),
        counted_cost=counted.get("cost"),
        unpriced_calls=1 if stamp.is_counted and "cost" not in usage else None,
        scores=_scores(stamp.scores),
        # Each word once. With the padding, a gram starts at every letter.
        text=" ".join(set(comparable(text_of(searched(run))).split())) + " " * (GRAM - 1),
        # As text, since OpenSearch would round large numbers and refuse deep values.
        kept=kept | {"body": encode(merged).decode()},
    )


def merged_of(source: Body) -> Merged:
    return _decode_run(source["kept"]["body"])


def feedback_fields(entry: FeedbackEntry, project: str) -> Body:
    return {
        "project": project,
        "feedback_id": label(entry.id),
        "run_id": entry.run_id,
        "time_us": entry.time_us,
        "scores": _scores([(entry.key, entry.score)]),
    }


def feedback_document(entry: FeedbackEntry, trace_id: str, project: str) -> Body:
    return feedback_fields(entry, project) | {
        "kind": {"name": "feedback", "parent": trace_id},
        "trace_id": trace_id,
        "kept": {"entry": encode(entry).decode()},
    }


def feedback_of(source: Body) -> FeedbackEntry:
    return _decode_feedback(source["kept"]["entry"])


def _without_blanks(**fields: object) -> Body:
    return {name: value for name, value in fields.items() if value is not None}


def _label_terms(labels: dict[str, str]) -> list[str]:
    return [label_prefix(key) + text for key, text in labels.items()]


def _scores(pairs: Iterable[tuple[str, float | None]]) -> list[Body] | None:
    return [{"key": label(key), "score": score} for key, score in pairs] or None


def _bin(microseconds: int | None) -> int | None:
    if microseconds is None:
        return None
    shift = max(microseconds.bit_length() - _BIN_BITS, 0)
    return microseconds >> shift << shift
