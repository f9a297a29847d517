import asyncio
import gc
import signal
import subprocess
import sys
import weakref

import pytest

import runtree
from runtree import span, trace
from tests.core.recording import Hooks, leaf
from tests.support import run_program, shapes, write_program


def test_runs_know_their_place_in_the_trace(collector):
    with span("root") as root:
        with span("first") as first, span("deep") as deep:
            assert root.child_runs == [first]
        with span("second") as second:
            pass
    runs = [root, first, deep, second]
    assert [run.parent_run_id for run in runs] == [None, root.id, first.id, root.id]
    assert {run.trace_id for run in runs} == {root.id}
    assert [(run.execution_order, run.child_execution_order) for run in runs] == [
        (1, 4),
        (2, 3),
        (3, 3),
        (4, 4),
    ]
    assert deep.dotted_order.startswith(f"{first.dotted_order}.")


async def test_a_child_that_outlives_its_parent_is_recorded_and_counted():
    collector, go_on = runtree.RunCollector(), asyncio.Event()

    @trace(run_type="llm")
    async def late():
        await go_on.wait()
        runtree.current_run().set_usage(input_tokens=10, output_tokens=5)
        leaf()

    with runtree.tracing(handlers=[collector]), span("root") as root:
        task = asyncio.create_task(late())
    go_on.set()
    await task
    assert shapes(collector) == [("root", [("late", ["leaf"])])]
    assert {(run.trace_id, run.status) for run in collector.find()} == {(root.id, "ok")}
    assert root.total_usage["total_tokens"] == 15


async def test_a_cancelled_task_keeps_its_partial_output(collector):
    @trace
    async def slow():
        runtree.emit("so far")
        await asyncio.Event().wait()

    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0):
            await slow()
    [run] = collector.traced_runs
    assert (run.status, run.outputs, run.error) == ("cancelled", {"output": "so far"}, None)


def test_a_coroutine_that_is_destroyed_half_way_ends_once(hooks):
    @trace
    async def stuck():
        await asyncio.get_running_loop().create_future()

    loop = asyncio.new_event_loop()
    loop.set_exception_handler(lambda loop, context: None)
    task = loop.create_task(stuck())
    loop.run_until_complete(asyncio.sleep(0))
    loop.close()
    del task
    gc.collect()
    assert hooks.calls == [("start", "stuck"), ("cancelled", "stuck")]


def test_a_run_keeps_none_of_the_programs_objects_alive(collector):
    class Thing:
        pass

    @trace
    def fail(thing):
        leaf(thing)
        raise ValueError

    thing = Thing()
    alive = weakref.ref(thing)
    with pytest.raises(ValueError, match=r"^$"):
        fail(thing)
    del thing
    assert alive() is None


PRINTER = """
        import asyncio, threading
        import runtree

        class Printer(runtree.CallbackHandler):
            def on_start(self, run):
                print("start", run.name)

            def on_end(self, run):
                print(run.status, run.name, run.outputs)

        runtree.configure(handlers=[Printer()])
"""


@pytest.mark.parametrize(
    "program",
    [
        """
        @runtree.trace
        def tokens():
            yield "so far"
            print("waiting", flush=True)
            while True:
                threading.Event().wait(0.05)

        @runtree.trace
        def main():
            list(tokens())

        main()
        """,
        """
        @runtree.trace
        async def tokens():
            yield "so far"
            print("waiting", flush=True)
            while True:
                await asyncio.sleep(0.05)

        @runtree.trace
        async def main():
            [token async for token in tokens()]

        asyncio.run(main())
        """,
    ],
    ids=["sync", "async"],
)
def test_ctrl_c_cancels_each_open_run_once(program, tmp_path):
    # A shell starts background jobs with SIGINT ignored.
    listening = "        import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    path = write_program(tmp_path, PRINTER + listening + program)
    with subprocess.Popen(
        [sys.executable, path], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as child:
        before = [child.stdout.readline().strip() for _ in range(3)]
        child.send_signal(signal.SIGINT)
        after, errors = child.communicate(timeout=60)
    assert before == ["start main", "start tokens", "waiting"]
    assert after.splitlines() == ["cancelled tokens {'output': 'so far'}", "cancelled main None"]
    assert child.returncode == -signal.SIGINT
    assert errors.endswith("KeyboardInterrupt\n")


def test_ctrl_c_in_a_busy_generator_ends_its_run_wherever_it_lands(tmp_path):
    result = run_program(
        tmp_path,
        """
        import collections, itertools, signal
        import runtree

        @runtree.trace
        def tokens():
            yield "a"
            signal.setitimer(signal.ITIMER_REAL, 0.0005)
            yield from itertools.repeat("a")

        signal.signal(signal.SIGALRM, signal.default_int_handler)
        collector = runtree.RunCollector()
        runtree.configure(handlers=[collector])
        for _ in range(300):
            try:
                collections.deque(tokens(), 0)
            except KeyboardInterrupt:
                pass
        print(len(collector.find(status="cancelled")), len(collector.traced_runs), runtree.current_run())
        """,
    )
    assert result.stdout.split() == ["300", "300", "None"]


@pytest.mark.parametrize("hook", ["on_start", "on_end"])
def test_ctrl_c_inside_one_handler_reaches_the_program_and_spares_the_others(hook):
    def interrupted(self, run):
        raise KeyboardInterrupt

    other = Hooks()
    first = type("Interrupted", (runtree.CallbackHandler,), {hook: interrupted})()
    with runtree.tracing(handlers=[first, other]), pytest.raises(KeyboardInterrupt):
        leaf()
    assert other.calls == [("start", "leaf"), ("cancelled" if hook == "on_start" else "ok", "leaf")]


def test_runs_that_are_open_at_exit_end_as_cancelled(tmp_path):
    program = """
        @runtree.trace
        def tokens():
            yield "so far"

        left = tokens()
        next(left)
        """
    result = run_program(tmp_path, PRINTER + program)
    assert result.stdout.splitlines() == ["start tokens", "cancelled tokens {'output': 'so far'}"]
    assert result.stderr == ""


@pytest.mark.parametrize(
    "runs", [20_000, pytest.param(1_000_000, marks=[pytest.mark.slow, pytest.mark.timeout(900)])]
)
@pytest.mark.parametrize("under_one_root", [False, True])
def test_memory_stays_flat(runs, under_one_root):
    class Forgetful(runtree.BaseTracer):
        keeps_tree = not under_one_root

        def persist_run(self, run):
            pass

    @trace(run_type="llm")
    def model(number):
        runtree.current_run().set_usage(input_tokens=1, output_tokens=1)
        yield "token"

    def blocks_after(calls):
        for number in range(calls):
            list(model(number))
        gc.collect()
        return sys.getallocatedblocks()

    with runtree.tracing(handlers=[Forgetful()]), span("root") if under_one_root else runtree.tracing():
        warm = blocks_after(1_000)
        assert blocks_after(runs) - warm < 1_000
