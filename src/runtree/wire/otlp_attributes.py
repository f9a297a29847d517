"""The names of a span's attributes.

They are OpenTelemetry's GenAI names where those exist, else OpenInference's, which most LLM
backends read too, and else runtree's own.
"""

from runtree.model.state import RunType

RUN_ID = "runtree.run_id"
PARENT_RUN_ID = "runtree.parent_run_id"
RUN_TYPE = "runtree.run_type"
STATUS = "runtree.status"
USAGE = "runtree.usage"
EXAMPLE_ID = "runtree.reference_example_id"
OTHER_INPUTS = "runtree.other_inputs"  # a model's, beside its messages and tools
IS_PROMPT = "runtree.is_prompt"  # the one input message stands for a text model's prompt
EVENT_DATA = "runtree.data"
CUT = "runtree.cut"

SERVICE_NAME = "service.name"
PROJECT = "openinference.project.name"
SPAN_KIND = "openinference.span.kind"
INPUT, INPUT_TYPE = "input.value", "input.mime_type"
OUTPUT, OUTPUT_TYPE = "output.value", "output.mime_type"
METADATA = "metadata"
TAGS = "tag.tags"
USER_ID = "user.id"
ERROR_TYPE = "error.type"

OPERATION = "gen_ai.operation.name"
WORKFLOW_NAME = "gen_ai.workflow.name"
CONVERSATION_ID = "gen_ai.conversation.id"
PROVIDER = "gen_ai.provider.name"
REQUEST_MODEL, RESPONSE_MODEL = "gen_ai.request.model", "gen_ai.response.model"
RESPONSE_ID = "gen_ai.response.id"
FINISH_REASONS = "gen_ai.response.finish_reasons"
FIRST_CHUNK_SECONDS = "gen_ai.response.time_to_first_chunk"
STREAM = "gen_ai.request.stream"
STOP_SEQUENCES = "gen_ai.request.stop_sequences"
INPUT_MESSAGES, OUTPUT_MESSAGES = "gen_ai.input.messages", "gen_ai.output.messages"
TOOLS = "gen_ai.tool.definitions"
TOOL_NAME, TOOL_CALL_ID = "gen_ai.tool.name", "gen_ai.tool.call.id"
TOOL_ARGUMENTS, TOOL_RESULT = "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"
QUERY = "gen_ai.retrieval.query.text"

ALWAYS_JSON = frozenset({USAGE, OTHER_INPUTS, EVENT_DATA, METADATA, INPUT_MESSAGES, OUTPUT_MESSAGES, TOOLS})
# Each of these is JSON unless the attribute beside it says that it is plain text.
TYPED_BY = {INPUT: INPUT_TYPE, TOOL_ARGUMENTS: INPUT_TYPE, OUTPUT: OUTPUT_TYPE, TOOL_RESULT: OUTPUT_TYPE}
JSON, TEXT = "application/json", "text/plain"

EXCEPTION = {
    "type": "exception.type",
    "message": "exception.message",
    "traceback": "exception.stacktrace",
    "origin": "runtree.origin",
}

OPERATIONS: dict[RunType, str] = {
    "chat_model": "chat",
    "llm": "text_completion",
    "embedding": "embeddings",
    "retriever": "retrieval",
    "tool": "execute_tool",
}
SPAN_KINDS: dict[RunType, str] = {
    "chain": "CHAIN",
    "parser": "CHAIN",
    "prompt": "PROMPT",
    "chat_model": "LLM",
    "llm": "LLM",
    "embedding": "EMBEDDING",
    "retriever": "RETRIEVER",
    "tool": "TOOL",
}

# By the group of details that holds the count in a run's usage, and its name there.
TOKEN_COUNTS = {
    (None, "input_tokens"): "gen_ai.usage.input_tokens",
    (None, "output_tokens"): "gen_ai.usage.output_tokens",
    ("input_token_details", "cache_read"): "gen_ai.usage.cache_read.input_tokens",
    ("input_token_details", "cache_creation"): "gen_ai.usage.cache_write.input_tokens",
    ("output_token_details", "reasoning"): "gen_ai.usage.reasoning.output_tokens",
}

# By their names in a request to a model, or in LangChain's metadata, with the type of each.
PARAMETERS: dict[str, tuple[str, type[int | float]]] = {
    **dict.fromkeys(("temperature", "ls_temperature"), ("gen_ai.request.temperature", float)),
    **dict.fromkeys(
        ("max_tokens", "max_completion_tokens", "max_output_tokens", "ls_max_tokens"),
        ("gen_ai.request.max_tokens", int),
    ),
    "top_p": ("gen_ai.request.top_p", float),
    "top_k": ("gen_ai.request.top_k", float),
    "frequency_penalty": ("gen_ai.request.frequency_penalty", float),
    "presence_penalty": ("gen_ai.request.presence_penalty", float),
    "seed": ("gen_ai.request.seed", int),
    "n": ("gen_ai.request.choice.count", int),
}

# LangChain's names for the providers that the conventions call otherwise.
PROVIDERS = {
    "azure": "azure.ai.openai",
    "amazon_bedrock": "aws.bedrock",
    "google_genai": "gcp.gen_ai",
    "google_vertexai": "gcp.vertex_ai",
    "ibm": "ibm.watsonx.ai",
    "mistral": "mistral_ai",
    "xai": "x_ai",
}
