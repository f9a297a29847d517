import gzip
import itertools
import json
import uuid
from compression import zstd
from datetime import UTC, datetime

import langsmith
import pytest

from runtree.server.limits import NESTING
from tests.server.langsmith.sending import multipart, outline, run, stored, traces_of, without
from tests.support import run_python

USAGE = {"input_tokens": 10, "output_tokens": 5}


def post(server, *runs):
    response = server.http.post("/runs/batch", json={"post": runs})
    assert (response.status_code, response.json()) == (202, {"refused": []})


def test_info_needs_no_token_and_ingest_does(server):
    wrong = {"x-api-key": "wrong"}
    assert server.http.get("/api/v1/info", headers=wrong).json()["instance_flags"]["zstd_compression_enabled"]
    assert server.http.post("/runs", json=run("root"), headers=wrong).status_code == 401


@pytest.mark.parametrize(("encoding", "compress"), [("zstd", zstd.compress), ("gzip", gzip.compress)])
def test_a_compressed_multipart_body(server, project, encoding, compress):
    root = run("root", session_name=project)
    request = multipart(
        (f"post.{root['id']}", without(root, "inputs")),
        (f"post.{root['id']}.inputs", {"city": "Oslo"}),
        (f"attachment.{root['id']}.map", b"\x89PNG\r\n\0"),
        *((f"feedback.{root['id']}", {"run_id": root["id"], "key": key, "score": 1}) for key in "ab"),
    )
    headers = request["headers"] | {"Content-Encoding": encoding}
    assert server.http.post(
        "/runs/multipart", content=compress(request["content"]), headers=headers
    ).is_success
    [kept] = stored(server, root["id"])
    assert kept["inputs"] == {"city": "Oslo"}
    assert [event["data"] for event in kept["events"]] == [{"map": "<bytes: 7 bytes>"}]
    assert traces_of(server, project)["root"]["feedback"] == {"a": 1, "b": 1}


@pytest.mark.parametrize("names_trace", [True, False])
def test_any_order_and_repeats_give_one_tree(server, project, names_trace):
    for order in itertools.permutations(range(4)):
        root = run("root", session_name=project)
        step = run("step", root, at=0.1)
        model = run("model", step, at=0.2, run_type="llm", extra={"metadata": {"usage_metadata": USAGE}})
        ending = {key: model[key] for key in ("id", "trace_id", "dotted_order", "end_time")}
        operations = [("post", root), ("post", step), ("post", without(model, "end_time")), ("patch", ending)]
        for kind, fields in [operations[index] for index in order] * 2:
            fields = fields if names_trace else without(fields, "trace_id", "dotted_order")
            assert server.http.post("/runs/batch", json={kind: [fields]}).json() == {"refused": []}
        runs = stored(server, root["id"])
        assert outline(runs) == ["root", "  step", "    model"]
        assert ([run["status"] for run in runs], runs[0]["total_usage"]["total_tokens"]) == (["ok"] * 3, 15)
        assert {server.http.get(f"/api/traces/{each['id']}").status_code for each in (step, model)} == {404}


def test_runs_made_by_hand_with_the_client(server, client, project):
    root, model = uuid.uuid4(), uuid.uuid4()
    client.create_run("root", {"question": "Hi"}, "chain", id=root, project_name=project)
    request = {"messages": [{"role": "user", "content": "Hi"}], "model": "gpt-4o"}
    client.create_run("model", request, "llm", id=model, parent_run_id=root, project_name=project)
    assert [run["status"] for run in stored(server, root)] == ["running", "running"]
    reply = {"choices": [{"message": {"role": "assistant", "content": "Hello"}}]}
    client.update_run(model, outputs=reply | {"usage": {"prompt_tokens": 10, "completion_tokens": 5}})
    client.update_run(root, error="It went wrong", end_time=datetime.now(UTC))
    first, second = stored(server, root)
    assert (first["status"], first["inputs"]) == ("error", {"question": "Hi"})
    assert client.read_run(root).error == "It went wrong"
    assert second["outputs"] == {"role": "assistant", "content": "Hello"}
    assert second["usage"]["cost"] == pytest.approx(75e-6)


