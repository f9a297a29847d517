"""`Step`: a function as a step of a chain."""

import inspect
from collections.abc import AsyncGenerator, Callable, Generator, Mapping, Sequence
from contextlib import aclosing, closing, suppress
from functools import partial
from types import CoroutineType
from typing import Any

from runtree.chains import bridges
from runtree.chains.call import AsyncInput, Call, Input, Whole
from runtree.chains.chain import Chain
from runtree.core.arguments import Binder
from runtree.core.decorator import hidden_by, kind_of, name_of, untraced
from runtree.core.generators import owned
from runtree.core.runnables import adapter_for
from runtree.model.joining import join
from runtree.model.messages import to_message, to_messages
from runtree.model.options import check_run_type, check_text, shown
from runtree.model.snapshot import snapshot, whole_snapshot
from runtree.model.state import RunType
lazy from runtree.chains import composites

_INPUT_KEYS = {"llm": "prompt", "retriever": "query"}


class Step(Chain):
    """Calls `function` with its whole input. It may be sync or async, and may yield chunks.

    With `each=True` it is called on every chunk of its input instead. A function under `@trace`
    lends the step its options, and is still one run. A chain or dict is only given the options.
    An input whose parameter is hidden, or has a secret's name, is not recorded.
    """

    _blocks = True  # so async chains run it on a thread, unless it is async

    def __new__(cls, *args: Any, **options: Any) -> Any:
        if cls is Step and args and isinstance(args[0], Chain | Mapping):
            if options.pop("each", False):
                raise TypeError(f"each=True needs a function, not {shown(args[0])}; leave it out")
            chain = composites.to_chain(args[0])
            run_type = options.pop("run_type", None)
            name = options.pop("name", None)
            chain = chain.with_config(run_name=name if name is None else check_text("name", name), **options)
            chain.run_type = chain.run_type if run_type is None else check_run_type(run_type)
            return chain
        return super().__new__(cls)

    def __init__(
        self,
        function: Callable[[Any], Any] | Chain | Mapping[str, object],
        /,
        *,
        name: str | None = None,
        run_type: RunType | None = None,
        tags: Sequence[str] | None = None,
        metadata: Mapping[str, object] | None = None,
        each: bool = False,
    ) -> None:
        if isinstance(function, Chain | Mapping):
            return  # `__new__` has made it
        if adapter_for(function) is not None:
            raise TypeError(
                f"{type(function).__name__} is a LangChain runnable, which cannot be a step as it is; "
                "use its `invoke` or `stream` method, as in `chain | runnable.invoke`"
            )
        if not callable(function):
            raise TypeError(f"{shown(function)} cannot be a step; use a function, a chain, or a dict of them")
        if not isinstance(each, bool):
            raise TypeError(f"each={shown(each)} is not allowed; pass True or False")
        self._function, traced = untraced(function)
        super().__init__(
            (traced.name if traced else name_of(function)) if name is None else name,
            (traced.run_type if traced else "chain") if run_type is None else run_type,
            tags,
            metadata,
        )
        if traced is not None:
            self._tags, self._metadata = traced.tags + self._tags, traced.metadata | self._metadata
        self._hides_input = not Binder(self._function, hidden_by(function)).shows_lone_argument()
        kind = kind_of(self._function)
        self._is_generator = kind in (inspect.CO_GENERATOR, inspect.CO_ASYNC_GENERATOR)
        self._is_async = kind in (inspect.CO_COROUTINE, inspect.CO_ASYNC_GENERATOR)
        self._needs_whole_input = not each
        if each and self._is_generator:
            raise TypeError(f"each=True needs a function that returns, and {self.name} yields; leave it out")

    def _yields(self, call: Call) -> bool:
        return self._is_generator

    def _recorded_input(self, value: object) -> object:
        return recorded_input(self.run_type, value)

    def _compute(self, value: Any, call: Call) -> Any:
        result = self._function(value)
        return self._shaped(bridges.await_on_own_loop(result) if type(result) is CoroutineType else result)

    async def _acompute(self, value: Any, call: Call) -> Any:
        if self._is_async:
            return self._shaped(await self._function(value))
        if not self._blocks:
            return self._compute(value, call)
        result = await bridges.call_on_own_thread(partial(self._function, value))
        return self._shaped(await result if type(result) is CoroutineType else result)

    def _produce(self, source: Input, call: Call) -> Generator[Any]:
        if not isinstance(source, Whole):
            for chunk in source:
                yield self._compute(chunk, call)
            return
        with closing(self._function(source.value)) as chunks:
            for chunk in chunks:
                yield self._shaped(chunk)

    async def _aproduce(self, source: AsyncInput, call: Call) -> AsyncGenerator[Any]:
        if not isinstance(source, Whole):
            async for chunk in source:
                yield await self._acompute(chunk, call) if self._blocks else self._function(chunk)
            return
        made = self._function(source.value)
        async with aclosing(owned(made if self._is_async else bridges.on_own_thread(made))) as chunks:
            async for chunk in chunks:
                yield self._shaped(chunk)

    def _shaped(self, output: Any) -> Any:
        """The next step gets a chat model's text or dict as a message."""
        if self.run_type != "chat_model":
            return output
        reply = to_message(output) or output
        return reply if self._is_generator else join([reply])


class StrParser(Step):
    """Gives the text of a message, or of each of its chunks."""

    _blocks = False

    def __init__(
        self,
        *,
        name: str = "StrParser",
        tags: Sequence[str] | None = None,
        metadata: Mapping[str, object] | None = None,
    ) -> None:
        super().__init__(_text_of, name=name, run_type="parser", tags=tags, metadata=metadata, each=True)


def recorded_input(run_type: RunType, value: object) -> object:
    """Models and retrievers record their input in a fixed shape."""
    if run_type == "chat_model":
        with suppress(TypeError):
            return {"messages": to_messages(snapshot(value).data)}
    key = _INPUT_KEYS.get(run_type)
    return value if key is None or (isinstance(value, dict) and key in value) else {key: value}


def _text_of(chunk: object) -> str:
    message = to_message(chunk) or to_message(whole_snapshot(chunk).data)
    if message is None:
        raise TypeError(
            f"StrParser needs text or a message, and the step before it gave a {type(chunk).__name__}"
        )
    text: str = message["content"]
    return text
