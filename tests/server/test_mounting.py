"""The app inside a user's own, where its lifespan does not run, and its checks of Host and Origin."""

import asyncio

import pytest
from fastapi import FastAPI

from runtree.server import create_app
from runtree.store.opening import open_store
from tests.server.samples import body_of, client_of, root


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path / "traces.db") as store:
        yield store


async def test_it_works_under_a_prefix(store):
    host = FastAPI()
    host.mount("/admin/traces", create_app(store, "secret"))
    host.get("/hello")(lambda: "open to all")
    run, key = root(), {"x-api-key": "secret"}
    async with client_of(host) as client:
        await client.post("/admin/traces/api/entries", content=body_of(run), headers=key)
        tree = (await client.get(f"/admin/traces/api/traces/{run.id}", headers=key)).json()
        assert tree["trace"]["name"] == "answer"
        assert (await client.get("/admin/traces/api/traces")).status_code == 401
        assert (await client.get("/hello")).json() == "open to all"
        description = (await client.get("/admin/traces/api/openapi.json")).json()
        assert description["servers"] == [{"url": "/admin/traces"}]


def test_one_app_serves_one_event_loop_after_another(store):
    app = create_app(store)

    async def post():
        async with client_of(app) as client:
            await client.post("/api/entries", content=body_of(root()), headers={"x-api-key": "rt_any"})

    asyncio.run(post())
    asyncio.run(post())
    assert len(store.traces().items) == 2


@pytest.mark.parametrize(
    ("options", "headers", "status"),
    [
        ({}, {"host": "LOCALHOST:4318"}, 200),
        ({}, {"host": "[::1]:4318"}, 200),
        ({}, {"host": "app.localhost."}, 200),
        ({}, {"host": "rebound.example"}, 403),
        ({}, {"host": "127.0.0.1.example"}, 403),
        ({}, {"host": "[broken"}, 403),
        ({}, {"origin": "http://localhost"}, 200),
        ({}, {"origin": "http://localhost:3000", "sec-fetch-site": "same-site"}, 403),
        ({}, {"origin": "https://other.example"}, 403),
        ({}, {"origin": "null"}, 403),
        ({}, {"origin": "https://proxy.example", "sec-fetch-site": "same-origin"}, 200),
        ({"token": "t"}, {"host": "traces.example"}, 200),
        ({"token": "t"}, {"origin": "https://other.example"}, 403),
        ({"token": "t", "allowed_hosts": ["traces.example"]}, {"host": "other.example"}, 403),
        ({"allowed_hosts": [" https://Traces.example:8443/"]}, {"host": "traces.example"}, 200),
        ({"allowed_hosts": ["*.example"]}, {"host": "a.example:80"}, 200),
        ({"allowed_hosts": ["*.example"]}, {"host": "example.org"}, 403),
    ],
)
async def test_hosts_and_origins(store, options, headers, status):
    async with client_of(create_app(store, **options)) as client:
        response = await client.post(
            "/api/entries", content=body_of(root()), headers=headers | {"x-api-key": "t"}
        )
    assert (response.status_code, len(store.traces().items)) == (status, status == 200)


async def test_without_a_token_another_machine_is_refused_whatever_host_it_names(store):
    async with client_of(create_app(store), "192.0.2.7") as client:  # in process: nothing is sent there
        assert (await client.get("/api/traces")).status_code == 403


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"token": " "}, "the token is empty"),
        ({"token": "clé"}, "cannot be sent in a header"),
        ({"retention": "30"}, "give a duration"),
        ({"retention": "0d"}, "above 0"),
        ({"retention": "1d,2d"}, "or both"),
        ({"keep_failed": True}, "needs a retention"),
        ({"db": "http://127.0.0.1:9"}, "is itself a server"),
    ],
)
def test_a_wrong_option_is_refused_before_the_store_is_made(tmp_path, options, cause):
    with pytest.raises(ValueError, match=cause):
        create_app(**{"db": tmp_path / "traces.db"} | options)
    assert list(tmp_path.iterdir()) == []
