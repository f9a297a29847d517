"""Stands in for a model, as an OpenAI-compatible endpoint that follows a few rules."""

import asyncio
import json
import re
from collections.abc import AsyncIterator
from typing import Any

from fastapi import APIRouter
from fastapi.responses import StreamingResponse

WORD_SECONDS = 0.03

router = APIRouter(include_in_schema=False)


def next_step(messages: list[dict[str, Any]]) -> tuple[str, tuple[str, int] | None]:
    """What to say, and which tool to call for which order."""
    asked_at = max(index for index, message in enumerate(messages) if message["role"] == "user")
    question = messages[asked_at]["content"]
    results = [message["content"] for message in messages[asked_at:] if message["role"] == "tool"]
    if (number := re.search(r"\d{1,9}", question)) is None:
        return "I am a script, and know only about orders. Ask me about order 17 or order 23.", None
    if not results:
        return "Let me look that up.", ("find_order", int(number[0]))
    if len(results) == 1 and "refund" in question.lower() and results[0].startswith("Order"):
        return results[0], ("refund", int(number[0]))
    return results[-1], None


async def chunks(messages: list[dict[str, Any]]) -> AsyncIterator[str]:
    def chunk(delta: dict[str, Any], finish_reason: str | None = None, **more: Any) -> str:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
        head = {"id": "scripted", "object": "chat.completion.chunk", "created": 0, "model": "scripted"}
        return f"data: {json.dumps(head | {'choices': choices} | more)}\n\n"

    text, call = next_step(messages)
    words = re.findall(r"\S+\s*", text)
    yield chunk({"role": "assistant"})
    for word in words:
        await asyncio.sleep(WORD_SECONDS)
        yield chunk({"content": word})
    if call is not None:
        function = {"name": call[0], "arguments": json.dumps({"number": call[1]})}
        whole = {"index": 0, "id": f"call_{len(messages)}", "type": "function", "function": function}
        yield chunk({"tool_calls": [whole]})
    read = sum(len(message["content"].split()) for message in messages)
    usage = {"prompt_tokens": read, "completion_tokens": len(words), "total_tokens": read + len(words)}
    yield chunk({}, "stop" if call is None else "tool_calls", usage=usage)
    yield "data: [DONE]\n\n"


@router.post("/chat/completions")
async def complete(request: dict[str, Any]) -> StreamingResponse:
    return StreamingResponse(chunks(request["messages"]), media_type="text/event-stream")
