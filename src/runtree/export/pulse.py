"""While a process has open runs, tells a store that it is alive and what its models are saying."""

import os
import threading
import time
import weakref
from typing import Any

from runtree.core.handlers import ChunkSink
from runtree.core.span import Span
from runtree.export.delivery import Delivery
from runtree.export.speech import Speech
from runtree.export.threads import start_thread
from runtree.model import entries
from runtree.model.faults import contain
from runtree.model.forks import after_fork
from runtree.wire import records

SPEECH_SECONDS = 0.05

writer = os.urandom(8).hex()
"""Names this process in its open runs."""

_pulses: weakref.WeakValueDictionary[Delivery, Pulse] = weakref.WeakValueDictionary()


class Pulse:
    def __init__(self, delivery: Delivery) -> None:
        self._delivery = delivery
        self.reset()

    def reset(self) -> None:
        self._open: dict[Span, Speech | None] = {}
        self._speaking: dict[Span, Speech] = {}
        self._has_spoken = threading.Event()
        self._lock = threading.RLock()
        self._is_beating = False

    def add(self, span: Span) -> ChunkSink | None:
        speech = self._open[span] = Speech(span.run) if span.run_type in ("llm", "chat_model") else None
        if not self._is_beating:
            self._start()
        if speech is None:
            return None

        def hear(chunk: Any, size: int) -> None:
            if speech.hear(chunk) and span not in self._speaking:
                self._speaking[span] = speech
                self._has_spoken.set()

        return hear

    def remove(self, span: Span) -> None:
        self._open.pop(span, None)

    def _start(self) -> None:
        with self._lock:
            if not self._is_beating:
                self._is_beating = True
                self._is_beating = start_thread(self._beat, "runtree-export-pulse") is not None

    def _beat(self) -> None:
        due = time.monotonic() + entries.HEARTBEAT_SECONDS
        while True:
            if self._has_spoken.wait(due - time.monotonic()):
                self._has_spoken.clear()
                self._pass_on_speech()
                time.sleep(SPEECH_SECONDS)
            if time.monotonic() >= due:
                with self._lock:
                    self._is_beating = False  # first, so that a run which starts now is seen here or there
                    if not self._open:
                        self._speaking.clear()
                        return
                    self._is_beating = True
                due = time.monotonic() + entries.HEARTBEAT_SECONDS
                if not self._delivery.outbox.is_held_up:
                    self._send(entries.Heartbeat(writer))

    def _pass_on_speech(self) -> None:
        is_held_up = self._delivery.outbox.is_held_up  # pieces would only fill the spool
        for span in self._speaking.copy():
            if is_held_up and not span.ended:
                self._has_spoken.set()
                continue
            speech = self._speaking.pop(span)
            try:
                if not span.ended and (piece := speech.next_piece()):
                    self._send(piece)
            except Exception as error:
                contain(error, "a model's text was not stored while it streamed")
        self._delivery.batcher.hurry()

    def _send(self, entry: entries.Entry) -> None:
        self._delivery.batcher.add_item(records.encode(entry), is_counted=False)


def pulse_of(delivery: Delivery) -> Pulse:
    return _pulses.setdefault(delivery, Pulse(delivery))


@after_fork
def _become_another_writer() -> None:
    global writer
    writer = os.urandom(8).hex()
    for pulse in list(_pulses.values()):
        pulse.reset()
