"""`FakeChatModel`: a chat model for tests and examples."""

import asyncio
import itertools
import re
import time
from collections.abc import AsyncGenerator, Generator, Mapping, Sequence
from typing import Any

from runtree.chains.call import Call, Whole
from runtree.chains.chain import Chain, ajoin
from runtree.chains.step import recorded_input
from runtree.core.audience import audience_of
from runtree.model.fields import Message, duplicate
from runtree.model.joining import join
from runtree.model.messages import to_message
from runtree.model.options import check_seconds, shown
from runtree.model.snapshot import whole_snapshot

type Chunk = str | Mapping[str, Any] | BaseException
type Reply = Chunk | Sequence[Chunk]

_WORD = re.compile(r"\S+\s*|\s+")


class FakeChatModel(Chain):
    """Gives each of `replies` in turn, and then starts again.

    A string streams word by word. A list is the exact chunks: text, a dict with `content`,
    `usage` or `tool_calls`, or an exception to raise. `delay` is the seconds before each chunk.
    """

    def __init__(
        self,
        replies: Sequence[Reply],
        *,
        delay: float = 0.0,
        name: str = "FakeChatModel",
        tags: Sequence[str] | None = None,
        metadata: Mapping[str, object] | None = None,
    ) -> None:
        super().__init__(name, "chat_model", tags, metadata)
        if not isinstance(replies, list | tuple) or not replies:
            raise TypeError(
                f"replies={shown(replies)} is not allowed; pass a list of replies, as ['Hello there']"
            )
        self._replies = itertools.cycle(list(map(_chunks_of, replies)))
        self._delay = check_seconds("delay", delay)

    def _yields(self, call: Call) -> bool:
        audience = audience_of(call.frame.scope)
        return call.streaming or (audience is not None and audience.has_stream)

    def _recorded_input(self, value: object) -> object:
        return recorded_input("chat_model", value)

    def _compute(self, value: Any, call: Call) -> Any:
        return join(self._produce(Whole(value), call))

    async def _acompute(self, value: Any, call: Call) -> Any:
        return await ajoin(self._aproduce(Whole(value), call))

    def _produce(self, source: object, call: Call) -> Generator[Message]:
        for chunk in next(self._replies):
            if self._delay:
                time.sleep(self._delay)
            yield _fresh(chunk)

    async def _aproduce(self, source: object, call: Call) -> AsyncGenerator[Message]:
        for chunk in next(self._replies):
            if self._delay:
                await asyncio.sleep(self._delay)
            yield _fresh(chunk)


def _chunks_of(reply: object) -> list[Message | BaseException]:
    chunks = (
        _WORD.findall(reply)
        if isinstance(reply, str)
        else reply
        if isinstance(reply, list | tuple)
        else [reply]
    )
    return list(map(_chunk, chunks or [""]))


def _chunk(given: object) -> Message | BaseException:
    chunk = (
        given
        if isinstance(given, BaseException)
        else to_message(given) or to_message(whole_snapshot(given).data)
    )
    if chunk is None:
        raise TypeError(
            f"{shown(given)} is no chunk of a reply; "
            "use text, an exception, or a dict with content, usage or tool_calls"
        )
    return chunk


def _fresh(chunk: Message | BaseException) -> Message:
    if isinstance(chunk, BaseException):
        raise chunk.with_traceback(None)
    copy: Message = duplicate(chunk)
    return copy
