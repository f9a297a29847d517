"""Nothing that one server remembers may matter to another on the same store."""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.server.langsmith.sending import outline, run, stored, traces_of, without
from tests.server.serving import serving


@pytest.fixture(scope="module")
def servers(server):
    with serving(server.db, token=server.token) as other:
        yield server, other


def send(server, kind, fields):
    assert server.http.post("/runs/batch", json={kind: [fields]}).json() == {"refused": []}


def unplaced(fields):
    return without(fields, "trace_id", "dotted_order")


def test_a_run_may_reach_one_before_its_parent_reaches_the_other(servers, project):
    root = run("root", session_name=project)
    step = run("step", root, at=0.1)
    send(servers[0], "post", unplaced(run("model", step, at=0.2)))
    send(servers[0], "patch", {"id": step["id"], "outputs": {"answer": 42}})
    for fields in (root, step):
        send(servers[1], "post", fields)
    runs = stored(servers[0], root["id"])
    assert (outline(runs), runs[1]["outputs"]) == (["root", "  step", "    model"], {"answer": 42})
    assert list(traces_of(servers[0], project)) == ["root"]


def test_a_project_that_one_created_is_known_to_the_other(servers, project):
    created = servers[0].http.post("/sessions", json={"name": project}).json()
    assert servers[1].get(f"/sessions/{created['id']}") == created
    send(servers[1], "post", run("root", session_id=created["id"]))
    assert list(traces_of(servers[0], project)) == ["root"]


def test_runs_that_reach_both_at_once_make_one_tree(servers, project):
    chance = random.Random(7)
    with ThreadPoolExecutor(8) as pool:
        for number in range(15):
            runs = [run(f"root{number}", session_name=project)]
            for index in range(7):
                runs.append(run(f"step{index}", chance.choice(runs[-2:]), at=(index + 1) / 10))
            shuffled = map(unplaced, chance.sample(runs, len(runs)))
            list(pool.map(send, itertools.cycle(servers), itertools.repeat("post"), shuffled))
            assert {each["id"] for each in stored(servers[0], runs[0]["id"])} == {each["id"] for each in runs}
    assert len(traces_of(servers[1], project)) == 15
