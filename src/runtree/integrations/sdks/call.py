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

_MOST_HELD = 256


class ProviderError(Exception):
    """Stands in a run for a failure that the provider reported and the SDK did not raise."""


class ModelCall(Span):
    reader: Reader
    billing: Billing
    reply_type: object  # tells its response from that of a request which a middleware makes meanwhile
    body: bytes | bytearray | None = None  # a reply that is not streamed
    is_parsed_by_sdk = False
    release: Callable[[], None] | None = None  # set while the program has yet to read the reply
    _held: list[str] | None = None  # text that nobody waits for is quicker recorded many tokens at a time

    def add_event(self, event: Json) -> None:
        try:
            if type(event) is not dict or not (chunk := self.reader.read_event(event)):
                return
            if type(chunk) is str and (held := self._held) is not None and len(held) < _MOST_HELD:
                held.append(chunk)
                return
            self._emit_held()
            self._emit(chunk)
            self._held = None if self._sinks else []
        except Exception as error:
            contain(error, f"an event from {self.name} was not understood, and is missing from its run")

    def on_yield(self, chunk: Any) -> None:
        """What the program gets has been through `add_event` already."""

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
        self._emit_held()
        reader = self.reader
        if self.body:
            self._read_body(self.body.decode(errors="replace"), is_whole=status == "ok")
        if reader.failure and error is None:
            status, error = "error", ProviderError(reader.failure)
        elif reader.is_complete and status == "cancelled":  # programs often stop at the last event
            status = "ok"
        super().end(NO_RESULT, status, error)

    def _emit(self, chunk: str | Message) -> None:
        is_bare = type(chunk) is str and self.run_type == "chat_model"
        self.emit(Message(role="assistant", content=chunk) if is_bare else chunk)

    def _emit_held(self) -> None:
        held, self._held = self._held, None
        if held:
            self._emit("".join(held))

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
