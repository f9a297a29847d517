"""Reads a span that follows the GenAI conventions, OpenInference, OpenLLMetry or LangSmith, or none."""

from opentelemetry.proto.trace.v1.trace_pb2 import SpanFlags, Status

from runtree.model.cost import Billing
from runtree.model.entries import RunEntry
from runtree.model.errors import MARKED_STATUSES
from runtree.model.state import MODEL_TYPES, RunType
from runtree.wire import otlp_attributes as names
from runtree.wire.langsmith_errors import read_error
from runtree.wire.otlp_reading import events, langsmith
from runtree.wire.otlp_reading.content import take_content
from runtree.wire.otlp_reading.spans import Attributes, Span
from runtree.wire.otlp_reading.usage import billing_of, take_provider, take_usage
from runtree.wire.otlp_reading.vocabulary import PARAMETERS, Lists, arrange, take, take_json

_OPERATIONS: dict[str, RunType] = {name: kind for kind, name in names.OPERATIONS.items()}
# The first of these attributes that names a run type decides. Any other kind of span is a chain.
_KINDS: dict[str, dict[str, RunType]] = {
    langsmith.KIND: langsmith.KINDS,
    names.SPAN_KIND: {kind.lower(): run_type for run_type, kind in names.SPAN_KINDS.items()}
    | {"chain": "chain", "llm": "chat_model"},
    "traceloop.span.kind": {"tool": "tool"},
    names.OPERATION: _OPERATIONS | {"generate_content": "chat_model"},
    "llm.request.type": {"chat": "chat_model", "completion": "llm", "embedding": "embedding"},
}
_PARAMETER_NAMES = {key: key.removeprefix("gen_ai.request.") for key, _ in names.PARAMETERS.values()}
_ASSOCIATION = "traceloop.association.properties."
_IS_REMOTE = SpanFlags.SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK
_FAILED = Status.STATUS_CODE_ERROR
# They describe other attributes, or repeat them at length.
_NOISE = ("logfire.json_schema", "model_request_parameters")


def read(span: Span, run: RunEntry) -> Billing | None:
    """Fills in the run. Each step takes the attributes that it understands, and the rest become metadata."""
    sent, choices = events.take_content(span) if span.events else ([], [])
    attributes, lists = arrange(span.attributes)
    run.run_type, run.usage = _take_run_type(attributes), take_usage(attributes)
    is_langsmith = span.source.is_langsmith or langsmith.KIND in span.attributes
    if span.status_code == _FAILED or (is_langsmith and langsmith.has_failed(span)):
        run.error = events.take_error(span, attributes)
    if span.events:
        events.add_others(span.events, run)
    metadata = _take_labels(run, attributes)
    if is_langsmith:
        langsmith.read(run, attributes, metadata)
    billing = _take_model(run, attributes, metadata) if run.usage or run.run_type in MODEL_TYPES else None
    take_content(span, run, attributes, lists, sent, choices)
    run.status = read_error(run.error["type"])[0] if run.error else "ok"
    if type(marked := metadata.get("ls_run_status")) is str:
        run.status = MARKED_STATUSES.get(marked, run.status)
    if run.error and run.outputs == {"output": None}:  # a placeholder
        run.outputs = None
    if run.status != "error":  # a cancellation or a pause is no failure
        run.error = None
    run.metadata = (
        _about(span) | (_rest(attributes, lists) | metadata if attributes or lists else metadata) or None
    )
    return billing


def _take_labels(run: RunEntry, attributes: Attributes) -> Attributes:
    """Returns the metadata that the span states as such."""
    if names.PROJECT in attributes:
        run.project = take(attributes, names.PROJECT, str) or run.project
    if names.TAGS in attributes and (tags := take_json(attributes, names.TAGS, list)):
        run.tags = list(map(str, tags))
    if run.run_type == "tool":
        run.name = take(attributes, names.TOOL_NAME, str) or take(attributes, "tool.name", str) or run.name
    metadata: Attributes = take_json(attributes, names.METADATA, dict) or {}
    if names.CONVERSATION_ID in attributes:
        metadata.setdefault("thread_id", attributes.pop(names.CONVERSATION_ID))
    if names.USER_ID in attributes:
        metadata.setdefault("user_id", attributes.pop(names.USER_ID))
    return metadata


def _rest(attributes: Attributes, lists: Lists) -> Attributes:
    rest = {key.removeprefix(_ASSOCIATION): value for key, value in attributes.items() if key not in _NOISE}
    for name, items in lists.items():
        for index, item in items.items():
            rest |= {f"{name}.{index}.{key}": value for key, value in item.items()}
    return rest


def _take_run_type(attributes: Attributes) -> RunType:
    is_named = False
    for key, kinds in _KINDS.items():
        if type(kind := attributes.get(key)) is str:
            if run_type := kinds.get(kind.lower()):
                del attributes[key]
                return run_type
            is_named = is_named or kind.upper() != "UNKNOWN"
    has_model = names.REQUEST_MODEL in attributes or names.RESPONSE_MODEL in attributes
    return "chat_model" if has_model and not is_named else "chain"


def _take_model(run: RunEntry, attributes: Attributes, metadata: Attributes) -> Billing:
    """The metadata has the keys of runtree's own model runs."""
    parameters = take_json(attributes, PARAMETERS, dict) or {}
    if not _PARAMETER_NAMES.keys().isdisjoint(attributes):
        parameters |= {
            name: attributes.pop(key) for key, name in _PARAMETER_NAMES.items() if key in attributes
        }
    named = take(parameters, "model", str)
    requested, provider = take(attributes, names.REQUEST_MODEL, str) or named, take_provider(attributes)
    run.model = take(attributes, names.RESPONSE_MODEL, str) or requested
    for key, value in (("ls_provider", provider), ("ls_model_name", requested), ("parameters", parameters)):
        if value:
            metadata.setdefault(key, value)
    run.first_token_us = take_first_token(run, attributes) or run.first_token_us
    return billing_of(attributes, provider, requested)


def take_first_token(run: RunEntry, attributes: Attributes) -> int | None:
    seconds = attributes.get(names.FIRST_CHUNK_SECONDS)
    if isinstance(seconds, int | float) and 0 <= seconds < 1e9 and run.start_us:
        del attributes[names.FIRST_CHUNK_SECONDS]
        return run.start_us + round(seconds * 1e6)
    return None


def _about(span: Span) -> Attributes:
    """A service is described in full where its part of a trace begins, and else only named."""
    resource = span.source.resource
    about: Attributes = {}
    if not span.parent_span_id or span.flags & _IS_REMOTE:
        about = {key: value for key, value in resource.items() if key != names.PROJECT}
    elif names.SERVICE_NAME in resource:
        about[names.SERVICE_NAME] = resource[names.SERVICE_NAME]
    if span.links:
        about["otel.links"] = span.links
    if span.dropped_attributes:
        about["otel.dropped_attributes_count"] = span.dropped_attributes
    return about
