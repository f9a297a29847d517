import asyncio
import contextlib
import threading

import pytest

import runtree
from tests.stream.reading import PATIENCE, close, read, statuses, take, take_until, until


@runtree.trace
def step():
    return "token"


@runtree.trace
async def hang():
    runtree.event("hanging")
    await asyncio.Event().wait()


@runtree.trace
def tokens():
    while True:
        yield "token"


@runtree.trace
async def never_awaits():
    while True:
        yield "token"


@runtree.trace
def calls():
    while True:
        step()


def sync_generator():
    yield from tokens()


async def async_generator():
    async with contextlib.aclosing(never_awaits()) as source:
        async for token in source:
            yield token


async def on_thread():
    await asyncio.to_thread(calls)


async def gathered():
    await asyncio.gather(hang(), hang())


async def in_group():
    async with asyncio.TaskGroup() as group:
        group.create_task(hang())


async def as_completed():
    for task in asyncio.as_completed([hang(), hang()]):
        await task


async def waited_for():
    await asyncio.wait([asyncio.create_task(gathered())])


def inner_sync_stream():
    for _ in runtree.stream_events(calls):
        pass


async def inner_async_stream():
    await read(runtree.stream_events(hang))


def calls_for_ever():
    calls()


def returns_coroutine():
    return hang()


def returns_async_generator():
    return never_awaits()


WORK = {
    sync_generator: "tokens",
    async_generator: "never_awaits",
    on_thread: "calls",
    gathered: "hang",
    in_group: "hang",
    as_completed: "hang",
    waited_for: "hang",
    inner_sync_stream: "calls",
    inner_async_stream: "hang",
    calls_for_ever: "calls",
    returns_coroutine: "hang",
    returns_async_generator: "never_awaits",
}


def all_ended(collector):
    return collector.traced_runs and not collector.find(status="running")


async def assert_cancelled(collector, inner):
    await until(lambda: all_ended(collector))
    runs = [collector.traced_runs[0], *collector.find(name=inner)]
    assert len(runs) > 1
    assert {run.status for run in runs} == {"cancelled"}


@pytest.mark.parametrize("work", WORK)
async def test_closing_cancels_all_nested_work(work, reader, collector):
    stream = runtree.stream_events(work)
    await take_until(stream, reader, WORK[work])
    await close(stream, reader)

    assert collector.traced_runs[0].status == "cancelled"
    await assert_cancelled(collector, WORK[work])
    assert await read(stream, reader) == []
    with pytest.raises(RuntimeError, match="no result"):
        _ = stream.result


@pytest.mark.parametrize("work", WORK)
async def test_a_break_cancels(work, reader, collector):
    stream = runtree.stream_events(work)
    if reader == "sync":
        for event in stream:
            if event["name"] == WORK[work]:
                break
    else:
        async for event in stream:
            if event["name"] == WORK[work]:
                break
    await assert_cancelled(collector, WORK[work])


@pytest.mark.parametrize("work", [sync_generator, async_generator, gathered])
async def test_dropping_the_stream_cancels(work, reader, collector):
    stream = runtree.stream_events(work)
    while (next(stream) if reader == "sync" else await anext(stream))["name"] != WORK[work]:
        pass
    del stream
    await assert_cancelled(collector, WORK[work])


@pytest.mark.parametrize("work", [sync_generator, async_generator, gathered])
async def test_cancelling_the_reader_cancels(work, collector):
    events = []
    task = asyncio.create_task(read(runtree.stream_events(work), into=events))
    await until(lambda: len(events) > 2)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    await assert_cancelled(collector, WORK[work])


async def test_the_end_of_a_with_block_cancels(collector):
    with runtree.stream_log(sync_generator) as stream:
        next(stream)
    async with runtree.stream_log(hang) as stream:
        await anext(stream)
    assert [run.status for run in collector.traced_runs] == ["cancelled", "cancelled"]


async def test_closing_inside_the_loop_ends_it_at_once():
    async def burst():
        for _ in range(100):
            runtree.emit("token")
        await hang()

    stream, seen = runtree.stream_events(burst), 0
    async for _ in stream:
        seen += 1
        if seen == 5:
            stream.close()
    assert seen == 5


async def test_another_thread_can_close_a_stream_whose_reader_waits(reader):
    stream, events = runtree.stream_events(hang), []
    reading = asyncio.create_task(read(stream, reader, events))
    await until(lambda: len(events) == 2)
    await asyncio.to_thread(stream.close)
    assert len(await reading) == 2


async def test_a_read_that_timed_out_can_be_tried_again():
    go = asyncio.Event()
    stream = runtree.stream_events(go.wait)
    await anext(stream)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(anext(stream), 0.01)
    go.set()
    assert [event["seq"] for event in await read(stream)] == [1, 2]


