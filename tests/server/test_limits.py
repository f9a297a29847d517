"""Size, nesting and length, through a real server."""

import gzip
import json
import socket
import zlib
from compression import zstd

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtree.server import limits
from runtree.store.remote import RemoteStore
from runtree.wire import records
from tests.server.samples import body_of, names, own_project, root
from tests.server.serving import serving


def zstd_stream(data):
    """Its frame does not give its size."""
    compressor = zstd.ZstdCompressor()
    return compressor.compress(data) + compressor.flush()


PACKERS = {
    "zstd": ("zstd", zstd.compress),
    "zstd stream": ("zstd", zstd_stream),
    "zstd frames": ("zstd", lambda data: zstd.compress(data[:9]) + zstd_stream(data[9:])),
    "gzip": ("GZIP", lambda data: gzip.compress(data, 1)),
    "deflate": ("deflate", lambda data: zlib.compress(data, 1)),
    "raw deflate": ("deflate", lambda data: zlib.compress(data, 1, -zlib.MAX_WBITS)),
}
each_packer = pytest.mark.parametrize(("encoding", "pack"), PACKERS.values(), ids=PACKERS)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("limits") / "traces.db") as server:
        yield server
        assert server.log() == ""


def post(server, body, encoding="identity"):
    return server.http.post("/api/entries", content=body, headers={"content-encoding": encoding})


def nested(depth, core=1):
    for level in range(depth):
        core = [core, "]"] if level % 2 else {'{["\\': [], "key": core} if level else [core]
    return core


@each_packer
def test_a_compressed_body_arrives_whole(server, encoding, pack):
    run = root(project=own_project())
    body = pack(records.HEADER + b" " * 5_000_000 + records.encode(run))
    assert post(server, iter([body[:5], body[5:]]), encoding).json() == {"refused": []}
    assert names(server, project=run.project) == ["answer"]


@each_packer
def test_a_broken_one_is_refused_whole(server, encoding, pack):
    run = root(project=own_project())
    for body in (pack(body_of(run))[:-3], b"\xffnot compressed at all"):
        response = post(server, body, encoding)
        assert (response.status_code, "is not valid" in response.text) == (400, True)
    assert names(server, project=run.project) == []


@each_packer
def test_one_that_expands_too_far(server, encoding, pack):
    response = post(server, pack(bytes(limits.BODY_BYTES + 1)), encoding)
    assert (response.status_code, "decompressed body is larger than 64 MiB" in response.text) == (413, True)


def test_endless_empty_frames(server):
    response = post(server, zstd.compress(b"") * 500_000, "zstd")
    assert (response.status_code, "more than 100 frames" in response.text) == (400, True)


def test_an_unknown_encoding(server):
    assert post(server, b"data", "br").status_code == 415


def test_a_declared_size_is_refused_before_the_body_is_sent(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
        connection.sendall(
            b"POST /api/entries HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999\r\n\r\n"
        )
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_chunked_body_is_counted(server):
    assert post(server, (bytes(1 << 20) for _ in range(65))).status_code == 413


def test_a_client_that_leaves_midway_stores_nothing(server):
    body = body_of(run := root(project=own_project()))
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(
            b"POST /api/entries HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999\r\n\r\n" + body
        )
    assert names(server, project=run.project) == []


def test_too_many_entries(server):
    assert post(server, records.body_of([b"{}"] * (limits.BATCH_ITEMS + 1))).status_code == 413


def test_too_deep(server):
    assert post(server, body_of(root(inputs={"deep": nested(limits.NESTING - 2)}))).json() == {"refused": []}
    for body in (body_of(root(inputs={"deep": nested(limits.NESTING - 1)})), records.HEADER + b"[" * 10**6):
        response = post(server, body)
        assert response.status_code == 400
        assert f"nested more than {limits.NESTING}" in response.text


def test_a_remote_store_loses_only_the_entry_that_is_past_a_limit(server):
    project = own_project()
    runs = [root("kept", project=project) for _ in range(5)]
    runs[3].inputs = {"deep": nested(300)}
    with RemoteStore(server.url) as store:
        assert [refusal.index for refusal in store.write(runs)] == [3]
    assert names(server, project=project) == ["kept"] * 4


def depth_of(value):
    items = value.values() if isinstance(value, dict) else value
    return 1 + max(map(depth_of, items), default=0) if isinstance(value, dict | list) else 0


TEXTS = st.text('[]{}"\\a', max_size=6)


@given(st.recursive(TEXTS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=12))
def test_nesting_is_measured_exactly_whatever_the_strings_hold(value):
    at_the_limit = nested(limits.NESTING - depth_of(value), value)
    limits.check_nesting(json.dumps(at_the_limit).encode())
    with pytest.raises(ValueError, match="nested"):
        limits.check_nesting(json.dumps([at_the_limit]).encode())
