"""`runtree serve` on OpenSearch, through HTTP and by the clock. For options: python -m benchmarks.cluster -h

The nodes, the server and the senders share this machine, so it cannot show what more machines would gain.
"""

import argparse
import statistics
import tempfile
import time
from collections import Counter, deque
from compression import zstd
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import batched, chain, count, islice
from pathlib import Path
from unittest import mock

import psutil

from benchmarks import agent_requests, agent_traces, phoenix
from benchmarks.backends import Phoenix, Runtree
from benchmarks.measure import amount
from benchmarks.servers import PROJECT, SENDERS, TRACES, ingest_seconds
from benchmarks.store_scale import MARKED, MOST_GROWTH, marked
from runtree import open_store
from runtree.store.opensearch.cluster import Cluster
from runtree.wire import records
from tests.cluster.nodes import running_cluster

TITLE = "an OpenSearch cluster"
BATCH = 512  # runs, as in an OTLP request
ROUNDS = 2
ASKS = 20  # of each query, after as many that warm it up


def entry_requests(runs):
    """As StoreTracer sends runs that have ended."""
    headers = {"Content-Type": records.CONTENT_TYPE, "Content-Encoding": "zstd"}
    for batch in batched(runs, BATCH, strict=False):
        yield "/api/entries", headers, zstd.compress(records.body_of(map(records.encode, batch)), 1)


def send_all(send, requests):
    with ThreadPoolExecutor(SENDERS) as senders:
        deque(senders.map(lambda request: send(*request), requests, buffersize=2 * SENDERS), 0)


def address_of(cluster, prefix):
    return f"{cluster.address.rpartition('/')[0]}/{prefix}?shards=3"


@contextmanager
def new_store(cluster, prefix):
    """Its indices are made before the clock starts."""
    with open_store(address := address_of(cluster, prefix)) as store:
        store.write(next(agent_traces.traces(1, seed="first")))
    yield address
    cluster.request("DELETE", f"/{prefix}.*")


def stored_documents(cluster, traces):
    """The last version of each run's and trace's document. Writing them also warms the nodes up."""
    with (
        new_store(cluster, "model") as address,
        open_store(address) as store,
        mock.patch.object(Cluster, "write", autospec=True, side_effect=Cluster.write) as spy,
    ):
        for batch in batched(chain.from_iterable(traces), BATCH, strict=False):
            store.write(batch)
    writes = (write for call in spy.call_args_list for write in call.args[1])
    return {write.key: write.source for write in writes if ".runs." in write.key.index_name}


def bulk_seconds(cluster, documents, traces, prefix):
    """With nothing read first, and no catalog or log of changes."""
    lines = []
    for key, source in documents.items():
        where = {"_index": key.index_name.replace("model", prefix), "_id": key.id, "routing": key.routing}
        lines.append(b"%b\n%b\n" % (records.encode({"index": where}), records.encode(source)))
    requests = [[b"".join(batch)] for batch in batched(lines, BATCH, strict=False)]

    def send(body):
        headers = {"Content-Type": "application/x-ndjson"}
        assert not cluster.request("POST", "/_bulk?filter_path=errors", body=body, headers=headers)["errors"]

    with new_store(cluster, prefix):
        began = time.perf_counter()
        send_all(send, requests)
        cluster.request("POST", f"/{prefix}.*/_refresh")
        return (time.perf_counter() - began) / sum(map(len, traces))


def served_seconds(cluster, requests, traces, prefix):
    with new_store(cluster, prefix) as address, Runtree(None, address).running() as backend:
        return ingest_seconds(backend, requests, traces)


def ingest_table(cluster, traces, phoenix_seconds):
    """The sides take turns, and each has its best round."""
    sides = {
        "prepared bulk requests": partial(bulk_seconds, cluster, stored_documents(cluster, traces)),
        **{
            f"`runtree serve`, {route}": partial(served_seconds, cluster, list(requests))
            for route, requests in [
                ("runtree's route", entry_requests(chain.from_iterable(traces))),
                ("OTLP", agent_requests.otlp(traces, PROJECT)),
                ("LangSmith's route", agent_requests.langsmith(traces, PROJECT)),
            ]
        },
    }
    prefixes = map("ingest-{}".format, count())
    rounds = [{title: side(traces, next(prefixes)) for title, side in sides.items()} for _ in range(ROUNDS)]
    best = {title: min(each[title] for each in rounds) for title in sides}
    bulk = best.pop("prepared bulk requests")
    yield "| ingest until queryable | runs/s | of bulk (target 0.5) | of Phoenix (target 10) |"
    yield "|---|--:|--:|--:|"
    yield f"| prepared bulk requests | {1 / bulk:,.0f} | | |"
    yield f"| Phoenix on SQLite, OTLP | {1 / phoenix_seconds:,.0f} | | |"
    for title, seconds in best.items():
        of_bulk, of_phoenix = bulk / seconds, phoenix_seconds / seconds
        verdicts = f"{of_bulk:.2f}{_missed(of_bulk < 0.5)} | {of_phoenix:.1f}{_missed(of_phoenix < 10)}"
        yield f"| {title} | {1 / seconds:,.0f} | {verdicts} |"