async def test_a_cancelled_generator_keeps_its_partial_output(reader, collector):
    async def answer():
        yield "Hello, "
        await hang()

    stream = runtree.stream_events(answer)
    await take_until(stream, reader, "hanging")
    await close(stream, reader)
    assert collector.traced_runs[0].outputs == {"output": "Hello, "}


@pytest.mark.parametrize("body", ["waiting", "yielding", "calling"])
async def test_async_clean_up_may_await_and_make_traced_calls(body, reader, collector):
    @runtree.trace
    async def save():
        for _ in range(5):
            await asyncio.sleep(0)
        step()

    async def root():
        try:
            runtree.event("begun")
            if body == "waiting":
                await hang()
            while True:
                if body == "calling":
                    step()
                    await asyncio.sleep(0)
                else:
                    yield "token"
        finally:
            await save()
            await asyncio.gather(save(), save())

    stream = runtree.stream_events(root)
    await take_until(stream, reader, "begun")
    await close(stream, reader)
    assert [run.status for run in collector.find(name="save")] == ["ok"] * 3
    assert collector.traced_runs[0].status == "cancelled"


async def test_sync_clean_up_may_make_traced_calls(reader, collector):
    def root():
        try:
            calls()
        finally:
            try:
                raise OSError
            except OSError:
                with runtree.span("save"):
                    runtree.event("saved")

    stream = runtree.stream_events(root)
    await take_until(stream, reader, "step")
    await close(stream, reader)
    assert (statuses(collector)["save"], statuses(collector)["root"]) == ("ok", "cancelled")


async def test_sync_code_cannot_swallow_the_cancellation_with_except_exception(reader):
    caught = []

    def root():
        try:
            while True:
                with contextlib.suppress(Exception):
                    step()
        except runtree.StreamClosed as error:
            caught.append(str(error))
            raise

    stream = runtree.stream_events(root)
    await take(stream, reader)
    await close(stream, reader)
    assert caught == ["the stream was closed"]


async def test_streams_that_close_together_share_one_look_at_the_loops_tasks(collector, monkeypatch):
    streams = [runtree.stream_events(waited_for) for _ in range(50)]
    await asyncio.gather(*map(anext, streams))
    await until(lambda: len(asyncio.all_tasks()) > 4 * len(streams))
    await asyncio.sleep(0)
    looks, all_tasks = [], asyncio.all_tasks
    monkeypatch.setattr(asyncio, "all_tasks", lambda *loop: looks.append(1) or all_tasks(*loop))
    await asyncio.gather(*(stream.aclose() for stream in streams))
    assert (len(looks), [run.status for run in collector.find(name="hang")]) == (1, ["cancelled"] * 100)


async def test_shielded_work_is_spared(collector):
    go, tasks = asyncio.Event(), []

    @runtree.trace
    async def commit():
        runtree.event("committing")
        await go.wait()
        return step()

    async def both():
        return await asyncio.gather(commit(), commit())

    async def root():
        tasks.append(asyncio.create_task(both()))
        await asyncio.shield(tasks[0])

    stream = runtree.stream_events(root)
    await take_until(stream, "async", "committing")
    await stream.aclose()
    go.set()
    assert await tasks[0] == ["token", "token"]
    assert statuses(collector) == {"root": "cancelled", "commit": "ok", "step": "ok"}


async def test_an_idle_worker_that_the_work_started_is_spared():
    jobs, workers = asyncio.Queue(), []

    async def worker():
        await jobs.get()
        return step()

    async def root():
        workers.append(asyncio.create_task(worker()))
        await hang()

    stream = runtree.stream_events(root)
    await take_until(stream, "async", "hanging")
    await stream.aclose()
    jobs.put_nowait("job")
    assert await workers[0] == "token"


async def test_a_coroutine_returned_after_the_close_is_not_run(reader, collector):
    closed, ran = threading.Event(), []

    async def late():
        ran.append(True)

    def root():
        closed.wait(PATIENCE)
        return late()

    stream = runtree.stream_events(root)
    await take(stream, reader)
    threading.Timer(0.02, closed.set).start()
    await close(stream, reader)
    await until(lambda: all_ended(collector))
    assert (ran, statuses(collector)) == ([], {"root": "cancelled"})


async def test_closing_does_not_wait_for_ever_for_an_untraced_call(reader, collector):
    release = threading.Event()

    def root():
        release.wait(PATIENCE)
        step()

    stream = runtree.stream_events(root)
    await take(stream, reader)
    await close(stream, reader)
    assert collector.traced_runs == []
    release.set()
    await until(lambda: all_ended(collector))
    assert statuses(collector) == {"root": "cancelled"}


@pytest.mark.parametrize("work", [sync_generator, on_thread, gathered])
async def test_a_loop_that_shuts_down_stops_the_work_of_its_open_streams(work, collector):
    stream = runtree.stream_events(work)
    await asyncio.to_thread(asyncio.run, take_until(stream, "async", WORK[work]))
    await assert_cancelled(collector, WORK[work])
