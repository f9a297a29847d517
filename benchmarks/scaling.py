"""runtree alone: time at ten times the tokens, and memory while a reader stalls."""

import asyncio
import tracemalloc
from functools import partial

from benchmarks.measure import cpu_seconds
from benchmarks.tokens import text, traced_generators

COUNTS = (20_000, 200_000)


def per_token(name, options, count):
    import runtree

    root = traced_generators(text(count))

    async def read():
        async for _ in (stream := getattr(runtree, name)(root, "why?", **options)):
            pass
        assert len(stream.result) > count

    return cpu_seconds(read, repeats=2) / count


def stalled(chunk_bytes, can_wait=True):
    """Peak bytes while the reader holds one event of an endless stream."""
    import runtree

    def endless():
        while True:
            yield "x" * chunk_bytes

    async def on_readers_loop():
        for _ in runtree.trace(endless)():
            pass

    async def stall():
        async with runtree.stream_events(endless if can_wait else on_readers_loop) as stream:
            await anext(stream)
            await asyncio.sleep(1)
            return tracemalloc.get_traced_memory()[1]

    runtree.stream_events(int).close()  # imports are not the stream's memory
    tracemalloc.start()
    return asyncio.run(stall())


TIMES = {
    "`stream_events`": partial(per_token, "stream_events", {}),
    "`stream_log`": partial(per_token, "stream_log", {}),
    "`stream_log(diff=False)`": partial(per_token, "stream_log", {"diff": False}),
}
STALLS = {
    "a stalled reader, chunks of 4 bytes": partial(stalled, 4),
    "a stalled reader, chunks of 1 MB": partial(stalled, 10**6),
    "a stalled reader, chunks of 100 MB": partial(stalled, 10**8),
    "a stalled reader and sync code on its loop, chunks of 4 bytes": partial(stalled, 4, False),
    "a stalled reader and sync code on its loop, chunks of 1 MB": partial(stalled, 10**6, False),
}