def test_a_project_may_be_created_first_and_named_by_its_id(server, client, project):
    created = client.create_project(project)
    assert client.read_project(project_name=project).id == created.id
    post(server, run("root", session_id=str(created.id)))
    assert list(traces_of(server, project)) == ["root"]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"id": "7"}, "id='7' is no UUID"),
        ({"start_time": "yesterday"}, "start_time='yesterday' is no time"),
        ({"parent_run_id": ["sk-proj-abcdefghijklmnopqrstuvwxyz0123"]}, "['[REDACTED]'] is no UUID"),
        ({"inputs": json.loads("[" * NESTING + "]" * NESTING)}, f"nested more than {NESTING} levels"),
    ],
)
@pytest.mark.parametrize("route", ["batch", "multipart"])
def test_a_bad_run_is_reported_and_the_others_are_kept(server, project, route, fault, reason):
    runs = [run(name, session_name=project) for name in ("before", "bad", "after")]
    runs[1] |= fault
    request = multipart(*((f"post.{each['id']}", each) for each in runs))
    response = server.http.post(f"/runs/{route}", **{"json": {"post": runs}} if route == "batch" else request)
    [refusal] = response.json()["refused"]
    assert response.status_code == 202
    assert refusal["name"] == ("post[1]" if route == "batch" else f"post.{runs[1]['id']}")
    assert reason in refusal["reason"]
    assert f"1 of 3 operations were refused, the first being {refusal['name']}" in server.log()
    assert set(traces_of(server, project)) == {"before", "after"}


@pytest.mark.parametrize(
    ("path", "request_", "status", "error"),
    [
        ("/runs", {"content": b"{"}, 400, "it is not JSON"),
        ("/runs", {"json": []}, 400, "must be a JSON object"),
        ("/runs", {"json": {"id": 5}}, 400, "the run: id=5 is no UUID"),
        ("/runs/batch", {"json": {"post": {"id": 1}}}, 400, 'the lists "post" and "patch"'),
        ("/runs/batch", {"json": {"post": [None]}}, 400, "a run is a JSON object"),
        ("/runs/batch", {"content": b"[" * 1_000_000}, 400, "nested too deeply"),
        ("/runs/batch", {"json": {"post": [0] * 100_001}}, 413, "more than 100,000 items"),
        ("/runs/multipart", {"json": {}}, 415, "multipart/form-data"),
        ("/runs/multipart", multipart() | {"content": b"--edge\r\nbroken"}, 400, "cannot be read"),
        ("/runs/multipart", multipart(("put.1", {})), 400, "starts with post, patch"),
        ("/runs/multipart", multipart(("post.1.inputs", b"{")), 400, "inputs: it is not JSON"),
        ("/feedback", {"json": {"run_id": str(uuid.NIL)}}, 400, "needs a key"),
        ("/feedback", {"json": {"key": "tone", "score": "high"}}, 400, "score='high' is no number"),
        ("/feedback", {"json": {"key": "tone"}}, 400, "run_id is missing"),
    ],
)
def test_a_request_with_nothing_to_keep_is_refused(server, path, request_, status, error):
    response = server.http.post(path, **request_)
    assert response.status_code == status
    assert error in response.json()["error"]


def test_odd_text_and_numbers_are_kept(server, project):
    root = run("a\0b", session_name=project, inputs={"n": float("nan"), "big": 10**30, "half": "\ud83d"})
    assert server.http.post("/runs", content=b"\xef\xbb\xbf" + json.dumps(root).encode()).is_success
    [kept] = stored(server, root["id"])
    assert (kept["name"], kept["inputs"]) == ("a␀b", {"n": "NaN", "big": str(10**30), "half": "\ufffd"})


def test_limited_tokens(server, project):
    def token(name, *options):
        made = run_python("-m", "runtree", "token", "add", name, "--db", server.db, *options)
        return {"x-api-key": next(word for word in made.stdout.split() if word.startswith("rt_"))}

    limited, writer = token(project, "--project", project), token(f"{project}-writer", "--write-only")
    theirs, ours = run("theirs", session_name=f"{project}-other"), run("ours", session_name="anywhere")
    post(server, theirs)
    feedback = server.http.post("/feedback", json={"run_id": theirs["id"], "key": "tone"}).json()
    assert server.http.post("/runs", json=ours, headers=limited).is_success
    for change in ({"name": "taken"}, theirs | {"name": "taken"}):
        assert server.http.patch(f"/runs/{theirs['id']}", json=change, headers=limited).status_code == 400

    def names(**query):
        return [
            run["name"] for run in server.http.post("/runs/query", json=query, headers=limited).json()["runs"]
        ]

    assert names() == names(id=[ours["id"], theirs["id"]]) == ["ours"]
    assert names(trace=theirs["id"]) == names(parent_run=theirs["id"]) == []
    assert [each["name"] for each in server.http.get("/sessions", headers=limited).json()] == [project]
    assert server.http.get("/feedback", headers=limited).json() == []
    for path in (f"/runs/{theirs['id']}", f"/api/v2/runs/{theirs['id']}", f"/feedback/{feedback['id']}"):
        assert server.http.get(path, headers=limited).status_code == 404
        assert server.http.get(path, headers=writer).status_code == 403
    assert server.http.get("/sessions", headers=writer).status_code == 403
    client = langsmith.Client(api_url=server.url, api_key=writer["x-api-key"], auto_batch_tracing=False)
    assert client.read_project(project_name=project, include_stats=True).run_count is None
    client.close()
