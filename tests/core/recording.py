"""Handlers that the tests of the core share."""

import asyncio

import runtree


class Hooks(runtree.CallbackHandler):
    """Notes every hook call, inline."""

    def __init__(self):
        self.calls = []

    def on_start(self, run):
        self.calls.append(("start", run.name))

    def on_chunk(self, run, chunk):
        self.calls.append(("chunk", chunk))

    def on_event(self, run, event):
        self.calls.append(("event", event["name"]))

    def on_end(self, run):
        self.calls.append((run.status, run.name))


@runtree.trace
def leaf(value=None):
    return value


@runtree.trace
async def aleaf(value=None):
    return value


@runtree.trace
def story():
    runtree.emit("a")
    leaf()
    runtree.event("progress")


STORY = [
    ("start", "story"),
    ("chunk", "a"),
    ("start", "leaf"),
    ("ok", "leaf"),
    ("event", "progress"),
    ("ok", "story"),
]


class Background(Hooks):
    background = True


class AsyncHooks(Hooks):
    """Each hook awaits, so that a second one could overtake it."""

    def __init__(self):
        super().__init__()
        self.loops = set()

    async def on_start(self, run):
        await self.pause()
        super().on_start(run)

    async def on_end(self, run):
        await self.pause()
        super().on_end(run)

    async def pause(self):
        self.loops.add(asyncio.get_running_loop())
        await asyncio.sleep(0.001)


class BackgroundAsync(AsyncHooks):
    background = True
