"""Chromium's own `EventSource`, which no test closes, through nginx."""

import pytest

from tests.sse.apps import AWKWARD
from tests.sse.frames import Frame, chunks_of, eventually
from tests.sse.servers import unreliable_network

LISTEN = """path => {
    window.heard = [];
    window.source = new EventSource(path);
    for (const kind of ["metadata", "data", "error", "end"]) {
        source.addEventListener(kind, ({data, lastEventId}) => {
            if (data !== undefined) heard.push([kind, JSON.parse(data), lastEventId]);
        });
    }
}"""


def listen(page, port, path):
    page.goto(f"http://127.0.0.1:{port}/control")
    page.evaluate(LISTEN, path)


def heard_until_it_gives_up(page):
    page.wait_for_function("source.readyState === EventSource.CLOSED")
    return [Frame(*frame) for frame in page.evaluate("heard")]


def test_a_source_left_open_runs_the_function_once(page, client):
    listen(page, client.port, client.path("gated", heartbeat=60))
    page.wait_for_function("heard.some(([, event]) => event.data?.chunk === 'before')")
    client.release()
    frames = heard_until_it_gives_up(page)
    assert [frame.event for frame in frames] == ["metadata", *["data"] * 6, "end"]
    assert client.state()["calls"] == 1


@pytest.mark.parametrize("client", ["fastapi", "flask"], indirect=True)
class TestBothKindsOfServer:
    def test_each_event_arrives_once_over_a_network_that_breaks(self, page, client):
        budgets = [3001, 20_011]
        with unreliable_network(client.port, b"/stream", budgets) as port:
            listen(page, port, client.path("counting", resume="patient"))
            frames = heard_until_it_gives_up(page)
        assert budgets == []
        assert [frame.id.split(":")[1] for frame in frames] == [*map(str, range(203)), "end"]
        assert chunks_of(frames) == [*map(str, range(200))]
        assert client.state()["calls"] == 1

    def test_without_resume_a_broken_stream_stops_short_of_its_end(self, page, client):
        with unreliable_network(client.port, b"/stream", [3001]) as port:
            listen(page, port, client.path("counting"))
            frames = heard_until_it_gives_up(page)
        assert {frame.event for frame in frames} == {"metadata", "data"}
        assert client.state()["calls"] == 1

    def test_closing_the_tab_cancels_the_work(self, page, client):
        listen(page, client.port, client.path("gated"))
        page.wait_for_function("heard.some(([, event]) => event.event === 'on_tool_start')")
        page.close()
        eventually(client.runs, {"gated": "cancelled", "wait_for_release": "cancelled"})


@pytest.mark.parametrize("client", ["fastapi"], indirect=True)
class TestFrames:
    def test_line_breaks_stay_inside_their_frame(self, page, client):
        listen(page, client.port, client.path("awkward"))
        _, _, custom, chunk, _, _ = heard_until_it_gives_up(page)
        assert (custom.data["name"], chunks_of([chunk])) == (AWKWARD, [AWKWARD])

    def test_a_failure_is_an_error_event_and_then_the_end(self, page, client):
        listen(page, client.port, client.path("failing"))
        assert [frame[:2] for frame in heard_until_it_gives_up(page)[-2:]] == [
            ("error", {"type": "LookupError"}),
            ("end", {"status": "error"}),
        ]
