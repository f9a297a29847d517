"""The run of one SDK call, from its request to the end of its reply."""

from collections.abc import Callable
from typing import Any

from runtree.core.span import NO_RESULT, Span
from runtree.model.cost import Billing
from runtree.model.errors import Status
from runtree.model.faults import contain
from runtree.model.fields import Json, Message
from runtree.model.messages import message, parse_json
from runtree.model.options import check_text
from runtree.model.providers.api import Reader, nonzero
from runtree.model.snapshot import snapshot

_MOST_HELD = 64


class ProviderError(Exception):
    """Stands in a run for a failure that the provider reported and the SDK did not raise."""


class ModelCall(Span):
    reader: Reader
    billing: Billing
    reply_type: object  # tells its response from that of a request which a middleware makes meanwhile
    body: bytes | bytearray | None = None  # a reply that is not streamed
    release: Callable[[], None] | None = None  # set while the program has yet to read the reply
    # Events are much quicker read many at a time, so they are held unless a handler wants each token.
    held: list[Json]
    most_held = 0
    has_events = False
    expects_events = False  # the program reads the reply through the SDK's stream

    def add_event(self, event: Json) -> None:
        self.held.append(event)
        if len(self.held) > self.most_held:
            self.read_held()

    @property
    def awaits_hooks(self) -> bool:
        return self.ended and super().awaits_hooks

    def end(
        self, result: object = NO_RESULT, status: Status = "ok", error: BaseException | None = None
    ) -> None:
        if self.release is not None and result is not NO_RESULT and result is not None:
            return  # the request has returned, with its reply still to come
        if self.ended:
            return
        if (release := self.release) is not None:
            self.release = None
            release()
        if self.held:
            self.read_held()
        reader = self.reader
        if self.body and not self.has_events:
            self._read_body(self.body.decode(errors="replace"), is_whole=status == "ok")
        if self.expects_events and not self.has_events and status == "ok":
            reader.failure = reader.failure or "the server's reply had no events, so the stream was empty"
        if reader.failure and error is None:
            status, error = "error", ProviderError(reader.failure)
        elif reader.is_complete and status == "cancelled":  # programs often stop at the last event
            status = "ok"
        super().end(NO_RESULT, status, error)

    def read_held(self) -> None:
        events, self.held, self.has_events = self.held, [], True
        read, texts = self.reader.read_event, []
        for event in events:
            try:
                chunk = read(event) if type(event) is dict else None
            except Exception as error:
                contain(error, f"an event from {self.name} was not understood, and is missing from its run")
                continue
            if type(chunk) is str:
                texts.append(chunk)
            elif chunk:
                self._emit_text(texts)
                self.emit(chunk)
        self._emit_text(texts)
        if self.has_chunks and not self._sinks:
            self.most_held = _MOST_HELD

    def _emit_text(self, texts: list[str]) -> None:
        if text := "".join(texts):
            self.emit(Message(role="assistant", content=text) if self.run_type == "chat_model" else text)
        texts.clear()

    def _read_body(self, text: str, *, is_whole: bool) -> None:
        body, self.body = parse_json(text), None
        try:
            if type(body) is dict:
                self.reader.read_body(body)
        except Exception as error:
            contain(error, f"a reply from {self.name} was not understood, and is recorded as it came")
        self.reader.is_complete = is_whole or type(body) is dict
        if self.reader.whole is None:
            self.reader.whole = {"body": body}

    def _record_outcome(self, result: object, status: Status, error: BaseException | None) -> None:
        state, reader = self.state, self.reader
        if error is not None:
            state.set_error(error)
        if reader.model:
            state.model = check_text("model", reader.model)
        if reader.usage:
            state.billing = self.billing._replace(terms=reader.terms) if reader.terms else self.billing
            state.set_usage(reader.usage)
        reply = reader.whole or (self._joiner and self._joiner.result())
        if reply is None and status != "ok":
            return
        output = snapshot(self._as_output(reply or ""))
        output.unfinished = not reader.is_complete
        state.set_output(output)

    def _as_output(self, reply: Any) -> object:
        reader = self.reader
        if type(reply) is str:
            reply = message("assistant", reply)
        if type(reply) is not Message:
            return reply
        details = nonzero(finish_reason=reader.finish_reason, alternatives=reader.alternatives())
        if self.run_type == "chat_model":
            return Message(reply, **nonzero(id=reader.id, usage=reader.usage), **details)
        self.run.add_metadata(details)  # a text model's output is its text alone
        return reply["content"]
