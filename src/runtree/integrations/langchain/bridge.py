"""The LangChain callback handler that turns callbacks into spans."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from langchain_core.tracers.base import BaseTracer

from runtree.core.audience import audience_of
from runtree.core.span import INTERRUPT, NO_RESULT
from runtree.integrations.langchain import callers, runs
from runtree.integrations.langchain.runs import LangChainSpan, Visit
from runtree.model.cost import Billing
from runtree.model.errors import status_of
from runtree.model.fields import Message
from runtree.model.joining import join
from runtree.model.messages import message, reasoning_part
from runtree.model.options import check_text
from runtree.model.providers.langchain import read_message
from runtree.model.snapshot import NO_FIELDS, snapshot
from runtree.model.state import RUN_TYPES, Payload, RunType
from runtree.model.usage import StreamedUsage, counted_usage

expected_roots: dict[str, tuple[object, list[object]]] = {}
"""By run id, for runnables that a stream drives: the input, and a list to put the result in."""


class Bridge(BaseTracer):
    """A LangChain tracer by type alone: LangGraph applies a node's `TracePolicy` only to those."""

    run_inline = True

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_type: Any = None, **call: Any) -> Any:
        is_streamed = "defers_inputs" in call  # `inputs` is then a stand-in, and the real ones come last
        kind: RunType = run_type if run_type in RUN_TYPES else "chain"
        span = _begin(serialized, kind, NO_RESULT if is_streamed else inputs, call)
        if span is not None and is_streamed:
            _mark_streamed(span)

    def on_chat_model_start(self, serialized: Any, messages: Any, **call: Any) -> Any:
        _begin_model(serialized, "chat_model", {"messages": messages[0]}, call)

    def on_llm_start(self, serialized: Any, prompts: Any, **call: Any) -> Any:
        _begin_model(serialized, "llm", {"prompt": prompts[0]}, call)

    def on_tool_start(self, serialized: Any, input_str: str, *, inputs: Any = None, **call: Any) -> Any:
        if span := _begin(serialized, "tool", input_str if inputs is None else inputs, call):
            span.tool_call_id = call.get("tool_call_id")

    def on_retriever_start(self, serialized: Any, query: str, **call: Any) -> Any:
        if span := _begin(serialized, "retriever", {"query": query}, call):
            Visit(span, invoked=False, alone=True)

    def on_llm_new_token(self, token: Any, *, run_id: UUID, chunk: Any = None, **_: Any) -> Any:
        span = runs.find(run_id)
        if span is None:
            return
        if span.run_type == "chat_model":
            source = getattr(chunk, "message", None)
            token = message("assistant", token) if source is None else read_message(source)
            if source is not None and source.response_metadata:
                _note_model(span, source.response_metadata)
            if len(token) > 2:
                if usage := token.get("usage"):
                    span.chunk_usage = span.chunk_usage or StreamedUsage()
                    span.chunk_usage.add(usage)
            elif not token["content"] and getattr(source, "chunk_position", None) == "last":
                return  # LangChain's own closing chunk
        self._token(span, token)

    def on_stream_event(self, event: Any, *, run_id: UUID, **_: Any) -> Any:
        """Models report this way in place of tokens while LangChain's own v3 stream listens."""
        span, delta = runs.find(run_id), event.get("delta") or {}
        if span is not None and delta.get("type") == "text-delta":
            self._token(span, message("assistant", delta["text"]))
        elif span is not None and delta.get("type") == "reasoning-delta":
            self._token(span, message("assistant", "", parts=[reasoning_part(delta["reasoning"])]))

    def on_custom_event(self, name: str, data: Any, *, run_id: UUID, **_: Any) -> Any:
        frame = runs.parent_frame(runs.find(run_id))
        if frame.scope.enabled and (span := frame.span):
            span.event(str(name), data)
            span.pace()

    def on_llm_end(self, response: Any, *, run_id: UUID, **_: Any) -> Any:
        span = runs.find_for_end(run_id)
        if span is None or span.ended:
            return None
        choices = response.generations[0] if response.generations else []
        if not choices:
            return _end(span, None)
        _note_model(span, response.llm_output or {})
        if span.run_type == "llm" or not hasattr(choices[0], "message"):
            _set_usage(span, (response.llm_output or {}).get("token_usage"))
            return _end(span, choices[0].text)
        _note_model(span, choices[0].message.response_metadata)
        reply = read_message(choices[0].message)
        reported = reply.get("usage") or (response.llm_output or {}).get("token_usage")
        # LangChain adds up the chunks' usage even where they are running totals.
        if usage := _set_usage(span, span.chunk_usage.result() if span.chunk_usage else reported):
            reply["usage"] = usage
        if len(choices) > 1:
            reply["alternatives"] = [choice.message for choice in choices[1:]]
        span.run.set_outputs(_whole(reply))
        return _end(span, choices[0].message)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **call: Any) -> Any:
        if span := runs.find_for_end(run_id):
            _take_late_inputs(span, call)
            if span.is_streamed and callers.was_closed_early():
                span.open_streams = None  # LangChain goes on to drain them, and they report what that used
                span.end(outputs, "cancelled")
            else:
                _end(span, outputs)

    def on_tool_end(self, output: Any, **call: Any) -> Any:
        self.on_chain_end(output, run_id=call["run_id"])

    def on_retriever_end(self, documents: Any, **call: Any) -> Any:
        self.on_chain_end(documents, run_id=call["run_id"])

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **call: Any) -> Any:
        span = runs.find_for_end(run_id)
        if span is None:
            return
        _take_late_inputs(span, call)
        status = status_of(error)
        if error.args and any(base.__name__ == "GraphInterrupt" for base in type(error).__mro__):
            announce_pause(span, error.args[0])
        elif status == "ok" and error.args:  # a `Command` on its way to a parent graph
            span.end(error.args[0])
        span.fail(error)

    on_llm_error = on_tool_error = on_retriever_error = on_chain_error

    def on_retry(self, retry_state: Any, **_: Any) -> Any:
        pass

    def _persist_run(self, run: Any) -> None:
        pass

    def _token(self, span: LangChainSpan, token: object) -> None:
        if span.visit is not None and not span.visit.invoked:
            span.end_visit()  # the caller gets this token next
        span.feed(self, token)
        span.pace()


