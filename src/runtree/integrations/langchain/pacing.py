"""LangChain handlers that are attached only while something can hold producers back."""

import inspect
import sys
from collections.abc import AsyncIterator, Iterator
from typing import Any
from uuid import UUID

from langchain_core.callbacks.base import BaseCallbackHandler
from langchain_core.tracers._streaming import _StreamingCallbackHandler

from runtree.integrations.langchain import runs


class Pacer(BaseCallbackHandler):
    """Lets async runs wait at a gate, and async roots wait for async hooks.

    The bridge cannot: its callbacks are sync. These are async, which LangChain's sync path would
    run on a new thread and loop, so they are ignored there.
    """

    run_inline = True

    @property
    def ignore_chain(self) -> bool:
        return not sys._getframe(1).f_code.co_flags & inspect.CO_COROUTINE

    ignore_llm = ignore_chat_model = ignore_agent = ignore_retriever = ignore_custom_event = ignore_chain

    async def _pace(self, *_: Any, run_id: UUID, **__: Any) -> None:
        if span := runs.find(run_id):
            await span.apace()

    async def _settle(self, *_: Any, run_id: UUID, **__: Any) -> None:
        span = runs.find(run_id)
        if span is not None and span.awaits_hooks:
            await span.settle()

    on_chain_start = on_llm_start = on_chat_model_start = on_tool_start = on_retriever_start = _pace
    on_llm_new_token = on_custom_event = _pace
    on_chain_end = on_llm_end = on_tool_end = on_retriever_end = _settle
    on_chain_error = on_llm_error = on_tool_error = on_retriever_error = _settle


class StreamTap(Pacer, _StreamingCallbackHandler[Any]):
    """Sees the chunks of streamed runnables. Its presence also lets `forcing` stream invoked chat models."""

    def tap_output_iter(self, run_id: UUID, output: Iterator[Any]) -> Iterator[Any]:
        feeder, was_blocked, span = object(), False, None
        for chunk in output:
            if span := span or runs.find(run_id):
                # A closed stream must stop the innermost generator first: LangChain runs the rest
                # of a pipeline to its end when it is closed from outside. So this waits only if
                # the gate was already shut before the chunk was asked for.
                span.feed(feeder, chunk)
                if was_blocked:
                    span.pace()
            yield chunk
            was_blocked = span is not None and any(gate.blocked for gate in span.gates)

    async def tap_output_aiter(self, run_id: UUID, output: AsyncIterator[Any]) -> AsyncIterator[Any]:
        feeder, span = object(), None
        async for chunk in output:
            if span := span or runs.find(run_id):
                span.feed(feeder, chunk)
                for gate in span.gates:
                    if gate.blocked:
                        await gate.await_room()
            yield chunk


PACER, STREAM_TAP = Pacer(), StreamTap()
