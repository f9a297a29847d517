"""Tokens, through a real server and the real command."""

import json
import re
import uuid

import httpx
import pytest
from starlette.routing import Route

from runtree.model.entries import TextEntry
from runtree.server import create_app
from runtree.store.errors import StoreError
from runtree.store.opening import open_store
from runtree.store.remote import RemoteStore
from tests.server.samples import body_of, child, names, own_project, root, send
from tests.server.serving import eventually, serving
from tests.support import run_python

TOKEN = "the-servers-own-token"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("access") / "traces.db", token=TOKEN) as server:
        yield server


def token_command(db, *words, **options):
    return run_python("-m", "runtree", "token", *words, "--db", db, **options)


def add_token(server, *words):
    return {"x-api-key": token_command(server.db, "add", *words).stdout.strip()}


@pytest.fixture(scope="module")
def routes(tmp_path_factory):
    """Every method and path, whichever module adds it."""

    def walk(routes, prefix):
        for route in routes:
            if isinstance(route, Route):
                path = prefix + re.sub(r"\{.*?\}", str(uuid.UUID(int=1)), route.path)
                yield from ((method, path) for method in route.methods - {"HEAD"})
            else:
                yield from walk(route.routes, prefix + route.path)

    with open_store(tmp_path_factory.mktemp("routes") / "traces.db") as store:
        return list(walk(create_app(store).routes, ""))


def test_every_route_needs_a_token_but_those_that_hold_no_data(server, routes):
    with httpx.Client(base_url=server.url) as stranger:
        answers = {each: stranger.request(*each) for each in routes}
    for (method, path), answer in answers.items():
        is_page = answer.headers.get("content-type", "").startswith("text/html") or "/assets/" in path
        is_public = is_page or path.endswith(("/healthz", "/readyz", "/openapi.json", "/info"))
        assert answer.status_code == 401 or (method == "GET" and is_public), (method, path)
    assert answers["GET", "/healthz"].status_code == 200
    assert answers["GET", "/api/traces"].headers["www-authenticate"] == "Bearer"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"X-API-Key": TOKEN}, 200),
        ({"Authorization": f"bearer  {TOKEN}"}, 200),
        ({"Authorization": "Bearer a-proxys-own", "x-api-key": TOKEN}, 200),
        ({"Authorization": f"Basic {TOKEN}"}, 401),
        ({"x-api-key": TOKEN[:-1]}, 401),
        ({"x-api-key": "rt_unknown"}, 401),
        ({"x-api-key": "é".encode()}, 401),
    ],
)
def test_ways_to_send_it(server, headers, status):
    assert httpx.get(f"{server.url}/api/projects", headers=headers).status_code == status


def test_a_write_only_token(server, routes):
    writer, run = add_token(server, "ci", "--write-only"), root(project=own_project())
    send(server, run, headers=writer)
    assert names(server, project=run.project) == ["answer"]
    for method, path in routes:
        if path.startswith("/api/") and not re.search("/v[12]/|openapi", path):
            is_writing = method == "POST" and path in ("/api/entries", "/api/feedback")
            assert server.http.request(method, path, headers=writer).status_code == (
                400 if is_writing else 403
            ), path


def test_a_token_for_one_project(server):
    ours, theirs = own_project(), root("theirs", project=own_project(), metadata={"thread_id": "t"})
    call = child(theirs, run_type="llm", end_us=None)
    cursor = server.get("/api/changes")["cursor"]
    send(server, theirs, call, TextEntry(theirs.id, call.span_id, 0, 0, "private", theirs.project))
    server.http.post("/api/feedback", json={"run_id": theirs.id, "key": "k"}).raise_for_status()

    with httpx.Client(base_url=server.url, headers=add_token(server, "team", "--project", ours)) as team:
        written = team.post("/api/entries", content=body_of(root(project="elsewhere"), child(theirs)))
        assert [refusal["index"] for refusal in written.json()["refused"]] == [1]
        assert names(server, project=ours) == ["answer"]

        lists = ["traces", "runs", "threads", "feedback", "projects", "stats?by=project"]
        lists += [f"changes?cursor={cursor}", f"locate?prefix={theirs.id}", f"feedback?run_id={theirs.id}"]
        for path in lists:
            text = team.get(f"/api/{path}").raise_for_status().text
            assert not re.search(f"{theirs.id}|{theirs.project}", text), path
        assert team.get(f"/api/traces/{theirs.id}/bodies").json() == {"runs": []}
        assert team.get(f"/api/traces/{theirs.id}/texts").json() == {}
        assert team.get(f"/api/traces/{theirs.id}").status_code == 404
        assert team.delete(f"/api/traces/{theirs.id}").status_code == 404
        assert team.post("/api/feedback", json={"run_id": theirs.id, "key": "k"}).status_code == 422
        for path in ("traces", "live", "changes", "locate"):
            assert team.get(f"/api/{path}?project={theirs.project}").status_code == 403
        assert team.get("/api/tokens").status_code == team.post("/api/prune", json={}).status_code == 403
        assert team.delete("/api/traces?all=true").json() == {"deleted": 1}
    assert names(server, project=theirs.project) == ["theirs"]


def test_revoking_reaches_a_running_server_and_ends_the_tokens_feed(server):
    reader = add_token(server, "laptop")
    with server.http.stream("GET", "/api/live", headers=reader) as feed:
        assert feed.status_code == 200
        token_command(server.url, "revoke", "laptop", env={"RUNTREE_TOKEN": TOKEN})
        feed.read()
    eventually(lambda: server.http.get("/api/traces", headers=reader).status_code == 401)


def test_the_command_lists_tokens_and_keeps_no_secret(tmp_path):
    db = tmp_path / "traces.db"
    secret = token_command(db, "add", "ci", "--write-only", "--project", "shop").stdout.strip()
    assert token_command(db, "ls").stdout.startswith("ci: writes project shop, since 2")
    [listed] = json.loads(token_command(db, "ls", "--json").stdout)
    assert listed == {"name": "ci", "can_read": False, "project": "shop", "created": listed["created"]}
    assert not any(secret.encode() in path.read_bytes() for path in tmp_path.iterdir())
    assert "already" in token_command(db, "add", "ci", check=False).stderr
    assert "there is no token 'cj'" in token_command(db, "revoke", "cj", check=False).stderr


def test_a_remote_store_takes_the_token_from_the_environment(server, monkeypatch):
    with RemoteStore(server.url) as store, pytest.raises(StoreError, match="401: set RUNTREE_TOKEN"):
        store.projects()
    monkeypatch.setenv("RUNTREE_TOKEN", f'"{TOKEN}"\r')
    with RemoteStore(server.url) as store:
        assert store.write([root()]) == []
