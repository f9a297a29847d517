"""Three nodes with one replica, and two servers behind nginx."""

import json
import os
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import pytest
from msgspec.structs import replace

from runtree import Filter, open_store
from runtree.model.entries import ABANDONED_SECONDS, FeedbackEntry, Heartbeat, TextEntry
from runtree.store.paging import items
from tests.cluster.deployment import deployed
from tests.server.langsmith.sending import outline, run, stored, without
from tests.server.live import listening
from tests.server.samples import add_token, body_of, child, names, own_project, root, send
from tests.server.serving import eventually
from tests.support import run_python, write_program

pytestmark = pytest.mark.slow

PROGRAM = """
import sys, runtree

@runtree.trace
def answer(): ...

for _ in range(int(sys.argv[1])):
    answer()
print(runtree.flush(timeout=float(sys.argv[2])))
"""


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with deployed(tmp_path_factory.mktemp("deployment")) as deployment:
        yield deployment


@pytest.fixture
def deployment(shared):
    shared.restore()
    return shared


def test_every_index_has_a_replica(deployment):
    send(deployment.balancer, root())
    indices = deployment.cluster.get("/_cat/indices/runtree*", format="json")
    assert {index["rep"] for index in indices} == {"1"}


def test_a_token_is_added_and_revoked_through_one_server_and_used_on_the_other(deployment):
    first, second = deployment.servers

    def token(*words):
        return run_python("-m", "runtree", "token", *words, "--db", first.url, env=deployment.key).stdout

    key = {"x-api-key": token("add", "ci").strip()}
    send(second, root(), headers=key)
    with listening(second, headers=key) as listener:
        token("revoke", "ci")
        assert listener.next("nothing") is None
    assert second.http.get("/api/traces", headers=key).status_code == 401


def test_heartbeats_to_one_server_keep_a_run_alive_on_the_other(deployment):
    (first, second), project = deployment.servers, own_project()
    send(first, *(root(name, end_us=None, writer=name, project=project) for name in ("alive", "dead")))

    def abandoned():
        send(first, Heartbeat("alive"))
        time.sleep(1)
        return names(second, project=project, status="abandoned")

    assert eventually(abandoned, 3 * ABANDONED_SECONDS) == ["dead"]
    assert names(second, project=project, status="running") == ["alive"]


def test_the_live_feed_and_deletions_cross_servers(deployment):
    first, second = deployment.servers
    model = root("model", run_type="chat_model", end_us=None, project=own_project())
    with (
        listening(second, project=model.project, trace_id=model.id) as direct,
        listening(deployment.balancer, project=model.project) as balanced,
    ):
        send(first, model)
        assert direct.next_names() == balanced.next_names() == ["model"]
        send(first, TextEntry(model.id, model.span_id, 0, 0, "Hello", model.project))
        assert direct.next("text")["text"] == "Hello"
        assert first.http.delete(f"/api/traces/{model.id}").status_code == 200
        for listener in (direct, balanced):
            assert [gone["trace_id"] for gone in listener.next("changes", "deleted")["deleted"]] == [model.id]
    late = second.http.post("/api/entries", content=body_of(child(model))).json()
    assert [refusal["reason"] for refusal in late["refused"]] == ["its trace was deleted"]
    assert second.http.get(f"/api/traces/{model.id}").status_code == 404


def test_a_viewer_resumes_on_another_server(deployment):
    (first, second), project = deployment.servers, own_project()
    with listening(first, project=project) as listener:
        cursor = listener.last_id
    send(first, root("missed", project=project))
    with listening(second, headers={"last-event-id": cursor}, project=project) as listener:
        assert ([trace["name"] for trace in listener.first["traces"]] or listener.next_names()) == ["missed"]


def test_langsmiths_runs_find_their_parent_and_project_through_the_other_server(deployment):
    (first, second), project = deployment.servers, own_project()
    session_id = first.http.post("/sessions", json={"name": project}).json()["id"]
    top = run("root", session_id=session_id)
    step = run("step", top, at=0.1, session_id=session_id)
    early = without(run("model", step, at=0.2, session_id=session_id), "trace_id", "dotted_order")
    for server, fields in [(second, early), (first, step), (second, top)]:
        assert server.http.post("/runs", json=fields).json() == {"refused": []}
    assert outline(stored(first, top["id"])) == ["root", "  step", "    model"]
    assert names(first, project=project) == ["root"]


def test_a_file_is_copied_in(deployment, tmp_path):
    tops = [root(project=project) for project in [own_project()] for _ in range(400)]
    with open_store(tmp_path / "traces.db") as store:
        store.write([*tops, *map(child, tops), FeedbackEntry(tops[0].id, tops[0].id, "tone", 1, score=1)])
        key = {"x-api-key": add_token(store, "from the file")}
    command = "-m", "runtree", "copy", tmp_path / "traces.db", deployment.cluster.address, "--json"
    counts = {"traces": 400, "runs": 800, "feedback": 1, "tokens": 1, "deleted": 0, "faults": 0}
    for present in (0, 400):
        assert json.loads(run_python(*command).stdout) == counts | {"present": present, "revoked": 0}
    tree = deployment.balancer.http.get(f"/api/traces/{tops[0].id}", headers=key).json()
    assert (len(tree["runs"]), tree["trace"]["feedback"]) == (2, {"tone": 1})


