"""FastAPI and Django under uvicorn, and Flask and Django under gunicorn, each behind nginx."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from tests.sse.apps import AWKWARD
from tests.sse.frames import PING, chunks_of, eventually, up_to_chunk, without_pings
from tests.sse.servers import COMMANDS, Client

CANCELLED = {"gated": "cancelled", "wait_for_release": "cancelled"}
FINISHED = {"gated": "ok", "wait_for_release": "ok"}
QUICK = {"heartbeat": 0.05}  # WSGI learns from a write that the client has left
UNKNOWN = "A" * 22


def test_frames_arrive_while_the_function_runs(client):
    response = client.open(client.path("gated", heartbeat=60))
    assert response.headers["content-type"] == "text/event-stream; charset=utf-8"
    assert "no-store" in response.headers["cache-control"]
    frames = up_to_chunk(response.frames, "before")
    client.release()
    first, *events, last = frames = frames + without_pings(response.frames)

    assert (first.event, first.data) == ("metadata", {"run_id": events[0].data["run_id"]})
    assert [(frame.event, frame.data["event"], frame.data["data"]) for frame in events] == [
        ("data", "on_chain_start", {}),
        ("data", "on_chain_stream", {"chunk": "before"}),
        ("data", "on_tool_start", {}),
        ("data", "on_tool_end", {}),
        ("data", "on_chain_stream", {"chunk": "after"}),
        ("data", "on_chain_end", {"output": "beforeafter"}),
    ]
    assert (last.event, last.data) == ("end", {"status": "ok"})
    assert [frame.id.split(":")[1] for frame in frames] == [*"0123456", "end"]


def test_line_breaks_stay_inside_their_frame(client):
    _, _, custom, chunk, _, _ = without_pings(client.open(client.path("awkward")).frames)
    assert (custom.data["name"], custom.data["data"], chunks_of([chunk])) == (AWKWARD, AWKWARD, [AWKWARD])


def test_a_failure_gives_the_client_its_type_and_the_log_its_traceback(client):
    frames = without_pings(client.open(client.path("failing")).frames)
    assert chunks_of(frames) == ["first"]
    assert [frame[:2] for frame in frames[-2:]] == [
        ("error", {"type": "LookupError"}),
        ("end", {"status": "error"}),
    ]
    assert "salaries" not in str(frames)
    assert "LookupError: no row in the table of salaries" in client.log()


@pytest.mark.parametrize("options", [{}, {"resume": "brief"}], ids=["at once", "after the grace period"])
def test_leaving_cancels_all_the_work(client, options):
    path = client.path("gated", **QUICK, **options)
    with client.open(path) as response:
        last = next(frame for frame in response.frames if "on_tool_start" in str(frame))
    eventually(client.runs, CANCELLED)
    with client.open(path, last.id) as late:
        assert (late.status, late.headers["content-type"]) == (410, "text/plain; charset=utf-8")
        assert b"cannot be continued" in late.read()
    assert client.state()["calls"] == 1


def test_work_may_finish_without_its_client(client):
    path = client.path("gated", on_disconnect="finish", resume="brief", **QUICK)
    with client.open(path) as response:
        last = up_to_chunk(response.frames, "before")[-1]

    def status_of_a_return():
        time.sleep(0.5)  # each return begins a new grace period
        with client.open(path, last.id) as response:
            return response.status

    eventually(status_of_a_return, 410)
    client.release()
    eventually(client.runs, FINISHED)


def test_a_client_that_returns_gets_what_it_missed(client):
    path = client.path("gated", resume="patient", **QUICK)
    with client.open(path) as response:
        frames = up_to_chunk(response.frames, "before")
    client.release()
    eventually(client.runs, FINISHED)
    frames += without_pings(client.open(path, frames[-1].id).frames)

    assert [frame.data["seq"] for frame in frames[1:-1]] == list(range(6))
    assert client.open(path, frames[-1].id).status == 204
    assert client.state()["calls"] == 1


def test_a_return_takes_over_from_a_connection_that_still_looks_open(client):
    path = client.path("gated", resume="patient", heartbeat=60)
    old = client.open(path)
    last = up_to_chunk(old.frames, "before")[-1]
    new = client.open(path, last.id)
    assert "end" not in [frame.event for frame in old.frames]
    client.release()
    assert chunks_of(new.frames) == ["after"]


@pytest.mark.parametrize("options", [{}, {"resume": "patient"}], ids=["plain", "resumable"])
def test_no_last_event_id_runs_the_function(client, options):
    malformed = ["0", ":", "end", "x:end", "\xff\xfe", "9" * 5000, f"{UNKNOWN}:-1", f"{UNKNOWN}:{'9' * 5000}"]
    path = client.path("counting", **options)
    assert {client.open(path, last_id).status for last_id in [*malformed, f"{UNKNOWN}:3"]} == {410}
    assert client.open(path, f"{UNKNOWN}:end").status == 204
    assert client.open(path, method="HEAD").status == 200
    assert client.state()["calls"] == 0
    assert len(chunks_of(client.open(path, "").frames)) == 200


def test_a_stalled_client_holds_the_work_and_can_still_cancel_it(client):
    def is_held():
        made = client.state()["made"]
        time.sleep(0.2)
        return 0 < made == client.state()["made"]

    with client.open(client.path("endless")):
        eventually(is_held, True)
        assert client.state()["made"] < 1000  # 50 MB: the sockets on the way hold some
    eventually(client.runs, {"endless": "cancelled"})


def outlast_silence(server, seconds, prefix="", **options):
    """All the servers wait at once."""

    def read(client):
        response = client.open(prefix + client.path("gated", **options))
        deadline = time.monotonic() + seconds
        silence = list(itertools.takewhile(lambda _: time.monotonic() < deadline, response.frames))
        client.release()
        return PING in silence, chunks_of([*silence, *response.frames])

    with ExitStack() as stack, ThreadPoolExecutor(len(COMMANDS)) as pool:
        clients = [stack.enter_context(closing(Client(server(name)[0]))) for name in COMMANDS]
        assert list(pool.map(read, clients)) == [(True, ["before", "after"])] * len(COMMANDS)


def test_heartbeats_outlast_a_proxys_timeout(server):
    outlast_silence(server, 2.5, "/impatient", heartbeat=0.1)


@pytest.mark.slow
def test_default_heartbeats_outlast_the_default_timeout_of_nginx(server):
    outlast_silence(server, 65)
