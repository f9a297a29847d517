"""runtree's server beside Arize Phoenix, both on SQLite, through HTTP and by the clock.

They get the same seeded traces, and run one after the other, so that neither takes the other's cores.
"""

import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks import agent_requests, agent_traces, pages, phoenix
from benchmarks.backends import Phoenix, Runtree, until
from benchmarks.measure import amount

TITLE = "the server and the viewer beside Phoenix"
TRACES = 2000  # about 20,000 spans
SENDERS = 4  # as several programs would send
PROJECT = "tutor"


def median_seconds(questions, expected, repeats):
    """Of the quickest way to ask."""
    medians = []
    for ask in questions:
        times = []
        for _ in range(repeats + 1):
            began = time.perf_counter()
            found = len(ask())
            times.append(time.perf_counter() - began)
            assert expected(found), found
        medians.append(statistics.median(times[1:]))
    return min(medians)


def ingest_seconds(backend, requests, traces):
    """For each span, until every 25th trace can be read whole."""
    requests, began = list(requests), time.perf_counter()
    with ThreadPoolExecutor(SENDERS) as senders:
        list(senders.map(lambda request: backend.send(*request), requests))
    for trace in traces[::-25]:  # Phoenix answers before it has stored them, and not in order
        until(partial(backend.has, trace), 0.1)
    return (time.perf_counter() - began) / sum(map(len, traces))


def measure(kind, folder, traces, large):
    backend, figures = kind(Path(tempfile.mkdtemp(dir=folder))), {}
    with backend.running():
        figures["ingest"] = ingest_seconds(backend, agent_requests.otlp(traces, PROJECT), traces)
    figures["disk"] = backend.disk_bytes() / sum(map(len, traces))
    with backend.running():  # a second start, with nothing to compile or migrate
        figures |= {"start": backend.start_seconds, "memory": backend.idle_bytes}
        figures["list"] = median_seconds(backend.lists(PROJECT), (50).__eq__, 30)
        figures["search"] = median_seconds(backend.searches(PROJECT, agent_traces.RARE_WORD), (4).__le__, 10)
        figures["statistics"] = median_seconds(backend.statistics(PROJECT), (1).__eq__, 10)
        figures["sessions"] = median_seconds(backend.sessions(PROJECT), (50).__eq__, 10)
        call = next(run for run in traces[0] if run.usage)
        figures["body"] = median_seconds(backend.bodies(call), (1).__eq__, 30)
        ingest_seconds(backend, agent_requests.otlp([large], "large"), [large])
        figures["open"] = median_seconds(backend.opens("large", large[0].trace_id), len(large).__eq__, 5)
        figures |= pages.load_seconds(backend, PROJECT, large)
    return figures


def table():
    phoenix.install()
    traces, large = list(agent_traces.traces(TRACES)), agent_traces.large_trace(2000)
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = (measure(kind, folder, traces, large) for kind in (Runtree, Phoenix))
        with Runtree(Path(folder)).running() as backend:
            ours["multipart"] = ingest_seconds(backend, agent_requests.langsmith(traces, PROJECT), traces)
    theirs["multipart"] = theirs["ingest"]  # it has no such route
    yield "| work | runtree | Phoenix | ratio | target |\n|---|--:|--:|--:|--:|"
    for key, title, target, shown in [
        ("ingest", "ingest until queryable, by OTLP", 40, _rate),
        ("multipart", "the same by LangSmith's route, beside Phoenix's OTLP", 40, _rate),
        ("disk", "disk for a span, with the search index", 2, "{:,.0f} B".format),
        ("list", "list 50 traces", 3, amount),
        ("search", "search 20,000 spans for a rare word", 30, amount),
        ("statistics", "a project's counts, latency, tokens and cost", 2, amount),
        ("sessions", "list 50 sessions", 2, amount),
        ("body", "one span's body", 2, amount),
        ("open", "open a trace of 2,000 spans", 15, amount),
        ("start", "start", 10, amount),
        ("memory", "idle memory", 5, lambda size: f"{size / 1e6:.0f} MB"),
        ("list page", "the list is shown in a browser", 3, amount),
        ("trace page", "a trace of 2,000 spans is shown in a browser", 3, amount),
    ]:
        ratio = theirs[key] / ours[key]
        verdict = f"{target}" + ("" if ratio >= target else ", missed")
        yield f"| {title} | {shown(ours[key])} | {shown(theirs[key])} | {ratio:.1f} | {verdict} |"


def _rate(seconds):
    return f"{1 / seconds:,.0f} spans/s"
