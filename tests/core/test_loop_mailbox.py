import asyncio
import gc
import threading

import pytest

import runtree
from runtree import CallbackHandler, span, trace, tracing
from runtree.core import loop_mailbox, mailbox, patience
from tests.core.recording import STORY, AsyncHooks, BackgroundAsync, aleaf, leaf, story


@pytest.fixture
def handler():
    handler = AsyncHooks()
    runtree.configure(handlers=[handler])
    return handler


class Stuck(CallbackHandler):
    def __init__(self):
        self.release = asyncio.Event()
        self.ended = []

    async def on_end(self, run):
        if run.name != "leaf":
            await self.release.wait()
        self.ended.append(run.name)


@trace
async def coroutine_root():
    story()


async def generator_root():
    @trace
    async def tokens():
        yield story()

    async for _ in tokens():
        pass


async def block_root():
    async with span("block"):
        story()


async def failing_root():
    @trace
    async def fail():
        story()
        raise LookupError

    with pytest.raises(LookupError):
        await fail()


@pytest.mark.parametrize("root", [coroutine_root, generator_root, block_root, failing_root])
async def test_an_async_root_awaits_its_hooks_on_the_programs_loop(root, handler):
    await root()
    assert handler.calls[1:7] == STORY
    assert handler.calls[-1][1] == handler.calls[0][1]
    assert handler.loops == {asyncio.get_running_loop()}


async def test_each_of_many_roots_goes_on_once_its_own_hook_has_finished(monkeypatch):
    monkeypatch.setattr("runtree.core.waiting._RECHECK_SECONDS", 60)  # so each must be woken
    heard = []

    class Slow(CallbackHandler):
        async def on_end(self, run):
            for _ in range(5):
                await asyncio.sleep(0)
            heard.append(run.name)

    async def serve(name):
        async with span(name):
            pass
        return heard[-1]

    names = [str(number) for number in range(50)]
    with tracing(handlers=[Slow()]):
        assert await asyncio.gather(*map(serve, names)) == names


async def test_runs_on_other_threads_use_the_programs_loop_too(handler):
    async with span("root"):
        await asyncio.get_running_loop().run_in_executor(None, story)
    async with tracing(handlers=[handler]):
        await asyncio.to_thread(story)
    assert await runtree.aflush()
    assert handler.calls == [("start", "root"), *STORY, ("ok", "root"), *STORY]
    assert handler.loops == {asyncio.get_running_loop()}


def test_with_no_loop_they_share_one_private_loop(handler):
    for _ in range(2):
        story()
        assert runtree.flush()
    [loop] = handler.loops
    assert loop.is_running()


async def test_background_async_hooks_stay_off_the_programs_loop():
    handler = BackgroundAsync()
    with tracing(handlers=[handler]):
        await coroutine_root()
    assert runtree.flush()
    assert len(handler.calls) == 8
    assert asyncio.get_running_loop() not in handler.loops