BRIDGE = Bridge()


def announce_pause(span: LangChainSpan, interrupts: Any) -> None:
    """Each interrupt is an event of the innermost run that it passes through."""
    for interrupt in interrupts:
        if interrupt.id not in span.interrupt_ids:
            span.event(INTERRUPT, {"id": interrupt.id, "value": interrupt.value})
            ancestor: Any = span
            while ancestor is not None:
                if isinstance(ancestor, LangChainSpan):
                    ancestor.interrupt_ids |= {interrupt.id}
                ancestor = ancestor.parent


def _begin(serialized: Any, run_type: RunType, inputs: object, call: dict[str, Any]) -> LangChainSpan | None:
    named = runs.find(call.get("parent_run_id"))
    frame = runs.parent_frame(named)
    audience = audience_of(frame.scope)
    if audience is None:
        return None
    run_id = call["run_id"]
    own_id = str(run_id) if isinstance(run_id, UUID) else None
    given, keeps_result = expected_roots.get(own_id or "", (NO_RESULT, None))
    inputs = given if inputs is NO_RESULT else inputs
    reported = dict(call.get("metadata") or ())
    span = LangChainSpan(
        frame,
        audience,
        _name(serialized, call),
        run_type,
        None if inputs is NO_RESULT else Payload(snapshot(inputs), "input"),
        _new_tags(call.get("tags") or (), frame.tags),
        _new_metadata(reported, named.reported_metadata if named else {}),
    )
    span.reported_metadata, span.keeps_result = reported, keeps_result
    if run_type in ("llm", "chat_model") and type(model := reported.get("ls_model_name")) is str:
        span.model = model
    span.pace()
    span.start(own_id)
    runs.remember(run_id, span)
    return span


