"""What LangSmith's SDK adds to a span in its `otel` mode."""

from runtree.model.entries import RunEntry
from runtree.model.state import RUN_TYPES, RunType
from runtree.wire.langsmith_errors import read_error
from runtree.wire.langsmith_models import read_usage
from runtree.wire.otlp_reading.spans import Attributes, Span
from runtree.wire.otlp_reading.vocabulary import structured_if_container, take

KIND = "langsmith.span.kind"
KINDS: dict[str, RunType] = {kind: kind for kind in RUN_TYPES} | {"llm": "chat_model"}

_METADATA = "langsmith.metadata."
# They repeat the run's name, type and usage. The details of its tokens are Python's `repr` of a dict.
_REPEATS = (
    *("langsmith.trace.name", "gen_ai.serialized.name", "gen_ai.operation.name"),
    *("gen_ai.usage.input_token_details", "gen_ai.usage.output_token_details"),
)


def has_failed(span: Span) -> bool:
    """The SDK marks a span OK as it starts, which OpenTelemetry does not let it take back."""
    return any(event.name == "exception" for event in span.events)


def read(run: RunEntry, attributes: Attributes, metadata: Attributes) -> None:
    run.project = take(attributes, "langsmith.trace.session_name", str) or run.project
    if tags := take(attributes, "langsmith.span.tags", str):
        run.tags = [tag.strip() for tag in tags.split(",")]
    for key in [key for key in attributes if key.startswith(_METADATA)]:
        metadata[key.removeprefix(_METADATA)] = structured_if_container(attributes.pop(key))
    for key in ("session_id", "conversation_id"):
        if key in metadata:
            metadata.setdefault("thread_id", metadata[key])
    run.usage = read_usage(metadata.pop("usage_metadata", None)) or run.usage
    if run.error and run.error["type"] == "Exception":  # it only wraps the text of the real one
        run.error = read_error(run.error["message"])[1]
    for key in _REPEATS:
        attributes.pop(key, None)
    if attributes.get("gen_ai.provider.name") == "langchain":
        del attributes["gen_ai.provider.name"]
