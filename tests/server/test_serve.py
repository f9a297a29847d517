"""`runtree serve` as a process: its start, its end, and faults."""

import os
import resource
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime

import httpx
import pytest

from runtree.server.retention import read_retention
from runtree.store.errors import StoreError
from runtree.store.opening import open_store
from runtree.store.paging import items
from runtree.store.remote import RemoteStore
from tests.server.samples import body_of, child, names, root, send
from tests.server.serving import eventually, serving
from tests.support import run_python


def failure(*words):
    result = run_python("-m", "runtree", "serve", *words, check=False)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    return result.stderr


def run_counts(db):
    with open_store(db) as store:
        return {trace.trace_id: trace.run_count for trace in items(store.traces)}


def test_it_says_how_to_send_to_it_and_stops_quietly(tmp_path):
    with serving(tmp_path / "traces.db", token="never-printed") as server:
        assert server.first_line == f"runtree is serving {tmp_path / 'traces.db'} at {server.url}\n"
        assert server.get("/healthz") == {"status": "ok"}
        server.process.send_signal(signal.SIGINT)
        printed = server.process.stdout.read()
        assert (server.process.wait(), server.log()) == (0, "")
    for variable in ("RUNTREE_DB", "LANGSMITH_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"):
        assert f"{variable}={server.url} " in printed
    assert "never-printed" not in printed
    with RemoteStore(server.url) as store, pytest.raises(StoreError, match=f"no answer from {server.url}"):
        store.projects()


def test_another_address_needs_a_token(tmp_path):
    assert "RUNTREE_TOKEN" in failure("--db", tmp_path / "traces.db", "--host", "0.0.0.0", "--port", 0)
    assert list(tmp_path.iterdir()) == []


def test_a_port_in_use(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is in use" in failure("--db", tmp_path / "traces.db", "--port", taken.getsockname()[1])


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    (path := tmp_path / "notes.txt").write_text("my notes")
    assert "notes.txt" in failure("--db", path, "--port", 0)
    assert path.read_text() == "my notes"


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM], ids=["kill", "terminate"])
def test_all_that_was_acknowledged_outlives_the_server(tmp_path, ending):
    acknowledged, lock = [], threading.Lock()

    def keep_sending(server):
        with suppress(httpx.TransportError):
            while True:
                top = root()
                send(server, top, child(top), child(top))
                with lock:
                    acknowledged.append(top.id)
                    if len(acknowledged) == 60:
                        server.process.send_signal(ending)

    with serving(tmp_path / "traces.db") as server, ThreadPoolExecutor(6) as pool:
        list(pool.map(keep_sending, [server] * 6))
    stored = run_counts(tmp_path / "traces.db")
    assert len(acknowledged) >= 60
    assert set(acknowledged) <= set(stored)
    assert set(stored.values()) == {3}


def test_a_full_disk_is_a_503_and_writing_resumes_when_there_is_room(tmp_path):
    acknowledged = []
    with serving(tmp_path / "traces.db") as server:
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (2_000_000, resource.RLIM_INFINITY))
        for _ in range(200):
            run = root(inputs={"noise": os.urandom(30_000).hex()})
            response = server.http.post("/api/entries", content=body_of(run))
            if response.status_code != 200:
                break
            assert response.json() == {"refused": []}
            acknowledged.append(run.id)
        assert (response.status_code, response.headers["retry-after"]) == (503, "5")
        assert response.json()["error"] in server.log()
        assert len(names(server, limit=200)) == len(acknowledged) > 0

        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        send(server, run)
        server.kill()
    assert set(run_counts(tmp_path / "traces.db")) == {*acknowledged, run.id}


def test_retention(tmp_path):
    with open_store(tmp_path / "traces.db") as store:
        old = {"start_us": 10**15, "end_us": 10**15 + 1}
        store.write([root("old", **old), root("failed", status="error", **old), root("new")])
    with serving(tmp_path / "traces.db", "--retention", "30 days, 10GB", "--keep-failed") as server:
        eventually(lambda: names(server) == ["new", "failed"])


@pytest.mark.parametrize(
    ("age", "is_cluster", "cutoff"),
    [
        ("30d", True, "2027-01-01T00:00Z"),
        ("30d", False, "2027-01-01T23:30Z"),
        ("1d", True, "2027-01-30T23:30Z"),
    ],
)
def test_a_cluster_with_a_long_retention_drops_whole_days(age, is_cluster, cutoff):
    now = datetime.fromisoformat("2027-02-01T00:30+01:00")
    assert read_retention(age, False).cutoff(now, is_cluster=is_cluster) == datetime.fromisoformat(cutoff)


def test_retention_repeats(tmp_path):
    with serving(tmp_path / "traces.db", "--retention", "1s") as server:
        send(server, root())
        eventually(lambda: names(server) == [])
