"""Calls a WSGI response with no server in between."""

import runtree
from runtree.sse import wsgi_response
from tests.sse.frames import read_frames, without_pings


class Call:
    def __init__(self, stream, last_id=None, method="GET", **options):
        environ = {"REQUEST_METHOD": method} | ({} if last_id is None else {"HTTP_LAST_EVENT_ID": last_id})
        self.body = wsgi_response(stream, **options)(environ, self._start)
        self.frames = read_frames(self.body)

    def _start(self, status, headers):
        self.status, self.headers = int(status.split()[0]), dict(headers)

    def read(self):
        return without_pings(self.frames)

    def leave(self):
        self.body.close()


def come_back(last_id, streams):
    return Call(runtree.stream_events(_must_not_run), last_id, resume=streams)


def sent_events(stream, **options):
    return [frame.data for frame in Call(stream, **options).read() if frame.event == "data"]


def _must_not_run():
    raise AssertionError("the function ran again")
