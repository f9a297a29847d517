"""Each command and each kind of route, on two inputs of each shape, at one size and at ten times it.

A command's CPU time includes its interpreter's start. A route is called in this process, with no socket.
"""

import asyncio
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from itertools import groupby

import httpx

from benchmarks import agent_requests
from benchmarks.measure import amount
from benchmarks.trace_shapes import PROJECT, SHAPES
from runtree.server import create_app
from runtree.wire import records

TITLE = "each command and route at ten times the size"
MOST_GROWTH = 12
_NOISE_SECONDS = 0.005


def command_seconds(folder, *words):
    def spent():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before, environment = spent(), os.environ | {"RUNTREE_DB": "traces.db"}
    command = [sys.executable, "-m", "runtree", *words]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
    return spent() - before


def commands(folder, a, b):
    with open(f"{folder}/input.jsonl", "wb") as file:
        file.write(records.body_of(map(records.encode, a + b)))
    a_id, b_id = a[0].trace_id, b[0].trace_id
    for title, words in {
        "import": "input.jsonl",
        "ls": "",
        "search": "exception",
        "stats": "--by model",
        "show": a_id,
        "show --json": a_id,
        "diff": f"{a_id} {b_id}",
        "export": "",
        "copy": "traces.db copy.db",
        "rm": f"{a_id} --yes",
        "prune": "--older-than 1s --yes",
    }.items():
        yield f"`{title}`", command_seconds(folder, *title.split(), *words.split())


def _posts(requests):
    return [("POST", path, {"headers": headers, "content": body}) for path, headers, body in requests]


def _by_trace(runs):
    return [list(trace) for _, trace in groupby(runs, lambda run: run.trace_id)]


def requests_of(a, b, c):
    """Those that read are asked twice, and the quicker counts."""
    own = records.body_of(map(records.encode, a))
    trace, last = f"/api/traces/{a[0].trace_id}", [run for run in a if run.trace_id == a[0].trace_id][-1]
    feedback = {"id": last.id, "run_id": last.id, "key": "right", "score": 1}
    reads = {
        "list traces": "/api/traces",
        "list runs": "/api/runs",
        "list threads": "/api/threads",
        "list projects": "/api/projects",
        "search": "/api/traces?q=exception",
        "statistics": "/api/stats?by=model&by=time",
        "a tree": trace,
        "a live tree": f"{trace}/blocks",
        "one body": f"{trace}/bodies?span_id={last.span_id}",
        "a trace as JSON": f"{trace}/json",
        "a trace as Markdown": f"{trace}/markdown",
        "a trace as HTML": f"{trace}/html",
        "compare": f"/api/compare?a={a[0].trace_id}&b={b[0].trace_id}",
        "LangSmith's run": f"/runs/{last.id}",
        "LangSmith's feedback": f"/feedback/{last.id}",
    }
    return {
        "ingest entries": _posts([("/api/entries", {"content-type": records.CONTENT_TYPE}, own)]),
        "ingest by LangSmith's route": _posts(agent_requests.langsmith(_by_trace(b), PROJECT)),
        "ingest by OTLP": _posts(agent_requests.otlp([c], PROJECT)),
        "give feedback": [("POST", "/api/feedback", {"json": feedback})],
        **{title: [("GET", path, {})] for title, path in reads.items()},
        "LangSmith's query": [("POST", "/runs/query", {"json": {"trace": a[0].trace_id}})],
        "delete a trace": [("DELETE", trace, {})],
    }


async def routes(folder, *inputs):
    app, seconds = create_app(f"{folder}/served.db"), defaultdict(list)
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1") as client:
        for title, requests in requests_of(*inputs).items():
            for _ in range(2 if requests[0][0] == "GET" else 1):
                began = time.process_time()
                for method, path, options in requests:
                    reply = await client.request(method, path, **options)
                    assert reply.is_success, (title, reply.text)
                seconds[title].append(time.process_time() - began)
    app.state.backend.close()
    app.state.backend.store.close()
    return {title: min(times) for title, times in seconds.items()}


def measure(shape, scale):
    a, b, c = (shape(scale, seed) for seed in range(3))
    with tempfile.TemporaryDirectory() as folder:
        return dict(commands(folder, a, b)) | asyncio.run(routes(folder, a, b, c))


def _cell(small, large):
    is_missed = large > MOST_GROWTH * small + _NOISE_SECONDS
    return f"{amount(small)}, {amount(large)}" + ", missed" * is_missed


def table():
    measure(next(iter(SHAPES.values())), 1)  # loads what the routes import at their first call
    columns = [(measure(shape, 1), measure(shape, 10)) for shape in SHAPES.values()]
    yield f"| CPU time at this size, and at ten times it | {' | '.join(SHAPES)} |"
    yield "|---|" + "--:|" * len(SHAPES)
    for title in columns[0][0]:
        yield f"| {title} | {' | '.join(_cell(small[title], large[title]) for small, large in columns)} |"
