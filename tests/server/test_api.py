"""runtree's own API, through a real server."""

import json
import re
import uuid

import pytest
from openapi_spec_validator import validate

from runtree.model.entries import TextEntry
from runtree.wire import records
from tests.server.samples import body_of, child, names, own_project, root, send
from tests.server.serving import serving

SECRET = "sk-proj-" + "Ab3dEf6hIj9kLm2n" * 3


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("api") / "traces.db") as server:
        yield server
        assert server.log() == ""


def test_a_trace_is_listed_and_opened_without_bodies(server):
    top = root(project=own_project(), inputs={"question": "which zebrafish?"})
    step = child(top, outputs={"output": 7})
    send(server, step, top, step)

    page = server.get("/api/traces", project=top.project, q="zebrafish", limit=5)
    [trace] = page["traces"]
    assert page["next"] is None
    assert [trace[key] for key in ("trace_id", "name", "status", "run_count")] == [top.id, "answer", "ok", 2]
    runs = server.get(f"/api/traces/{top.id.upper()}")["runs"]
    assert [(run["name"], "outputs" in run) for run in runs] == [("answer", False), ("step", False)]
    [body] = server.get(f"/api/traces/{top.id}/bodies", span_id=step.span_id)["runs"]
    assert body["outputs"] == {"output": 7}
    assert len(server.get(f"/api/traces/{top.id}/bodies")["runs"]) == 2


def test_pages_follow_their_cursor(server):
    project = own_project()
    send(server, *(root(f"n{number}", project=project, start_us=number + 1) for number in range(5)))
    first = server.get("/api/traces", project=project, limit=3, cursor="")
    assert [trace["name"] for trace in first["traces"]] == ["n4", "n3", "n2"]
    assert names(server, project=project, limit=3, cursor=first["next"]) == ["n1", "n0"]


def test_the_other_queries(server):
    project = own_project()
    top = root(project=project, metadata={"thread_id": "t1", "tier": "gold"})
    call = child(top, run_type="chat_model", end_us=None, model="m1")
    cursor = server.get("/api/changes")["cursor"]
    send(server, top, call, TextEntry(top.id, call.span_id, 0, 0, "Hel", project))

    assert [run["name"] for run in server.get("/api/runs", project=project, model="m1")["runs"]] == ["step"]
    assert [each["thread_id"] for each in server.get("/api/threads", project=project)["threads"]] == ["t1"]
    [group] = server.get("/api/stats", project=project, by=["name", "metadata.tier"])["groups"]
    assert (group["keys"], group["count"]) == (["answer", "gold"], 1)
    assert project in [each["name"] for each in server.get("/api/projects")["projects"]]
    assert server.get("/api/locate", prefix=top.id[:-2])["found"][0]["trace_id"] == top.id
    assert server.get(f"/api/traces/{top.id}/texts") == {call.span_id: "Hel"}
    changes = server.get("/api/changes", cursor=cursor, project=project)
    assert [trace["trace_id"] for trace in changes["traces"]] == [top.id]


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/api/traces?colour=red", 400, "'colour' is no filter"),
        ("/api/traces?limit=many", 400, "limit"),
        ("/api/traces?limit=-1", 400, "limit"),
        ("/api/traces?since=soon", 400, "since='soon'"),
        ("/api/traces?cursor=%22+OR+1", 400, "cursor"),
        ("/api/changes?cursor=nonsense", 400, "cursor"),
        ("/api/live?cursor=nonsense", 400, "cursor"),
        ("/api/stats?by=colour", 400, "colour"),
        ("/api/stats?of=things", 400, "things"),
        ("/api/locate?prefx=ab", 400, "'prefx' is no parameter"),
        ("/api/traces/abc", 404, "whole id"),
        (f"/api/traces/{uuid.UUID(int=1)}", 404, "there is no trace"),
        ("/api/nothing", 404, "/api/nothing"),
    ],
)
def test_a_wrong_query_is_told_why(server, path, status, cause):
    response = server.http.get(path)
    assert response.status_code == status
    assert cause in response.json()["error"]


