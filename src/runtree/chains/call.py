"""One call of a step: its options, its input, and its span."""

from asyncio import CancelledError
from collections.abc import AsyncIterator, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from threading import Event
from typing import Any, NamedTuple, Self, TypedDict
from uuid import UUID

from runtree.core.blocks import tracing
from runtree.core.context import Frame
from runtree.core.handlers import CallbackHandler
from runtree.core.span import NO_RESULT, Span
from runtree.model import limits
from runtree.model.errors import Status
from runtree.model.joining import Joiner
from runtree.model.options import check_run_id, check_text, shown
from runtree.model.snapshot import snapshot
from runtree.model.state import STREAMING_TYPES, Payload

END = sentinel("END")


class Config(TypedDict, total=False):
    """The options of one call. They can be keywords, or one dict as in LangChain."""

    handlers: Sequence[CallbackHandler] | None
    tags: Sequence[str] | None
    metadata: Mapping[str, object] | None
    run_name: str | None
    run_id: str | UUID | None


class Request:
    """A call's checked options."""

    def __init__(self, config: Config | None, keywords: Config) -> None:
        if config is not None and not isinstance(config, dict):
            raise TypeError(f"config={shown(config)} is not allowed; pass a dict, or its keys as keywords")
        options: Config = {**(config or {}), **keywords}
        for option in options.keys() - Config.__optional_keys__:
            known = ", ".join(Config.__annotations__)
            raise TypeError(
                f"{option}={shown(options.get(option))} is no option of a chain; it takes {known}"
            )
        self._block = tracing(
            handlers=options.get("handlers"), tags=options.get("tags"), metadata=options.get("metadata")
        )
        name, run_id = options.get("run_name"), options.get("run_id")
        self._name = None if name is None else check_text("run_name", name)
        self.run_id = None if run_id is None else check_run_id(run_id)

    def call(self, *, streaming: bool) -> Call:
        frame = self._block.frame()
        if self.run_id is not None:
            frame.reserved_id = [self.run_id]
        return Call(frame, streaming, name=self._name)


class Call(NamedTuple):
    frame: Frame
    streaming: bool
    place: str | None = None  # the tag of a step inside a sequence or a parallel step
    name: str | None = None
    # One for each parallel step around it that runs on threads, which cannot be cancelled.
    halts: tuple[Event, ...] = ()

    def raise_if_halted(self) -> None:
        if any(halt.is_set() for halt in self.halts):
            raise CancelledError("its parallel step has ended")

    def until_halted(self, chunks: Generator[Any]) -> Generator[Any]:
        with closing(chunks):
            for chunk in chunks:
                self.raise_if_halted()
                yield chunk


class Whole(NamedTuple):
    """An input that is all there."""

    value: Any


class Feed:
    """An input that arrives in chunks. If it fails, it fails for every branch that reads it."""

    def __init__(self, first: object, rest: Any, span: StepSpan | None) -> None:
        self._first = [first]
        self._rest = rest
        self._span = span
        self._error: BaseException | None = None

    def __iter__(self) -> Self:
        return self

    def __aiter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        try:
            chunk = self._pending() if self._first or self._error else next(self._rest, END)
        except BaseException as error:
            self._error = error
            raise
        if chunk is END:
            raise StopIteration
        return self._recorded(chunk)

    async def __anext__(self) -> Any:
        try:
            chunk = self._pending() if self._first or self._error else await anext(self._rest, END)
        except BaseException as error:
            self._error = error
            raise
        if chunk is END:
            raise StopAsyncIteration
        return self._recorded(chunk)

    def _pending(self) -> object:
        if self._error is not None:
            raise self._error
        return self._first.pop()

    def _recorded(self, chunk: object) -> object:
        if self._span is not None:
            self._span.take_input(chunk)
        return chunk


type Input = Whole | Iterator[Any]
type AsyncInput = Whole | AsyncIterator[Any]


class StepSpan(Span):
    streaming = False
    _input: Joiner | None = None

    def take_input(self, chunk: object) -> None:
        if self._input is None:
            self._input = Joiner(limits.TEXT_BYTES)
        self._input.add(*self.read_chunk(chunk))

    def end(
        self, result: object = NO_RESULT, status: Status = "ok", error: BaseException | None = None
    ) -> None:
        if self._input is not None:
            joined = snapshot(self._input.result())
            joined.in_pieces, joined.unfinished = self._input.is_list, status != "ok"
            self.state.inputs, self._input = Payload(joined, "input"), None
        is_one_chunk = (
            self.streaming and self.run_type in STREAMING_TYPES and not (self.yields or self.has_chunks)
        )
        if is_one_chunk and result is not NO_RESULT:
            self.emit(result)
        super().end(result, status, error)
