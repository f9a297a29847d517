"""Calls a chain in each way from one async test."""

import asyncio

from runtree.model.joining import join
from tests.stream.reading import read

WAYS = ["invoke", "invoke in a loop", "ainvoke", "stream", "astream", "events", "async events"]


async def output_of(chain, value, way, **options):
    match way:
        case "invoke":
            return await asyncio.to_thread(chain.invoke, value, **options)
        case "invoke in a loop":
            return chain.invoke(value, **options)
        case "ainvoke":
            return await chain.ainvoke(value, **options)
        case "stream" | "astream":
            return join(await chunks_of(chain, value, "sync" if way == "stream" else "async", **options))
    stream = chain.stream_events(value, **options)
    await read(stream, "sync" if way == "events" else "async")
    return stream.result


def open_stream(chain, value, reader, **options):
    return (chain.stream if reader == "sync" else chain.astream)(value, **options)


async def chunks_of(chain, value, reader, into=None, **options):
    return await read(open_stream(chain, value, reader, **options), reader, into)