def test_each_loop_runs_the_hooks_of_its_own_runs():
    wrong, together = [], threading.Barrier(4)

    class Checker(CallbackHandler):
        async def on_end(self, run):
            await asyncio.sleep(0)
            wrong.append(run.inputs["value"] != id(asyncio.get_running_loop()))

    async def main():
        together.wait()
        for _ in range(25):
            await aleaf(id(asyncio.get_running_loop()))

    runtree.configure(handlers=[Checker()])
    threads = [threading.Thread(target=asyncio.run, args=[main()]) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert wrong == [False] * 100


async def test_a_hooks_own_timeout_acts_at_once(monkeypatch):
    monkeypatch.setattr(patience, "GRACE_SECONDS", 600)
    timed_out = []

    class Impatient(CallbackHandler):
        async def on_end(self, run):
            try:
                async with asyncio.timeout(0):
                    await asyncio.Event().wait()
            except TimeoutError:
                timed_out.append(run.name)

    with tracing(handlers=[Impatient()]):
        leaf()
        await aleaf()
    assert timed_out == ["leaf", "aleaf"]


async def test_hooks_that_never_await_leave_the_program_its_turn(monkeypatch):
    monkeypatch.setattr(loop_mailbox, "_SLICE_SECONDS", 0)
    ended = []

    class Busy(CallbackHandler):
        async def on_end(self, run):
            ended.append(run)

    with tracing(handlers=[Busy()]):
        for _ in range(100):
            leaf()
    await asyncio.sleep(0)
    assert len(ended) < 100
    assert await runtree.aflush()
    assert len(ended) == 100


async def test_a_stuck_handler_holds_up_one_root_and_not_each(monkeypatch):
    handler = Stuck()
    with tracing(handlers=[handler]):
        monkeypatch.setattr("runtree.core.span.SETTLE_SECONDS", 0.05)
        await aleaf()
        monkeypatch.setattr("runtree.core.span.SETTLE_SECONDS", 0.001)
        turned = []
        asyncio.get_running_loop().call_soon(turned.append, True)
        await asyncio.create_task(aleaf(), eager_start=True)
        assert (turned, handler.ended) == ([], [])
    handler.release.set()
    assert await runtree.aflush()


async def test_flush_on_the_hooks_own_loop_says_no_and_aflush_waits(handler):
    story()
    assert not runtree.flush(timeout=600)
    assert await runtree.aflush()
    assert handler.calls == STORY


def test_asyncio_run_lets_pending_hooks_finish_on_its_loop(handler, caplog):
    async def main():
        story()
        return asyncio.get_running_loop()

    loop = asyncio.run(main())
    assert (handler.calls, handler.loops, caplog.text) == (STORY, {loop}, "")


def test_a_child_that_asyncio_run_cancels_still_reaches_its_hooks(handler):
    @trace
    async def forgotten():
        await asyncio.Event().wait()

    @trace
    async def main():
        task = asyncio.create_task(forgotten())
        await asyncio.sleep(0)
        return task

    asyncio.run(main())
    assert handler.calls[-1] == ("cancelled", "forgotten")
    assert runtree.flush()


@pytest.mark.parametrize("cancelled_early", [False, True])
def test_a_plain_block_in_a_cancelled_task_still_reaches_its_hooks(cancelled_early, handler, caplog):
    async def forgotten():
        with span("block"):
            await asyncio.Event().wait()

    async def main():
        task = asyncio.create_task(forgotten(), eager_start=True)
        await runtree.aflush()
        if cancelled_early:
            task.cancel()
            await asyncio.wait([task])
            await runtree.aflush()
        return task

    loop = asyncio.run(main()).get_loop()
    gc.collect()
    assert handler.calls == [("start", "block"), ("cancelled", "block")]
    assert (handler.loops, caplog.text) == ({loop}, "")


def test_a_stuck_hook_is_counted_when_asyncio_run_ends_and_the_rest_still_run(monkeypatch, caplog):
    monkeypatch.setattr(patience, "GRACE_SECONDS", 0.01)
    handler = Stuck()

    async def main():
        with span("stuck"):
            pass
        leaf()

    with tracing(handlers=[handler]):
        asyncio.run(main())
    assert not runtree.flush()
    assert handler.ended == ["leaf"]
    assert "dropped 1 call to the handler Stuck" in caplog.text


@pytest.mark.parametrize("closed", [True, False])
def test_a_loop_that_stops_in_a_hook_costs_that_call_alone(closed, monkeypatch, caplog):
    monkeypatch.setattr(mailbox, "STALL_SECONDS", 0.01)
    handler, loop = Stuck(), asyncio.new_event_loop()

    async def main():
        with span("stuck"):
            pass
        leaf()

    with tracing(handlers=[handler]):
        loop.run_until_complete(main())
    if closed:
        loop.close()
    assert not runtree.flush()
    loop.close()
    assert handler.ended == ["leaf"]
    assert "dropped 1 call to the handler Stuck" in caplog.text
    del handler
    gc.collect()
    assert {record.name for record in caplog.records} == {"runtree"}


def test_a_loop_that_only_pauses_keeps_the_order(monkeypatch):
    monkeypatch.setattr(mailbox, "STALL_SECONDS", 600)
    handler = Stuck()

    async def begin():
        with span("paused"):
            pass

    with tracing(handlers=[handler]), asyncio.Runner() as runner:
        runner.run(begin())
        leaf()
        assert not runtree.flush(0.01)
        handler.release.set()
        assert runner.run(runtree.aflush())
    assert handler.ended == ["paused", "leaf"]


async def test_a_program_that_cancels_all_tasks_is_not_held_up(caplog):
    handler = Stuck()
    with tracing(handlers=[handler]), span("stuck"):
        pass
    await asyncio.sleep(0)
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.wait(others)
    assert not await runtree.aflush()
    assert "dropped 1 call" in caplog.text
