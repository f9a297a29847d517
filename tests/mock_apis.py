"""A local server that answers as OpenAI's and Anthropic's APIs do.

with MockApis(Answer(["Hel", "lo"])) as server:
    openai.OpenAI(base_url=f"{server.url}/v1", api_key="none")
    anthropic.Anthropic(base_url=server.url, api_key="none")
"""

import base64
import json
import struct
import threading
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Answer:
    """What the model says, whichever API is asked. `input_tokens` includes the cached ones."""

    tokens: Sequence[str] = ("Hello", " there")
    reasoning: Sequence[str] = ()
    tool_calls: Sequence[tuple[str, str, dict]] = ()  # id, name, arguments
    input_tokens: int = 10
    output_tokens: int = 5
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    extra: dict = field(default_factory=dict)  # merged into the body, or into each event
    status: int = 200
    body: object = None  # sent in place of the reply: JSON data, or bytes
    events: list | None = None  # sent in place of the stream's events
    cut_after: int | None = None  # the connection drops after this many events
    hold_after: int | None = None  # the stream waits for `MockApis.release` after this many
    gzip: bool = False


def halves(arguments):
    text = json.dumps(arguments)
    return text[: len(text) // 2], text[len(text) // 2 :]


def chat_usage(answer):
    return {
        "prompt_tokens": answer.input_tokens,
        "completion_tokens": answer.output_tokens,
        "total_tokens": answer.input_tokens + answer.output_tokens,
        "prompt_tokens_details": {"cached_tokens": answer.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": answer.reasoning_tokens},
    }


def choices_body(kind, request, choices, **more):
    return {
        "id": "reply-1",
        "object": kind,
        "created": 1,
        "model": request["model"],
        "choices": choices,
    } | more


def choices_events(kind, answer, request, choices):
    for choice in choices:
        for index in range(request.get("n") or 1):
            yield choices_body(kind, request, [{"index": index, "finish_reason": None} | choice])
    if (request.get("stream_options") or {}).get("include_usage"):
        yield choices_body(kind, request, [], usage=chat_usage(answer))


def chat_body(answer, request):
    message = {"role": "assistant", "content": "".join(answer.tokens) or None}
    if answer.reasoning:
        message["reasoning_content"] = "".join(answer.reasoning)
    if answer.tool_calls:
        message["tool_calls"] = [
            {
                "id": call_id,
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            for call_id, name, arguments in answer.tool_calls
        ]
    choice = {"message": message, "finish_reason": "tool_calls" if answer.tool_calls else "stop"}
    choices = [choice | {"index": index} for index in range(request.get("n") or 1)]
    return choices_body("chat.completion", request, choices, usage=chat_usage(answer))


def chat_events(answer, request):
    deltas = [{"role": "assistant", "content": ""}]
    deltas += [{"reasoning_content": text} for text in answer.reasoning]
    deltas += [{"content": text} for text in answer.tokens]
    for index, (call_id, name, arguments) in enumerate(answer.tool_calls):
        calls = [{"id": call_id, "type": "function", "function": {"name": name, "arguments": ""}}]
        calls += [{"function": {"arguments": half}} for half in halves(arguments)]
        deltas += [{"tool_calls": [call | {"index": index}]} for call in calls]
    last = {"delta": {}, "finish_reason": "tool_calls" if answer.tool_calls else "stop"}
    choices = [*({"delta": delta} for delta in deltas), last]
    return choices_events("chat.completion.chunk", answer, request, choices)


def completion_body(answer, request):
    choice = {"index": 0, "text": "".join(answer.tokens), "finish_reason": "stop", "logprobs": None}
    return choices_body("text_completion", request, [choice], usage=chat_usage(answer))


def completion_events(answer, request):
    choices = [*({"text": text} for text in answer.tokens), {"text": "", "finish_reason": "stop"}]
    return choices_events("text_completion", answer, request, choices)


def embedding_body(answer, request):
    vector = [0.5, 0.25, 0.125]
    if request.get("encoding_format") == "base64":
        vector = base64.b64encode(struct.pack("<3f", *vector)).decode()
    count = 1 if isinstance(request["input"], str) else len(request["input"])
    return {
        "object": "list",
        "model": request["model"],
        "data": [{"object": "embedding", "index": index, "embedding": vector} for index in range(count)],
        "usage": {"prompt_tokens": answer.input_tokens, "total_tokens": answer.input_tokens},
    }


def response_body(answer, request):
    output = []
    if answer.reasoning:
        summary = [{"type": "summary_text", "text": "".join(answer.reasoning)}]
        output.append({"type": "reasoning", "id": "rs_1", "summary": summary})
    if answer.tokens:
        content = [{"type": "output_text", "text": "".join(answer.tokens), "annotations": []}]
        output.append({"type": "message", "id": "msg_1", "role": "assistant", "content": content})
    for call_id, name, arguments in answer.tool_calls:
        call = {"call_id": call_id, "name": name, "arguments": json.dumps(arguments)}
        output.append({"type": "function_call", "id": f"fc_{call_id}"} | call)
    usage = {
        "input_tokens": answer.input_tokens,
        "output_tokens": answer.output_tokens,
        "total_tokens": answer.input_tokens + answer.output_tokens,
        "input_tokens_details": {"cached_tokens": answer.cached_tokens},
        "output_tokens_details": {"reasoning_tokens": answer.reasoning_tokens},
    }
    head = {"id": "reply-1", "object": "response", "created_at": 1, "model": request["model"]}
    return head | {"status": "completed", "error": None, "output": output, "usage": usage}


def response_events(answer, request):
    whole = response_body(answer, request)
    opening = whole | {"status": "in_progress", "output": [], "usage": None}
    yield {"type": "response.created", "response": opening}
    for index, item in enumerate(whole["output"]):
        place = {"output_index": index, "item_id": item["id"], "content_index": 0, "summary_index": 0}
        if item["type"] == "reasoning":
            empty, kind, deltas = {"summary": []}, "reasoning_summary_text", answer.reasoning
        elif item["type"] == "message":
            empty, kind, deltas = {"content": []}, "output_text", answer.tokens
        else:
            empty, kind = {"arguments": ""}, "function_call_arguments"
            deltas = halves(json.loads(item["arguments"]))
        yield {"type": "response.output_item.added", "output_index": index, "item": item | empty}
        if item["type"] == "message":
            yield {"type": "response.content_part.added", "part": item["content"][0] | {"text": ""}} | place
        for delta in deltas:
            yield {
                "type": f"response.{kind}.delta",
                "delta": delta,
                "logprobs": [],
                "sequence_number": 0,
            } | place
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": "response.completed", "response": whole}


def message_body(answer, request):
    content = []
    if answer.reasoning:
        content.append({"type": "thinking", "thinking": "".join(answer.reasoning), "signature": "signed"})
    if answer.tokens:
        content.append({"type": "text", "text": "".join(answer.tokens)})
    for call_id, name, arguments in answer.tool_calls:
        content.append({"type": "tool_use", "id": call_id, "name": name, "input": arguments})
    usage = {
        "input_tokens": answer.input_tokens - answer.cached_tokens,
        "output_tokens": answer.output_tokens,
        "cache_read_input_tokens": answer.cached_tokens,
        "cache_creation_input_tokens": 0,
        "output_tokens_details": {"thinking_tokens": answer.reasoning_tokens},
    }
    head = {"id": "reply-1", "type": "message", "role": "assistant", "model": request["model"]}
    reason = "tool_use" if answer.tool_calls else "end_turn"
    return head | {"content": content, "stop_reason": reason, "usage": usage}


def message_events(answer, request):
    whole = message_body(answer, request)
    so_far = whole["usage"] | {"output_tokens": 1, "output_tokens_details": None}
    yield {"type": "message_start", "message": whole | {"content": [], "stop_reason": None, "usage": so_far}}
    for index, block in enumerate(whole["content"]):
        if block["type"] == "thinking":
            empty, kind, key, texts = {"thinking": ""}, "thinking_delta", "thinking", answer.reasoning
        elif block["type"] == "text":
            empty, kind, key, texts = {"text": ""}, "text_delta", "text", answer.tokens
        else:
            empty, kind, key, texts = (
                {"input": {}},
                "input_json_delta",
                "partial_json",
                halves(block["input"]),
            )
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        for text in texts:
            yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, key: text}}
        yield {"type": "content_block_stop", "index": index}
    usage = whole["usage"] | {"cache_creation_input_tokens": None}
    yield {"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": usage}
    yield {"type": "message_stop"}


ROUTES = {
    "/chat/completions": (chat_body, chat_events),
    "/completions": (completion_body, completion_events),
    "/embeddings": (embedding_body, None),
    "/responses": (response_body, response_events),
    "/messages": (message_body, message_events),
}


def frames(path, answer, request):
    """The reply's content type, and its bytes in the pieces that they are sent in."""
    route = next((route for route in ROUTES if path.partition("?")[0].endswith(route)), None)
    if answer.status != 200 or answer.body is not None or not request.get("stream"):
        body = answer.body
        if body is None and answer.status != 200:
            body = {"type": "error", "error": {"type": "api_error", "message": "The model is unwell"}}
        elif body is None:
            body = ROUTES[route][0](answer, request) | answer.extra
        return "application/json", [body if isinstance(body, bytes) else json.dumps(body).encode()]
    events = ROUTES[route][1](answer, request) if answer.events is None else answer.events
    texts = [
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event | answer.extra)}"
        for event in events
    ]
    if route.endswith("completions"):
        texts.append("data: [DONE]")
    return "text/event-stream", [f"{text}\n\n".encode() for text in texts]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # the client left
            super().handle()

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = self.server.answer_to(request)
        content_type, pieces = frames(self.path, answer, request)
        self.send_response(answer.status)
        self.send_header("Content-Type", content_type)
        self.send_header("Transfer-Encoding", "chunked")
        if answer.gzip:
            self.send_header("Content-Encoding", "gzip")
            packer = zlib.compressobj(wbits=31)
            pieces = [packer.compress(piece) + packer.flush(zlib.Z_SYNC_FLUSH) for piece in pieces]
            pieces[-1] += packer.flush()
        self.end_headers()
        for sent, piece in enumerate([*pieces, b""]):
            if sent == answer.cut_after:
                self.close_connection = True
                return
            if sent == answer.hold_after:
                self.server.release.wait(30)
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))

    def log_message(self, *arguments):
        pass


class MockApis(ThreadingHTTPServer):
    """Gives each of `answers` in turn, and the last from then on. One may be a function of the request."""

    request_queue_size = 256

    def __init__(self, *answers):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers = list(answers) or [Answer()]
        self.requests = []
        self.release = threading.Event()

    def answer_to(self, request):
        self.requests.append(request)
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        return answer(request) if callable(answer) else answer

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.release.set()
        self.shutdown()
        self.server_close()
