"""How traces, runs, threads and projects read as rows of a table."""

from collections import Counter
from collections.abc import Callable, Iterable
from datetime import datetime

from runtree.cli.tables import Column
from runtree.model import wording
from runtree.store.results import Project, RunRow, Thread, Trace
from runtree.tracers.terminal import Style

STATUS_STYLES: dict[str, Style] = {
    "ok": "green",
    "error": "red",
    "running": "cyan",
    **dict.fromkeys(("cancelled", "interrupted", "abandoned"), "yellow"),
}
SHORT_SPAN_ID = 8
_SHORT_TRACE_ID = 18  # of a UUIDv7, the first 13 are only the time


def of_traces(traces: list[Trace], words: str | None = None) -> list[Column[Trace]]:
    short_id = _shortener([trace.trace_id for trace in traces], _SHORT_TRACE_ID)
    has_projects = len({trace.project for trace in traces}) > 1
    described: list[Column[Trace]] = [
        Column("INPUT", lambda t: _flat(t.input_preview), rank=2, least=16, usual=60),
        Column("OUTPUT", lambda t: _flat(t.output_preview), "dim", rank=9, least=30, usual=60),
    ]
    found: list[Column[Trace]] = [
        Column("RUN", lambda t: t.match.span_id[:SHORT_SPAN_ID] if t.match else "", "dim", rank=2),
        Column("MATCH", lambda t: _match(t, words), least=30, most=100, usual=60),
    ]
    lower = 10 * bool(words)  # a search gives its room to the match
    return [
        Column("TRACE", lambda t: short_id(t.trace_id), "dim", usual=_SHORT_TRACE_ID),
        Column("STARTED", lambda t: time(t.start_time), rank=3, usual=14),
        Column("NAME", lambda t: t.name, least=10, most=40, usual=16),
        Column("STATUS", _trace_status, _trace_style, rank=bool(words), usual=6),
        Column("RUNS", lambda t: number(t.run_count), is_number=True, rank=7 + lower, usual=4),
        Column("TIME", lambda t: duration(t.duration_ms), is_number=True, rank=1 + lower, usual=7),
        Column("TOKENS", lambda t: number(t.total_tokens), is_number=True, rank=5 + lower, usual=7),
        Column("COST", lambda t: cost(t.cost, t.unpriced_calls), rank=4 + lower, usual=9),
        Column("PROJECT", lambda t: t.project * has_projects, rank=8 + lower, least=13, most=24),
        *(found if words else described),
    ]


def of_runs(runs: list[RunRow], words: str | None = None) -> list[Column[RunRow]]:
    short_id = _shortener([run.span_id for run in runs], SHORT_SPAN_ID)
    lower = 10 * bool(words)
    return [
        Column("RUN", lambda r: short_id(r.span_id), "dim"),
        Column("TRACE", lambda r: r.trace_id[:_SHORT_TRACE_ID], "dim", rank=8),
        Column("STARTED", lambda r: time(r.start_time), rank=3),
        Column("NAME", lambda r: r.name, least=12, most=40),
        Column("TYPE", lambda r: r.run_type, rank=6 + lower),
        Column("STATUS", lambda r: r.status, lambda r: STATUS_STYLES[r.status]),
        Column("TIME", lambda r: duration(r.duration_ms), is_number=True, rank=1 + lower),
        Column(
            "TOKENS", lambda r: number((r.usage or {}).get("total_tokens")), is_number=True, rank=5 + lower
        ),
        Column("COST", lambda r: wording.cost(r.usage), rank=4 + lower),
        Column("MODEL", lambda r: r.model, rank=7 + lower, least=16, most=40),
        Column("MATCH", lambda r: _match(r, words), least=30, most=100)
        if words
        else Column("ERROR", lambda r: _flat(r.error or ""), "red", rank=2, least=20),
    ]


def of_threads() -> list[Column[Thread]]:
    return [
        Column("THREAD", lambda t: t.thread_id),
        Column("LATEST", lambda t: time(t.last_time), rank=1),
        Column("USER", lambda t: t.user_id, rank=5, least=12, most=40),
        Column("TRACES", lambda t: number(t.trace_count), is_number=True),
        Column("ERRORS", lambda t: number(t.error_count or None), "red", is_number=True, rank=3),
        Column("TOKENS", lambda t: number(t.total_tokens), is_number=True, rank=6),
        Column("COST", lambda t: cost(t.cost), rank=4),
        Column("PROJECT", lambda t: t.project, rank=7, least=13, most=24),
        Column("INPUT", lambda t: _flat(t.input_preview), rank=2, least=16),
    ]


def of_projects() -> list[Column[Project]]:
    return [
        Column("PROJECT", lambda p: p.name, least=12),
        Column("TRACES", lambda p: number(p.trace_count), is_number=True),
        Column("LATEST", lambda p: time(p.last_time)),
    ]


def time(moment: datetime) -> str:
    """Local, and with its year only where that is not this one."""
    local = moment.astimezone()
    return local.strftime("%m-%d %H:%M:%S" if local.year == datetime.now().year else "%Y-%m-%d %H:%M")


def number(value: float | None) -> str:
    return "" if value is None else f"{value:,}"


def duration(milliseconds: float | None) -> str:
    return "" if milliseconds is None else wording.duration(milliseconds)


def cost(dollars: float | None, unpriced_calls: int = 0) -> str:
    """A plus marks a sum that leaves out calls with no price."""
    return "" if dollars is None else wording.cost({"cost": dollars}) + "+" * bool(unpriced_calls)


def _shortener(ids: Iterable[str], length: int) -> Callable[[str], str]:
    starts = Counter(whole[:length] for whole in ids)
    return lambda whole: whole if starts[whole[:length]] > 1 else whole[:length]


def _has_recovered(trace: Trace) -> bool:
    return trace.status == "ok" and trace.error_count > 0


def _trace_status(trace: Trace) -> str:
    return trace.status + "!" * _has_recovered(trace)


def _trace_style(trace: Trace) -> Style:
    return "yellow" if _has_recovered(trace) else STATUS_STYLES[trace.status]


def _flat(text: str) -> str:
    return " ".join(text.split())


def _match(found: Trace | RunRow, words: str | None) -> str:
    """From just before the first word, so that a narrow column still shows it."""
    text = _flat(found.match.text) if found.match else ""
    places = [place for word in (words or "").lower().split() if (place := text.lower().find(word)) >= 0]
    start = min(places, default=0) - (8 if text.isascii() else 4)
    return text if start <= 3 else f"...{text[start:]}"
