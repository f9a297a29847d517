"""A client of the live feed."""

import json
from contextlib import contextmanager


class Listener:
    def __init__(self, response):
        self._lines = response.iter_lines()
        self.last_id = None
        self.first = self.next("changes")

    def next(self, kind, having=None):
        fields = {}
        for line in self._lines:
            name, _, value = line.partition(": ")
            fields[name] = value
            if not line:
                self.last_id = fields.get("id", self.last_id)
                if fields.get("event") == kind and (having is None or json.loads(fields["data"])[having]):
                    return json.loads(fields["data"])
                assert fields.get("event") != "text", fields
                fields = {}
        return None

    def next_names(self):
        return [trace["name"] for trace in self.next("changes", "traces")["traces"]]


@contextmanager
def listening(server, headers=None, **query):
    with server.http.stream("GET", "/api/live", params=query, headers=headers) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        yield Listener(response)
