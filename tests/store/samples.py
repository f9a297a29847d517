"""Entries with short ids: traces and runs are numbered, and a run starts that many seconds into its trace."""

from runtree.model.entries import FeedbackEntry, RunEntry, TextEntry
from runtree.model.ids import to_datetime

SECOND = 1_000_000
MIDNIGHT = 1_798_761_600 * SECOND  # 2027-01-01


def trace_id(trace):
    return f"{trace:08x}-0000-7000-8000-000000000000"


def span_id(number):
    return f"{number:016x}"


def run_id(number, trace=1):
    return f"aaaa{trace:04x}-0000-7000-{span_id(number)[:4]}-{span_id(number)[4:]}"


def start_us(trace, number=0):
    return MIDNIGHT + (3600 * trace + number) * SECOND


def hour(number):
    return to_datetime(start_us(number))


def part(number, trace=1, **fields):
    return RunEntry(trace_id(trace), span_id(number), **fields)


def opened(number, parent=None, trace=1, **fields):
    known = {"id": run_id(number, trace), "name": f"run {number}", "start_us": start_us(trace, number)}
    return part(number, trace, parent_span_id=parent and span_id(parent), **known | fields)


def run(number, parent=None, trace=1, seconds=1, **fields):
    entry = opened(number, parent, trace, **fields)
    entry.end_us = entry.start_us + seconds * SECOND
    return entry


def call(number, parent=None, trace=1, tokens=(10, 5), cost=None, **fields):
    usage = tokens and {"input_tokens": tokens[0], "output_tokens": tokens[1], "total_tokens": sum(tokens)}
    if cost is not None:
        usage["cost"] = cost
    known = {"run_type": "chat_model", "model": "small", "outputs": {"content": "yes"}, "usage": usage}
    return run(number, parent, trace, **known | fields)


def failed(number, parent=None, trace=1, error=None, **fields):
    return run(number, parent, trace, error={"type": "KeyError", "message": "x"} | (error or {}), **fields)


def opinion(name, number=1, trace=1, **fields):
    return FeedbackEntry(name, run_id(number, trace), **{"key": "helpful", "time_us": MIDNIGHT} | fields)


def piece(number, offset, text, run=1, trace=1):
    return TextEntry(trace_id(trace), span_id(run), number, offset, text)


def keep(store, *entries, **options):
    assert store.write(entries, **options) == []


def numbers(page):
    """Of the traces, or for runs (trace, run)."""
    return [
        (int(item.trace_id[:8], 16), int(item.span_id, 16))
        if hasattr(item, "span_id")
        else int(item.trace_id[:8], 16)
        for item in page.items
    ]


def outline(store, trace=1):
    return [(int(row.span_id, 16), row.depth) for row in store.tree(trace_id(trace)).runs]


def all_pages(query, *arguments, limit, **options):
    items, cursor = [], None
    while True:
        page = query(*arguments, limit=limit, cursor=cursor, **options)
        assert len(page.items) == limit or (page.next is None and len(page.items) < limit)
        items += page.items
        if (cursor := page.next) is None:
            return items
