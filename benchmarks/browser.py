"""Server-sent events through uvicorn, from the function to the socket. The client is another process."""

import asyncio
import gc
import resource
import socket
import sys
import time
from contextlib import asynccontextmanager
from functools import partial

from benchmarks.measure import Row
from benchmarks.tokens import MESSAGES, langchain_chain, passing_on, source_of, text, traced_generators

TOKENS = 5_000
PACED_TOKENS = 200
STREAMS = 1_000
REQUEST = b"GET / HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n"


@asynccontextmanager
async def serving(respond):
    import uvicorn

    async def app(scope, receive, send):
        await respond()(scope, receive, send)

    server = uvicorn.Server(uvicorn.Config(app, lifespan="off", log_level="warning"))
    with socket.create_server(("127.0.0.1", 0), backlog=STREAMS) as listener:
        task = asyncio.create_task(server.serve([listener]))
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            await task


async def start_client(port, connections):
    command = [sys.executable, "-m", __name__, str(port), str(connections)]
    return await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)


async def chunks_read_by(client):
    return int((await client.communicate())[0])


def per_event(respond, least):
    """The server's CPU time for each chunk event that the client got."""

    async def measure():
        times = []
        async with serving(respond) as port:
            for _ in range(4):
                gc.collect()
                client = await start_client(port, 1)
                started = time.process_time()
                chunks = await chunks_read_by(client)
                assert chunks >= least, chunks
                times.append((time.process_time() - started) / chunks)
        return min(times[1:])

    return asyncio.run(measure())


def our_responder(target, value, **options):
    import runtree
    from runtree.sse import EventSourceResponse

    return lambda: EventSourceResponse(runtree.stream_events(target, value), full=True, **options)


def their_responder(runnable, value):
    """With the JSON encoder that runtree uses, as LangChain's own is far slower."""
    import msgspec
    from sse_starlette import EventSourceResponse

    encode = msgspec.json.Encoder(
        enc_hook=lambda value: str(value) if isinstance(value, str) else vars(value)
    ).encode

    async def frames():
        async for event in runnable.astream_events(value, version="v2"):
            yield {"event": "data", "data": encode(event).decode()}

    return lambda: EventSourceResponse(frames())


def our_generators(depth, awaits):
    tokens = text(TOKENS)
    root = source_of(tokens, awaits) if depth == 1 else traced_generators(tokens, awaits)
    return per_event(our_responder(root, "why?"), depth * TOKENS)


def their_generators(depth, awaits):
    from langchain_core.runnables import RunnableLambda

    root = RunnableLambda(source_of(text(TOKENS), awaits))
    for _ in range(depth - 1):
        root = RunnableLambda(passing_on(root.astream))
    return per_event(their_responder(root, "why?"), depth * TOKENS)


async def paced(question):
    """As slow as a model, so that each token takes a write of its own."""
    for token in text(PACED_TOKENS):
        await asyncio.sleep(0.005)
        yield token


def our_paced():
    return per_event(our_responder(paced, "why?"), PACED_TOKENS)


def their_paced():
    from langchain_core.runnables import RunnableLambda

    return per_event(their_responder(RunnableLambda(paced), "why?"), PACED_TOKENS)


def our_chain():
    from runtree.chains import ChatPrompt, FakeChatModel, StrParser

    chain = ChatPrompt.from_messages(MESSAGES) | FakeChatModel([text(TOKENS)]) | StrParser()
    return per_event(our_responder(chain, {"question": "why?"}), 3 * TOKENS)


def their_chain():
    return per_event(their_responder(langchain_chain("english"), {"question": "why?"}), 3 * TOKENS)


def open_streams(side):
    """How far the process grows while 1,000 clients each hold a stream that has sent 20 tokens."""
    import psutil

    process, release, waiting = psutil.Process(), asyncio.Event(), []

    async def answer(question):
        for token in text(20):
            yield token
            await asyncio.sleep(0.01)
        waiting.append(question)
        await release.wait()

    if side == "theirs":
        from langchain_core.runnables import RunnableLambda

        respond = their_responder(RunnableLambda(answer), "why?")
    else:
        from runtree.sse import Streams

        respond = our_responder(answer, "why?", resume=Streams() if side == "resumable" else None)

    async def held_by(port, connections):
        client = await start_client(port, connections)
        while len(waiting) < connections:
            assert client.returncode is None
            await asyncio.sleep(0.05)
        gc.collect()
        size = process.memory_info().rss
        release.set()
        assert await chunks_read_by(client) == 20 * connections
        release.clear()
        waiting.clear()
        return size

    async def measure():
        async with serving(respond) as port:
            one = await held_by(port, 1)
            return await held_by(port, STREAMS) - one

    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(4 * STREAMS, most_files), most_files))
    return asyncio.run(measure())


def read_streams(port, connections):
    clients = [socket.create_connection(("127.0.0.1", port)) for _ in range(connections)]
    for client in clients:
        client.sendall(REQUEST)
    bodies = (b"".join(iter(partial(client.recv, 1 << 20), b"")) for client in clients)
    return sum(body.count(b'_stream"') for body in bodies)


def row(title, ours, theirs, *arguments, target=5):
    peers = {"`astream_events` and sse-starlette": partial(theirs, *arguments)}
    return Row(f"an SSE event {title}", partial(ours, *arguments), peers, target)


ROWS = [
    row("from one async generator", our_generators, their_generators, 1, False),
    row("from one that awaits before each token", our_generators, their_generators, 1, True),
    row("from three nested ones, where the source awaits", our_generators, their_generators, 3, True),
    row("from prompt, model and parser", our_chain, their_chain),
    row("that comes 5 ms after the last, with the loop's own waking", our_paced, their_paced, target=1),
]
MEMORY = {
    "1,000 open SSE streams": partial(open_streams, "ours"),
    "1,000 open SSE streams that can be resumed": partial(open_streams, "resumable"),
    "1,000 open SSE streams of `astream_events` and sse-starlette": partial(open_streams, "theirs"),
}

if __name__ == "__main__":
    print(read_streams(*map(int, sys.argv[1:])))
