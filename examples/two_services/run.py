"""Starts two services, asks the first a question, and shows that the runs of both are one trace."""

import importlib
import multiprocessing
import os
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from urllib.parse import urlencode
from urllib.request import urlopen
from wsgiref.simple_server import WSGIRequestHandler, make_server

import runtree


class Printer(runtree.CallbackHandler):
    def __init__(self, service: str) -> None:
        self.service = service

    def on_start(self, run: runtree.Run) -> None:
        name = "  " * run.dotted_order.count(".") + run.name
        print(f"{self.service:8}{name:12}tenant={run.metadata['tenant']}  trace={run.trace_id}", flush=True)


class QuietHandler(WSGIRequestHandler):
    def log_request(self, *details: object) -> None:
        pass


def serve_one_request(name: str, port: Connection) -> None:
    runtree.configure(handlers=[Printer(name)])
    app = importlib.import_module(name).app
    with make_server("127.0.0.1", 0, app, handler_class=QuietHandler) as server:
        port.send(server.server_port)
        server.handle_request()


@contextmanager
def service(name: str) -> Iterator[str]:
    ours, theirs = multiprocessing.Pipe()
    context = multiprocessing.get_context("spawn")
    process = context.Process(target=serve_one_request, args=(name, theirs), daemon=True)
    process.start()
    theirs.close()
    yield f"http://127.0.0.1:{ours.recv()}"
    process.join()


if __name__ == "__main__":
    query = urlencode({"q": "How long does green tea steep?", "tenant": "acme"})
    with (
        service("search") as os.environ["SEARCH_URL"],
        service("front") as url,
        urlopen(f"{url}/?{query}") as reply,
    ):
        print(reply.read().decode().strip())
