"""Reads a stream in either way from one async test."""

import asyncio
import threading

PATIENCE = 10.0


async def read(stream, reader="async", into=None):
    values = [] if into is None else into
    if reader == "async":
        async for value in stream:
            values.append(value)
    else:
        await asyncio.to_thread(values.extend, stream)
    return values


async def take(stream, reader):
    return await anext(stream) if reader == "async" else await asyncio.to_thread(next, stream)


async def take_until(stream, reader, name):
    """Read up to the first event with this kind or name."""
    while name not in ((event := await take(stream, reader))["event"], event["name"]):
        pass
    return event


async def close(stream, reader):
    await (stream.aclose() if reader == "async" else asyncio.to_thread(stream.close))


async def until(condition):
    """For a state that gives no signal."""
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.002)


def chunks(events, name=None):
    streamed = [event for event in events if event["event"].endswith("_stream")]
    return [event["data"]["chunk"] for event in streamed if name in (None, event["name"])]


def statuses(collector):
    return {run.name: run.status for root in collector.traced_runs for _, run in root.walk()}


def own_threads():
    names = ("runtree-stream", "runtree-work", "runtree-branch")
    return [thread for thread in threading.enumerate() if thread.name in names]
