import asyncio
import urllib.request
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import unquote

import httpx
import httpx2
import pytest
import requests
import urllib3

import runtree
from runtree import span
from runtree.integrations.web.hosts import Host
from tests.integrations.web.serving import wsgi_server
from tests.support import run_program

NAMES = ("traceparent", "tracestate", "langsmith-trace", "baggage")


def with_httpx(library):
    def get(url, headers, proxy=None):
        library.get(url, headers=headers, follow_redirects=True, proxy=proxy, verify=False)

    return get


def with_async_httpx(library):
    async def get(url, headers, proxy=None):
        async with library.AsyncClient(follow_redirects=True, proxy=proxy, verify=False) as client:
            await client.get(url, headers=headers)

    return lambda *args: asyncio.run(get(*args))


def with_requests(url, headers, proxy=None):
    requests.get(url, headers=headers, proxies={"http": proxy})


def with_urllib3(url, headers, proxy=None):
    with urllib3.ProxyManager(proxy) if proxy else urllib3.PoolManager() as pool:
        pool.request("GET", url, headers=headers, retries=5)


def with_urllib(url, headers, proxy=None):
    request = urllib.request.Request(url, headers=headers)
    if proxy:
        request.set_proxy(proxy.removeprefix("http://"), "http")
    urllib.request.urlopen(request).close()


CLIENTS = {
    "httpx": with_httpx(httpx),
    "httpx2": with_httpx(httpx2),
    "async httpx": with_async_httpx(httpx),
    "async httpx2": with_async_httpx(httpx2),
    "requests": with_requests,
    "urllib3": with_urllib3,
    "urllib": with_urllib,
}
every_client = pytest.mark.parametrize("get", CLIENTS.values(), ids=CLIENTS)


@pytest.fixture
def servers(collector):
    """`ours` is named and `theirs` is not. Each redirects to its query; `seen` has each hop's headers."""
    seen = []

    def app(environ, start_response):
        keys = {name: "HTTP_" + name.upper().replace("-", "_") for name in NAMES}
        seen.append({name: environ[key] for name, key in keys.items() if key in environ})
        target = unquote(environ["QUERY_STRING"])
        start_response(*(("302 Found", [("Location", target)]) if target else ("200 OK", [])))
        return [b""]

    with ExitStack() as stack:
        ours, theirs = (stack.enter_context(wsgi_server(app)) for _ in range(2))
        runtree.propagate([ours.removeprefix("http://")], metadata=["tenant"])
        yield SimpleNamespace(ours=ours, theirs=theirs, seen=seen)


@every_client
def test_only_named_hosts_get_headers_through_redirects(get, servers):
    ours, theirs = servers.ours, servers.theirs
    with span("root", metadata={"tenant": "acme"}):
        get(f"{ours}/?{theirs}/?{ours}/?{ours}/?{theirs}/", {})
        headers = runtree.headers(metadata=["tenant"])
    get(ours, {})
    assert len(headers) == 3
    assert servers.seen == [headers, {}, headers, headers, {}, {}]


@every_client
def test_behind_a_proxy_the_destination_decides(get, servers):
    with span("root"):
        get(servers.ours, {}, servers.theirs)
        get(servers.theirs, {}, servers.ours)
        assert servers.seen == [runtree.headers(), {}]


@every_client
def test_the_programs_own_headers_stay(get, servers):
    caller = {"traceparent": f"00-{'1' * 32}-{'2' * 16}-01", "tracestate": "vendor=1"}
    with runtree.tracing(parent=caller), span("root", metadata={"tenant": "acme"}):
        headers = runtree.headers(metadata=["tenant"])
        get(servers.ours, headers)
        get(servers.ours, {"TraceParent": "own", "baggage": "own=1"})
    assert servers.seen == [
        headers,
        {
            "traceparent": "own",
            "langsmith-trace": headers["langsmith-trace"],
            "baggage": "own=1," + headers["baggage"],
        },
    ]


def test_a_request_that_is_sent_twice_is_unchanged_and_gets_each_run(servers):
    with httpx.Client() as client:
        request = client.build_request("GET", servers.ours)
        for name in ("first", "second"):
            with span(name) as run:
                client.send(request)
            assert servers.seen[-1]["langsmith-trace"] == run.dotted_order
    assert "traceparent" not in request.headers


def test_an_empty_list_stops_it(servers):
    runtree.propagate([])
    with span("root"):
        with_requests(servers.ours, {})
    assert servers.seen == [{}]


@pytest.mark.parametrize(
    ("named", "matching", "others"),
    [
        ("Search", ["search:80", "SEARCH.:8000"], ["research:80", "search.example:80", "a.search:80"]),
        ("search:443", ["search:443"], ["search:80"]),
        (
            "*.svc.test",
            ["a.svc.test:80", "a.b.svc.test:1"],
            ["svc.test:80", "asvc.test:80", "a.svc.test.x:80"],
        ),
        ("[::1]:80", ["::1:80", "[::1]:80"], ["::1:81", "::11:80"]),
    ],
)
def test_which_hosts_match(named, matching, others):
    def matches(address):
        name, _, port = address.rpartition(":")
        return Host.parse(named).matches(name, int(port))

    assert list(filter(matches, matching + others)) == matching


@pytest.mark.parametrize("host", ["*", "", "http://search", "search/path", "search:0", "a.*.test", "bücher"])
def test_what_is_no_host(host):
    with pytest.raises(ValueError, match="is no host; give one"):
        runtree.propagate([host])


def test_clients_that_are_imported_later_and_nothing_before(tmp_path, servers):
    source = f"""
    import sys
    import runtree

    runtree.configure(handlers=[runtree.RunCollector()])
    runtree.propagate(["127.0.0.1"])
    assert not {{"http.client", "httpcore", "multiprocessing"}} & set(sys.modules)

    import httpx, urllib.request

    with runtree.span("root"):
        httpx.get({servers.ours!r})
        urllib.request.urlopen({servers.ours!r})
    """
    run_program(tmp_path, source)
    assert [list(headers) for headers in servers.seen] == [["traceparent", "langsmith-trace"]] * 2
