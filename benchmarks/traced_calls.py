"""Each form of traced call, kind of handler and exporter, on many shapes of program and value."""

import sys
from functools import partial

from benchmarks import tracers
from benchmarks.measure import Row, amount, caller_and_process, in_new_process
from benchmarks.workloads import FORMS, SHAPES
lazy from benchmarks.environments import python_with

TITLE = "traced calls at ten times the size"
WORKS = FORMS | SHAPES
GENERAL_PEERS = (tracers.OTEL, "Langfuse", "Logfire", "`@traceable`")
HANDLER_PEERS = {
    "an inline handler": "OpenTelemetry's span processor",
    "a background handler": "OpenTelemetry's batch processor",
    "an async handler": "OpenTelemetry's batch processor",
    "`RunCollector`": "OpenTelemetry's in-memory exporter",
    "`ConsoleTracer`": "OpenTelemetry's console exporter",
}


def per_run(side, titles, scale=1, repeats=3):
    """One process gives all of a side's figures, since starting a peer takes longer than most of them."""
    sys.setrecursionlimit(10_000)
    figures, made = {}, 0
    with tracers.attached(side) as (tracer, _):
        for title in titles:
            program, size = WORKS[title]
            samples = []
            for _ in range(repeats + 1):
                work = program(tracer, size * scale)
                samples.append(caller_and_process(work.run, tracer.flush))
                made += work.runs
            assert tracer.count() == made, (side, title, tracer.count(), made)
            for measure in samples[0]:
                figures[f"{title}: {measure}"] = min(each[measure] for each in samples[1:]) / work.runs
    return figures


def apart(side, titles):
    """These take many times as long as the others, so they are timed once."""
    return in_new_process(partial(per_run, side, titles, repeats=1), python_with(tracers.REQUIREMENTS))


def rows(ours, peers, titles, shown, measure):
    def side(name):
        return partial(apart if name in tracers.INSTALLED_APART else per_run, name, list(titles))

    named = f"`{ours}`" if ours in tracers.EXPORTERS else ours
    sides = side(ours), {peer: side(peer) for peer in peers}
    return [
        Row(f"tracing {title} with {named}: {measure}", *sides, 2, figure=f"{title}: {measure}")
        for title in shown
    ]


# The caller does the same for every exporter, and has no part in the calls of other threads.
ON_CALLER = [title for title in WORKS if "threads" not in title]
HEARD = ["a function", "an async function", "a call from 1,000 tasks", "4,000 characters of English"]
ROWS = [
    *rows("OTLPTracer", GENERAL_PEERS, WORKS, ON_CALLER, "the caller's thread"),
    *rows("OTLPTracer", GENERAL_PEERS, WORKS, WORKS, "the whole process"),
    *rows("StoreTracer", GENERAL_PEERS, WORKS, SHAPES, "the whole process"),
    *rows("LangSmithTracer", ["`@traceable`"], WORKS, SHAPES, "the whole process"),
    *(
        row
        for handler, peer in HANDLER_PEERS.items()
        for row in rows(handler, [peer], HEARD, HEARD, "the whole process")
    ),
]


def table():
    """A larger tree or crowd has more runs, and a larger value makes each run larger."""
    yield "| the whole process, for | exporter | as it is | at ten times the size | growth |"
    yield "|---|---|--:|--:|--:|"
    for exporter in tracers.EXPORTERS:
        small, large = (in_new_process(partial(per_run, exporter, list(SHAPES), scale)) for scale in (1, 10))
        for title in SHAPES:
            before, after = (figures[f"{title}: the whole process"] for figures in (small, large))
            yield f"| {title} | `{exporter}` | {amount(before)} | {amount(after)} | {after / before:.1f} |"
