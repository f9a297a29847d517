"""Browsers: they read whole answers, leave half way, and come back."""

import itertools
import json
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException

from soak.plans import Plan, plan_of

_DOCUMENT_BYTES = 400


class Clients:
    def __init__(self, port: int, seed: int, count: int) -> None:
        self.large_documents: list[int] = []  # the sizes for the next requests
        self.outcomes: Counter[str] = Counter()
        self._port, self._seed, self._count = port, seed, count
        self._requests = itertools.count()
        self._lock = threading.Lock()

    @contextmanager
    def asking(self) -> Iterator[None]:
        stop = threading.Event()
        threads = [
            threading.Thread(target=self._ask_until, args=[stop], daemon=True) for _ in range(self._count)
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join()

    def _ask_until(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                outcome = self._ask(next(self._requests))
            except TimeoutError:
                outcome = "hung"
            except OSError, HTTPException:
                outcome = "cut"
                time.sleep(0.05)
            with self._lock:
                self.outcomes[outcome] += 1

    def _ask(self, request: int) -> str:
        with self._lock:
            size = self.large_documents.pop() if self.large_documents else _DOCUMENT_BYTES
        plan, path = plan_of(self._seed, request), f"/answer/{request}/{size}"
        with closing(self._frames(path, {})) as first:
            frames = list(itertools.islice(first, plan.leaves_after))
        if len(frames) == plan.leaves_after and not _has_ended(frames):
            if plan.on_leaving != "resume" or not frames:
                return "left"
            if not (rest := list(self._frames(path, {"Last-Event-ID": frames[-1][b"id"].decode()}))):
                return "left"  # it came back to another worker, or too late
            frames += rest
        return _judge(plan, frames)

    def _frames(self, path: str, headers: dict[str, str]) -> Iterator[dict[bytes, bytes]]:
        with closing(HTTPConnection("127.0.0.1", self._port, timeout=30)) as connection:
            connection.request("GET", path, headers=headers)
            with connection.getresponse() as response:
                rest = b""
                while piece := response.read1():
                    *frames, rest = (rest + piece).split(b"\n\n")
                    for frame in frames:
                        yield dict(line.split(b": ", 1) for line in frame.split(b"\n"))


def _has_ended(frames: list[dict[bytes, bytes]]) -> bool:
    return bool(frames) and frames[-1].get(b"event") == b"end"


def _judge(plan: Plan, frames: list[dict[bytes, bytes]]) -> str:
    status = json.loads(frames[-1][b"data"])["status"] if _has_ended(frames) else "cancelled"
    if status == "cancelled":
        return "cut"
    chunks = [json.loads(frame[b"data"]) for frame in frames if b"_model_stream" in frame.get(b"data", b"")]
    words = [chunk["data"]["chunk"]["content"] for chunk in chunks]
    return (
        "whole" if (words, status) == (plan.words * plan.steps, "error" if plan.fails else "ok") else "wrong"
    )