def test_with_the_whole_cluster_down_clients_deliver_later(deployment, tmp_path):
    balancer, project = deployment.balancer, own_project()
    send(balancer, root("before", project=project))
    env = deployment.key | {"RUNTREE_PROJECT": project, "RUNTREE_SPOOL": str(tmp_path / "spool")}
    program = write_program(tmp_path, PROGRAM)

    def flushes(db, runs, seconds):
        return run_python(program, runs, seconds, env=env | {"RUNTREE_DB": db}).stdout == "True\n"

    for pid in deployment.cluster.pids:
        os.kill(pid, signal.SIGKILL)
    for response in [
        balancer.http.post("/api/entries", content=body_of(root())),
        balancer.http.post("/runs", json=run("root")),
        *(balancer.http.get(path) for path in ("/api/traces", "/api/live", "/readyz")),
    ]:
        assert (response.status_code, response.headers["retry-after"]) == (503, "5")
    assert all(balancer.http.get(path).is_success for path in ("/healthz", "/metrics"))
    assert not any(flushes(db, 20, 1) for db in (balancer.url, deployment.cluster.address))

    deployment.restore()
    assert all(flushes(db, 1, 120) for db in (balancer.url, deployment.cluster.address))
    assert Counter(names(balancer, project=project)) == {"before": 1, "answer": 42}


class Load:
    """Writers that send a trace's start and then its end, each until it is acknowledged, and a reader."""

    def __init__(self, balancer):
        self.project, self.acknowledged, self.reads = own_project(), [], []
        self._balancer, self._stopping = balancer, threading.Event()

    @contextmanager
    def running(self):
        with ThreadPoolExecutor(5) as pool:
            self._jobs = [pool.submit(job) for job in [self._read, *[self._write] * 4]]
            try:
                yield self
            finally:
                self._stopping.set()
        for job in self._jobs:
            job.result()

    def goes_on(self):
        writes, reads = len(self.acknowledged), self.reads.count(200)

        def has_gone_on():
            assert not [job.result() for job in self._jobs if job.done()]
            return len(self.acknowledged) >= writes + 200 and self.reads.count(200) >= reads + 10

        eventually(has_gone_on, 180)

    def _write(self):
        while not self._stopping.is_set():
            tops = [root(project=self.project, outputs={"output": "done"}) for _ in range(10)]
            usage = {"input_tokens": 3, "output_tokens": 4, "total_tokens": 7}
            calls = [child(top, run_type="llm", usage=usage) for top in tops for _ in range(2)]
            for entries in ([replace(top, end_us=None, outputs=None) for top in tops], calls, tops):
                eventually(partial(self._is_taken, body_of(*entries)), 180)
            self.acknowledged += [top.id for top in tops]

    def _is_taken(self, body):
        response = self._balancer.http.post("/api/entries", content=body)
        assert response.status_code in (429, 502, 503, 504) or response.json() == {"refused": []}
        return response.is_success

    def _read(self):
        while not self._stopping.wait(0.1):
            known = self.acknowledged[-20:]
            if known:
                response = self._balancer.http.get("/api/traces", params={"trace_id": known})
                assert not response.is_success or [t["run_count"] for t in response.json()["traces"]] == [
                    3
                ] * len(known)
                self.reads.append(response.status_code)

    def check_nothing_is_lost_or_doubled(self, address):
        with open_store(address) as store:
            traces = list(items(partial(store.traces, Filter(project=self.project))))
            runs = Counter(each.trace_id for each in items(partial(store.runs, Filter(project=self.project))))
        assert sorted(trace.trace_id for trace in traces) == sorted(self.acknowledged)
        assert {(trace.status, trace.run_count, trace.total_tokens) for trace in traces} == {("ok", 3, 14)}
        assert runs == dict.fromkeys(self.acknowledged, 3)


@pytest.mark.parametrize("role", ["follower", "manager"])
def test_under_load_a_node_and_a_server_are_killed(deployment, role):
    cluster = deployment.cluster
    [manager] = cluster.get("/_cat/cluster_manager", format="json")
    number = int(manager["node"].removeprefix("node-")) - 1
    with Load(deployment.balancer).running() as load:
        load.goes_on()
        os.kill(cluster.pids[number if role == "manager" else number - 1], signal.SIGKILL)
        deployment.servers[0].kill()
        load.goes_on()
    print("answers to reads:", Counter(load.reads))
    assert cluster.get("/_cluster/health")["number_of_nodes"] == 2
    load.check_nothing_is_lost_or_doubled(cluster.address)