def test_bad_entries_are_reported_by_index_and_the_rest_are_kept(server):
    project = own_project()
    wrong_id = root(project=project)
    wrong_id.trace_id = "no id"
    lines = [
        b"{not json",
        records.encode(root("first", project=project)),
        records.encode(wrong_id),
        b'{"kind":"run","trace_id":7}',
        b'{"kind":"heartbeat","writer":"\xff"}',
        records.encode(root("second", project=project)),
    ]
    refused = server.http.post("/api/entries", content=records.body_of(lines)).json()["refused"]
    assert [refusal["index"] for refusal in refused] == [0, 2, 3, 4]
    assert "trace_id" in refused[2]["reason"]
    assert sorted(names(server, project=project)) == ["first", "second"]


def test_a_body_as_an_editor_saves_it(server):
    run = root(project=own_project())
    body = b"\xef\xbb\xbf\r\n" + body_of(run).replace(b"\n", b"\r\n\r\n").rstrip()
    assert server.http.post("/api/entries", content=body).json() == {"refused": []}
    assert names(server, project=run.project) == ["answer"]


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"", 400), (records.encode(root()), 400), (b'{"kind":"runtree","version":2}\n', 415)],
    ids=["empty", "no header", "newer"],
)
def test_another_format_is_refused(server, body, status):
    assert server.http.post("/api/entries", content=body).status_code == status


def test_entries_are_masked_only_on_request(server):
    as_sent, masked = root(inputs={"text": SECRET}), root(inputs={"text": SECRET})
    send(server, as_sent)
    send(server, masked, params={"mask": "true"})
    assert server.get(f"/api/traces/{as_sent.id}/bodies")["runs"][0]["inputs"] == {"text": SECRET}
    assert server.get(f"/api/traces/{masked.id}/bodies")["runs"][0]["inputs"] == {"text": "[REDACTED]"}


def test_feedback_is_masked_and_can_be_replaced(server):
    send(server, run := root())
    given = {"run_id": run.id.upper(), "key": "helpful", "score": 0, "comment": f"it said {SECRET}"}
    first = server.http.post("/api/feedback", json=given).json()
    assert first["comment"] == "it said [REDACTED]"
    server.http.post("/api/feedback", json=given | {"id": first["id"], "score": 1}).raise_for_status()
    [stored] = server.get("/api/feedback", run_id=run.id)["feedback"]
    assert (stored["score"], stored["comment"], stored["trace_id"]) == (1, "it said [REDACTED]", run.id)
    assert "run_id" in server.http.post("/api/feedback", json={"key": "k"}).json()["error"]


def test_deleting(server):
    project = own_project()
    one, *_ = runs = [root(name, project=project, metadata={"user_id": name}) for name in ("a", "b", "c")]
    send(server, *runs)
    assert server.http.delete(f"/api/traces/{one.id}").json() == {"deleted": 1}
    assert server.http.delete(f"/api/traces/{one.id}").status_code == 404
    for too_wide in ("", "?all=false", "?user=", f"?project={project}&user=", "?usr=b"):
        assert server.http.delete(f"/api/traces{too_wide}").status_code == 400
    assert server.http.delete(f"/api/traces?project={project}&user=b").json() == {"deleted": 1}
    assert names(server, project=project) == ["c"]


def test_the_description_is_valid_and_whole(server):
    description = server.get("/api/openapi.json")
    validate(description)
    named = set(re.findall(r'"#/components/schemas/(\w+)"', json.dumps(description)))
    assert {"Trace", "RunEntry", "TextPiece"} <= named <= set(description["components"]["schemas"])
    parameters = {each["name"] for each in description["paths"]["/api/stats"]["get"]["parameters"]}
    assert {"by", "of", "limit", "q", "metadata", "min_cost"} <= parameters
    assert set(description["paths"]["/api/traces"]) == {"get", "delete"}
