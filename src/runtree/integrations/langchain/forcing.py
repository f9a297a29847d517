"""Makes an invoked chat model stream where a stream takes its tokens, and keeps what that would lose."""

import copy
import functools
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

# Their LangChain imports must wait: the module that triggers a hook may be in the middle of one.
lazy from runtree.integrations.langchain import bridge, pacing, runs

_CHOICE_COUNTS = ("n", "candidate_count")
_NESTED_OPTIONS = ("model_kwargs", "extra_body", "generation_config")


@dataclass
class _Forced:
    model: Any
    span: runs.LangChainSpan
    llm_output: dict[str, Any] | None = None


# Not on the current frame, which the calls of a batch share.
_forced: ContextVar[_Forced | None] = ContextVar("runtree_forced", default=None)


def choose_per_call(chat_models: Any) -> None:
    """Left to itself, LangChain streams every chat model that has the stream's tap among its handlers."""
    would_stream, join_chunks = chat_models.BaseChatModel._should_stream, chat_models.generate_from_stream

    @functools.wraps(would_stream)
    def should_stream(model: Any, /, *, run_manager: Any = None, **kwargs: Any) -> Any:
        if _forced.get() is not None:
            _forced.set(None)
        if (
            run_manager is not None
            and len(handlers := run_manager.handlers) == 1
            and handlers[0] is bridge.BRIDGE
        ):
            run_manager = None  # the same answer, without a slow check against a protocol
        streams = would_stream(model, run_manager=run_manager, **kwargs)
        if (
            not streams
            or run_manager is None
            or would_stream(model, run_manager=_untapped(run_manager), **kwargs)
        ):
            return streams
        span = runs.find(run_manager.run_id)
        if span is None or not span.audience.streams_chunks_of(span) or _has_choices(vars(model) | kwargs):
            return False
        _forced.set(_Forced(model, span))
        return True

    @functools.wraps(join_chunks)
    def generate_from_stream(*args: Any, **kwargs: Any) -> Any:
        result = join_chunks(*args, **kwargs)
        if (forced := _forced.get()) is not None:
            _forced.set(None)
            if result.llm_output is None and not forced.span.ended:
                result.llm_output = forced.llm_output
        return result

    chat_models.BaseChatModel._should_stream = should_stream
    chat_models.generate_from_stream = generate_from_stream


def keep_usage(chat_models: Any) -> None:
    """An OpenAI-style server reports a stream's usage only if asked, and an invoked model never asks."""
    base = chat_models.BaseChatOpenAI
    should_ask, convert = base._should_stream_usage, base._convert_chunk_to_generation_chunk
    read_reply = base._create_chat_result

    @functools.wraps(should_ask)
    def should_stream_usage(model: Any, /, stream_usage: bool | None = None, **kwargs: Any) -> bool:
        if should_ask(model, stream_usage, **kwargs):
            return True
        declined = (
            False in (stream_usage, model.stream_usage) or "stream_options" in kwargs | model.model_kwargs
        )
        return not declined and _forced_call_of(model) is not None

    @functools.wraps(convert)
    def convert_chunk(model: Any, /, chunk: Any, *args: Any, **kwargs: Any) -> Any:
        if chunk.get("usage") and (forced := _forced_call_of(model)):
            # It has all that a whole reply has beside its choices: usage, id, model and fingerprint.
            forced.llm_output = read_reply(model, chunk | {"choices": [], "error": None}).llm_output
        return convert(model, chunk, *args, **kwargs)

    base._should_stream_usage, base._convert_chunk_to_generation_chunk = should_stream_usage, convert_chunk


def _forced_call_of(model: Any) -> _Forced | None:
    forced = _forced.get()
    return forced if forced is not None and forced.model is model and not forced.span.ended else None


def _untapped(run_manager: Any) -> Any:
    untapped = copy.copy(run_manager)
    untapped.handlers = [handler for handler in run_manager.handlers if handler is not pacing.STREAM_TAP]
    return untapped


def _has_choices(options: dict[str, Any]) -> bool:
    """LangChain would join the tokens of several choices into one message."""
    counts, nested = map(options.get, _CHOICE_COUNTS), map(options.get, _NESTED_OPTIONS)
    return any(isinstance(count, int) and count > 1 for count in counts) or any(
        isinstance(inner, dict) and _has_choices(inner) for inner in nested
    )