def fill(cluster, backend, runs):
    """Returns the CPU seconds for each run, of the server and of all nodes."""

    def spent():
        groups = [backend.pid], cluster.pids
        return [sum(sum(psutil.Process(pid).cpu_times()[:2]) for pid in pids) for pids in groups]

    before, traces = spent(), marked(agent_traces.traces(runs // 10), every=runs // 100)
    send_all(backend.send, entry_requests(islice(chain.from_iterable(traces), runs)))
    for step in ("_refresh", "_flush"):
        cluster.request("POST", f"/{step}")
    return [(now - then) / runs for then, now in zip(before, spent(), strict=True)]


def query_seconds(backends, path, query, fresh):
    """Each one's median. They take turns, so that neither pays alone for the JVM's compiling."""
    times = {backend: [] for backend in backends}
    for _ in range(2 * ASKS):
        for backend in backends:
            if fresh:
                send_all(backend.send, entry_requests(next(fresh)))
            began = time.perf_counter()
            reply = backend.get(path, **query)
            times[backend].append(time.perf_counter() - began)
            assert reply.get("traces") or reply.get("runs")
    return [statistics.median(each[ASKS:]) for each in times.values()]


def query_rows(backends, opening):
    listing, fresh = "/api/traces", agent_traces.traces(8 * ASKS, seed="fresh", days=0)
    for title, *question in [
        ("list 50 traces", listing, {"project": PROJECT}, None),
        ("list 50 traces with errors", listing, {"has_error": "true"}, None),
        ("search for a word in 10 traces", listing, {"q": MARKED}, None),
        ("search for a word in every 500th trace", listing, {"q": agent_traces.RARE_WORD}, None),
        ("search for a common word", listing, {"q": "python"}, None),
        ("open a trace of 2,000 runs", opening, {}, None),
        ("list 50 traces, just after a write", listing, {"project": PROJECT}, fresh),
        ("search for a word in 10 traces, just after a write", listing, {"q": MARKED}, fresh),
    ]:
        small, large = query_seconds(backends, *question)
        verdict = f"{large / small:.1f}{_missed(large / small > MOST_GROWTH)}"
        yield f"| {title} | {amount(small)} | {amount(large)} | {verdict} |"


def runs_by_shard(cluster):
    query = {"query": {"term": {"kind": "run"}}}
    paths = (f"/large.runs.*/_count?preference=_shards:{shard}" for shard in range(3))
    return [cluster.request("POST", path, json=query)["count"] for path in paths]


def shards_touched(cluster, work):
    """By index, from the nodes' own counts of gets and searches."""

    def reads():
        indices = cluster.get("/large.*/_stats/get,search", level="shards")["indices"]
        return {
            (name, shard): sum(copy["get"]["total"] + copy["search"]["query_total"] for copy in copies)
            for name, index in indices.items()
            for shard, copies in index["shards"].items()
        }

    before = reads()
    work()
    return Counter(name for (name, shard), total in reads().items() if total > before[name, shard])


def growth_table(cluster, runs):
    trace = agent_traces.large_trace(2000)
    opening = f"/api/traces/{trace[0].trace_id}"
    with (
        Runtree(None, address_of(cluster, "small")).running() as small,
        Runtree(None, address_of(cluster, "large")).running() as large,
    ):
        for backend in (small, large):
            send_all(backend.send, entry_requests(trace))
        fill(cluster, small, runs)
        server_cpu, nodes_cpu = fill(cluster, large, 10 * runs)
        yield f"| time to | at {runs:,} runs | at {10 * runs:,} | ratio (at most 3) |\n|---|--:|--:|--:|"
        yield from query_rows([small, large], opening)
        touched = shards_touched(cluster, partial(large.get, opening))
    shards, sizes = runs_by_shard(cluster), cluster.get("/large.*/_stats/store")
    size = sizes["_all"]["primaries"]["store"]["size_in_bytes"]
    yield f"\n| at {10 * runs:,} runs | measured |\n|---|--:|"
    yield f"| runs in each shard | {'; '.join(f'{each:,}' for each in shards)} |"
    indices = f"{len(touched)} of {len(sizes['indices'])} indices"
    yield f"| opening a trace reads | {touched.total()} shards, in {indices} |"
    yield f"| disk for a run, in one copy | {size / sum(shards):,.0f} B |"
    yield f"| the server's CPU for a run | {amount(server_cpu)} |"
    yield f"| OpenSearch's CPU for a run, in all copies | {amount(nodes_cpu)} |"


def phoenix_seconds(traces):
    phoenix.install()
    with tempfile.TemporaryDirectory() as folder, Phoenix(Path(folder)).running() as backend:
        return ingest_seconds(backend, agent_requests.otlp(traces, PROJECT), traces)


def table(nodes=3, runs=100_000, traces=TRACES, only=None):
    sample = list(agent_traces.traces(traces, days=0))  # live runs go to one day's index
    theirs = only != "growth" and phoenix_seconds(sample)  # before the nodes take any of the cores
    with running_cluster(nodes, "2g") as cluster:
        yield f"Nodes: {nodes}, with heaps of 2 GB. Shards: 3. Replicas: {min(nodes - 1, 1)}.\n"
        if only != "growth":
            yield from ingest_table(cluster, sample, theirs)
            yield ""
        if only != "ingest":
            yield from growth_table(cluster, runs)


def _missed(is_missed):
    return ", missed" * is_missed


def main():
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("--nodes", type=int, choices=(1, 3), help="three keep one replica (default: 3)")
    parser.add_argument("--runs", type=int, help="the smaller of the two sizes (default: 100000)")
    parser.add_argument("--traces", type=int, help=f"of about ten runs, to time ingest (default: {TRACES})")
    parser.add_argument("--only", choices=("ingest", "growth"))
    for line in table(**vars(parser.parse_args())):
        print(line, flush=True)


if __name__ == "__main__":
    main()
