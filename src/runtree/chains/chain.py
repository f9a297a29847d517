"""`Chain`: what every step can do, and how one step is run and traced."""

import copy
from collections.abc import AsyncGenerator, Generator, Mapping, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any, Self, Unpack, cast

from runtree.chains import bridges
from runtree.chains.call import END, AsyncInput, Call, Config, Feed, Input, Request, StepSpan, Whole
from runtree.core.audience import audience_of
from runtree.core.calls import await_in, call_in
from runtree.core.generators import adrive, drive, owned
from runtree.core.runnables import Source, adapters, input_and_config
from runtree.core.span import NO_RESULT
from runtree.model import ids
from runtree.model.joining import Joiner, join
from runtree.model.options import check_metadata, check_run_type, check_text, check_texts
from runtree.model.reading import qualified_name
from runtree.model.snapshot import snapshot
from runtree.model.state import Payload, RunType
from runtree.stream.api import Stream, stream_events, stream_log
from runtree.stream.events import StreamEvent
lazy from runtree.chains import composites


class Chain:
    """A step, or several. Each works from sync and async code, whichever its functions are."""

    # A subclass makes its output in one of two ways: `_compute` returns it, `_produce` yields it.
    _needs_whole_input = True
    _hides_input = False
    _is_async = False  # it has a step that only runs on an event loop

    def __init__(
        self,
        name: str,
        run_type: RunType,
        tags: Sequence[str] | None,
        metadata: Mapping[str, object] | None,
    ) -> None:
        self.name = check_text("name", name)
        self.run_type = check_run_type(run_type)
        self._tags = check_texts("tags", tags)
        self._metadata = check_metadata(metadata)

    def __or__(self, other: object) -> Chain:
        return self.pipe(other)

    def __ror__(self, other: object) -> Chain:
        return composites.Sequence(other, self)

    def pipe(self, *others: object, name: str | None = None) -> Chain:
        """Feed this step's output to each of `others` in turn: chains, functions, or dicts of them."""
        return composites.Sequence(self, *others, name=name)

    def with_config(
        self,
        *,
        run_name: str | None = None,
        tags: Sequence[str] | None = None,
        metadata: Mapping[str, object] | None = None,
    ) -> Self:
        """A copy with another name, and more tags and metadata."""
        configured = copy.copy(self)
        configured.name = self.name if run_name is None else check_text("run_name", run_name)
        configured._tags += check_texts("tags", tags)
        configured._metadata |= check_metadata(metadata)
        return configured

    def invoke(self, value: Any, /, config: Config | None = None, **options: Unpack[Config]) -> Any:
        return join(self._start(value, Request(config, options).call(streaming=False)))

    async def ainvoke(self, value: Any, /, config: Config | None = None, **options: Unpack[Config]) -> Any:
        return await ajoin(self._astart(value, Request(config, options).call(streaming=False)))

    def stream(
        self, value: Any, /, config: Config | None = None, **options: Unpack[Config]
    ) -> Generator[Any]:
        """Yield the output in chunks, as the last step makes them."""
        return self._start(value, Request(config, options).call(streaming=True))

    def astream(
        self, value: Any, /, config: Config | None = None, **options: Unpack[Config]
    ) -> AsyncGenerator[Any]:
        return self._astart(value, Request(config, options).call(streaming=True))

    def stream_events(
        self, value: Any, /, config: Config | None = None, **options: Any
    ) -> Stream[StreamEvent]:
        """`runtree.stream_events` of this chain, for `for` and `async for` alike."""
        return stream_events(self, value, config, **options)

    def stream_log(self, value: Any, /, config: Config | None = None, **options: Any) -> Stream[Any]:
        """`runtree.stream_log` of this chain, for `for` and `async for` alike."""
        return stream_log(self, value, config, **options)

    astream_events = stream_events
    astream_log = stream_log

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"

    def _yields(self, call: Call) -> bool:
        return call.streaming

    def _compute(self, value: Any, call: Call) -> Any:
        raise NotImplementedError

    async def _acompute(self, value: Any, call: Call) -> Any:
        return self._compute(value, call)

    def _produce(self, source: Input, call: Call) -> Generator[Any]:
        raise NotImplementedError

    def _aproduce(self, source: AsyncInput, call: Call) -> AsyncGenerator[Any]:
        raise NotImplementedError

    def _recorded_input(self, value: object) -> object:
        return value

    def _start(self, value: Any, call: Call) -> Generator[Any]:
        if self._is_async:
            return bridges.on_own_loop(self._astart(value, call))
        return drive(self._flow(Whole(value), call), call.frame)

    def _astart(self, value: Any, call: Call) -> AsyncGenerator[Any]:
        return adrive(self._aflow(Whole(value), call), call.frame)

    def _flow(self, source: Input, call: Call) -> Generator[Any]:
        """Run as one step. Its run starts once it has input, so after the step before it."""
        upstream = source
        try:
            if not isinstance(source, Whole) and self._needs_whole_input:
                source = Whole(join(source))
            span = self._span(source, call)
            if not isinstance(source, Whole):
                source = Feed(next(source, END), source, None if self._hides_input else span)
            if call.halts:
                call.raise_if_halted()
            inner = Call(span or call.frame, call.streaming, halts=call.halts)
            if isinstance(source, Whole) and not self._yields(call):
                arguments = source.value, inner
                yield call_in(span, self._compute, arguments, {}) if span else self._compute(*arguments)
            else:
                chunks = self._produce(source, inner)
                chunks = call.until_halted(chunks) if call.halts else chunks
                yield from drive(chunks, span) if span else chunks
        finally:
            if isinstance(upstream, Generator):
                upstream.close()

    async def _aflow(self, source: AsyncInput, call: Call) -> AsyncGenerator[Any]:
        upstream = source
        try:
            if not isinstance(source, Whole) and self._needs_whole_input:
                source = Whole(await ajoin(source))
            span = self._span(source, call)
            if not isinstance(source, Whole):
                source = Feed(await anext(source, END), source, None if self._hides_input else span)
            inner = Call(span or call.frame, call.streaming)
            if isinstance(source, Whole) and not self._yields(call):
                compute = partial(self._acompute, source.value, inner)
                yield await (await_in(span, compute) if span else compute())
            else:
                chunks = self._aproduce(source, inner)
                async with aclosing(owned(adrive(chunks, span) if span else chunks)) as traced:
                    async for chunk in traced:
                        yield chunk
        finally:
            if isinstance(upstream, AsyncGenerator):
                await upstream.aclose()

    def _span(self, source: object, call: Call) -> StepSpan | None:
        frame = call.frame
        audience = audience_of(frame.scope)
        if audience is None:
            return None
        inputs = None
        if isinstance(source, Whole):
            recorded = {} if self._hides_input else self._recorded_input(source.value)
            inputs = Payload(snapshot(recorded), "input")
        tags = self._tags if call.place is None else (call.place, *self._tags)
        # What its caller passes down beats what is bound to a step.
        metadata = self._metadata | (frame.call_metadata if call.place is None else frame.metadata)
        span = StepSpan(frame, audience, call.name or self.name, self.run_type, inputs, tags, metadata)
        span.streaming = call.streaming
        return span


async def ajoin(chunks: Any) -> Any:
    joiner = Joiner()
    async for chunk in chunks:
        joiner.add(chunk)
    return joiner.result()


def _source(chain: Chain, args: tuple[Any, ...], kwargs: dict[str, Any], run_id: str | None) -> Source:
    value, config, options = input_and_config(args, kwargs)
    request = Request(config, cast(Config, options))
    request.run_id = run_id or request.run_id or ids.new_id(ids.now_us())

    def run() -> object:
        return join(chain._start(value, request.call(streaming=True)))

    async def arun() -> object:
        return await ajoin(chain._astart(value, request.call(streaming=True)))

    given = NO_RESULT if chain._hides_input else value
    return Source(run, arun, given, request.run_id, lambda: chain._is_async)


adapters[qualified_name(Chain)] = _source
