"""A support chat whose agent asks before it refunds. It needs no key.

pip install . fastapi uvicorn openai
python examples/chat/app.py
python examples/chat/app.py --base-url http://127.0.0.1:8080/v1 --model NAME

Without --base-url or OPENAI_BASE_URL, a scripted model answers. A server's key is read from OPENAI_API_KEY.
"""

import argparse
import os
import secrets
import socket
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import scripted_model
import uvicorn
from agent import Chat
from fastapi import Body, Depends, FastAPI, HTTPException
from fastapi.responses import FileResponse
from openai import AsyncOpenAI

import runtree
from runtree.sse import EventSourceResponse, Streams

MOST_CHATS = 1000

runtree.instrument()
app = FastAPI(title="Support chat")
streams = Streams(grace_seconds=30)
chats: dict[str, Chat] = {}


async def find_chat(chat_id: str) -> Chat:
    if chat_id not in chats:
        raise HTTPException(404, "This chat has expired. Reload the page to start another.")
    return chats[chat_id]


FoundChat = Annotated[Chat, Depends(find_chat)]


@app.get("/", include_in_schema=False)
async def page() -> FileResponse:
    return FileResponse(Path(__file__).with_name("index.html"))


@app.post("/chats")
async def open_chat() -> dict[str, str]:
    if len(chats) >= MOST_CHATS:
        del chats[next(iter(chats))]
    chats[chat_id := secrets.token_urlsafe(16)] = Chat(app.state.client, app.state.model)
    return {"id": chat_id, "model": app.state.model}


@app.post("/chats/{chat_id}/questions", status_code=204)
async def ask(chat: FoundChat, text: Annotated[str, Body(embed=True, min_length=1, max_length=4000)]) -> None:
    """An `EventSource` can only GET, so the question comes first. The agent starts when its reply is read."""
    await stop(chat)
    with runtree.tracing(thread_id=chat.thread_id):
        chat.reply = runtree.stream_events(chat.answer, text)


@app.get("/chats/{chat_id}/reply", response_class=EventSourceResponse)
async def reply(chat: FoundChat) -> EventSourceResponse:
    if chat.reply is None:
        raise HTTPException(404, "Ask a question first.")
    return EventSourceResponse(chat.reply, resume=streams)


@app.delete("/chats/{chat_id}/reply", status_code=204)
async def stop(chat: FoundChat) -> None:
    if chat.reply is not None:
        await chat.reply.aclose()


@app.post("/chats/{chat_id}/approvals/{approval_id}", status_code=204)
async def decide(chat: FoundChat, approval_id: str, approved: Annotated[bool, Body(embed=True)]) -> None:
    decision = chat.decisions.get(approval_id)
    if decision is None or decision.done():
        raise HTTPException(409, "The agent is no longer waiting for this answer.")
    decision.set_result(approved)


class Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """uvicorn would wait for each open reply, and an approval may never come."""
        for chat in list(chats.values()):
            await stop(chat)
        await super().shutdown(sockets)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--base-url", default=os.getenv("OPENAI_BASE_URL"), help="an OpenAI-compatible API")
    parser.add_argument("--model", help="the model to ask that server for")
    parser.add_argument("--port", type=int, default=8000)
    options = parser.parse_args()
    if bool(options.base_url) != bool(options.model):
        parser.error("pass both --base-url (or OPENAI_BASE_URL) and --model, or neither")

    address = f"http://127.0.0.1:{options.port}"
    if options.base_url:
        app.state.client = AsyncOpenAI(
            base_url=options.base_url, api_key=os.getenv("OPENAI_API_KEY") or "none"
        )
    else:
        app.include_router(scripted_model.router, prefix="/scripted")
        app.state.client = AsyncOpenAI(base_url=f"{address}/scripted", api_key="none")
    app.state.model = options.model or "scripted"
    print(f"Open {address}", flush=True)
    with suppress(KeyboardInterrupt):
        Server(uvicorn.Config(app, port=options.port, log_level="warning", timeout_graceful_shutdown=2)).run()


if __name__ == "__main__":
    main()