def _begin_model(serialized: Any, run_type: RunType, inputs: object, call: dict[str, Any]) -> None:
    if span := _begin(serialized, run_type, inputs, call):
        if _has_made_up_provider(serialized, span.reported_metadata.get("ls_provider")):
            span.state.billing = Billing()
        is_streamed = callers.is_generator()
        if is_streamed:
            _mark_streamed(span)
        # A streaming text model may yield a token before it reports it, too late to end a visit.
        if run_type == "chat_model" or not is_streamed:
            Visit(span, invoked=not is_streamed, alone=call.get("batch_size", 1) == 1)


def _has_made_up_provider(serialized: Any, provider: object) -> bool:
    """LangChain takes the name of a program's own model class for its provider, which has no price list."""
    path = (serialized and serialized.get("id")) or [""]
    if path[0].startswith("langchain") and path[0] != "langchain_core":
        return False
    name = path[-1].lower()
    return provider in (name, name.removeprefix("chat"), name.removesuffix("chat"), name.removesuffix("llm"))


def _mark_streamed(span: LangChainSpan) -> None:
    span.is_streamed = True
    if isinstance(parent := span.parent, LangChainSpan) and parent.is_streamed:
        parent.open_streams = parent.open_streams or {}
        parent.open_streams[id(span)] = span


def _end(span: LangChainSpan, result: object) -> None:
    if span.keeps_result is not None:
        span.keeps_result.append(_as_invoked(result, span.paused_by))
    span.yields = (
        span.is_streamed and not span.has_chunks
    )  # an empty stream has no chunk to stand for its result
    span.end(result, "ok" if span.paused_by is None else "interrupted")


def _as_invoked(state: object, interrupts: list[Any] | None) -> object:
    """A graph's `invoke` adds its interrupts to the state that its callbacks report."""
    if not interrupts:
        return state
    return (state if isinstance(state, dict) else {}) | {INTERRUPT: interrupts}


def _take_late_inputs(span: LangChainSpan, call: dict[str, Any]) -> None:
    if span.state.inputs is None and "inputs" in call and not span.ended:
        span.run.set_inputs(call["inputs"])


def _set_usage(span: LangChainSpan, reported: object) -> dict[str, Any] | None:
    state = span.state
    usage = state.usage or counted_usage(reported)
    if usage is None:
        return None
    state.set_usage(usage)
    if "cost" not in (state.usage or ()) and span.answering_model not in (None, state.model):
        state.model = span.answering_model  # the name that was asked for may be a deployment's or an alias
        state.set_usage(usage)
    return usage


def _note_model(span: LangChainSpan, reported: Mapping[str, Any]) -> None:
    """The first report counts: LangChain joins the names in a reply's chunks end to end."""
    name = reported.get("model_name") or reported.get("model") or reported.get("model_id")
    if span.answering_model is None and name and type(name) is str:
        span.answering_model = check_text("model", name)
        span.state.model = span.state.model or span.answering_model


def _whole(reply: Message) -> Message:
    """The merged chunks of a streamed reply still hold its tool calls' arguments as text."""
    whole: Message = join([reply]) if "tool_calls" in reply or "parts" in reply else reply
    return whole


def _name(serialized: Any, call: dict[str, Any]) -> str:
    name = call.get("name") or (serialized and (serialized.get("name") or serialized.get("id", [None])[-1]))
    return check_text("name", str(name or "Unnamed"))


def _new_tags(tags: Any, inherited: tuple[str, ...]) -> tuple[str, ...]:
    return tuple([check_text("tag", str(tag)) for tag in tags if tag and tag not in inherited])


def _new_metadata(reported: dict[str, Any], parents: Mapping[str, Any]) -> Any:
    """LangChain repeats all of the parent's metadata, which the span inherits already."""
    added = {key: value for key, value in reported.items() if parents.get(key, NO_RESULT) is not value}
    return snapshot(added) if added else NO_FIELDS
