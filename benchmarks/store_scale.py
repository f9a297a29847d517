"""The SQLite store alone, at one size and at ten times it.

For a million runs: python -m benchmarks.store_scale
"""

import argparse
import os
import tempfile
import time
from itertools import batched, chain, islice

from msgspec import structs

from benchmarks import agent_traces
from benchmarks.measure import amount, cpu_seconds
from runtree import Filter, open_store

TITLE = "the store alone at ten times the size"
BATCH = 500
MARKED = "quokka"  # in as many traces at either size, as an order number would be
MOST_GROWTH = 3


def marked(traces, every):
    for number, entries in enumerate(traces):
        if number % every == 0:
            entries[-1].outputs = {"output": f"{entries[-1].outputs} {MARKED}"}
        yield entries


def fill(store, runs):
    """Returns the CPU seconds that `write` took for each run."""
    traces = marked(agent_traces.traces(runs // 10), every=runs // 100)
    seconds = 0
    for batch in batched(islice(chain.from_iterable(traces), runs), BATCH, strict=False):
        started = time.process_time()
        assert store.write(batch) == []
        seconds += time.process_time() - started
    return seconds / runs


def queries(store):
    large, huge = agent_traces.large_trace(2_000), agent_traces.large_trace(20_000)
    for batch in batched(large + huge, BATCH, strict=False):
        store.write(batch)
    call = next(run for run in huge if run.usage)
    more = (structs.replace(call, id=None, span_id=f"{number:016x}") for number in range(1, 100))
    return {
        "list 50 traces": store.traces,
        "list 50 traces with errors": lambda: store.traces(Filter(has_error=True)),
        "list 50 model runs": lambda: store.runs(Filter(run_type="chat_model")),
        "search for a word in 10 traces": lambda: store.traces(Filter(q=MARKED)),
        "find 8 traces by a word in every 500th": lambda: store.traces(
            Filter(q=agent_traces.RARE_WORD), limit=8
        ),
        "search for a common word": lambda: store.traces(Filter(q="python")),
        "search for a Chinese word": lambda: store.traces(Filter(q="解释")),
        "open a trace of 2,000 runs": lambda: store.tree(large[0].trace_id),
        "add a run to a trace of 20,000": lambda: store.write([next(more)]),
    }


def measure(runs):
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "traces.db")
        with open_store(path) as store:
            seconds = {"write a run": fill(store, runs)}
        size = os.path.getsize(path) / runs
        with open_store(path) as store:
            return seconds | {title: cpu_seconds(work) for title, work in queries(store).items()}, size


def table(runs=40_000):
    (small, small_bytes), (large, large_bytes) = measure(runs), measure(10 * runs)
    yield f"| CPU time to | at {runs:,} runs | at {10 * runs:,} | ratio |\n|---|--:|--:|--:|"
    for title, seconds in small.items():
        ratio = large[title] / seconds
        verdict = f"{ratio:.1f}" + ", missed" * (ratio > MOST_GROWTH)
        yield f"| {title} | {amount(seconds)} | {amount(large[title])} | {verdict} |"
    yield f"| bytes a run | {small_bytes:,.0f} | {large_bytes:,.0f} | {large_bytes / small_bytes:.1f} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100_000, help="the smaller size (default: 100000)")
    print(*table(parser.parse_args().runs), sep="\n")
