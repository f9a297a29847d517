import asyncio
import contextvars
import inspect
import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import pytest

import runtree
from runtree import span, trace
from tests.core.recording import aleaf, leaf
from tests.support import run_program, shapes

TWO_REQUESTS = [("first", ["leaf"] * 3), ("second", ["leaf"] * 3)]


@pytest.mark.parametrize(
    ("pool_type", "work"),
    [
        (ThreadPoolExecutor, lambda pool: list(pool.map(leaf, range(3)))),
        (ThreadPoolExecutor, lambda pool: [pool.submit(leaf, value=n).result() for n in range(3)]),
        (ThreadPool, lambda pool: pool.map(leaf, range(3))),
        (ThreadPool, lambda pool: list(pool.imap(leaf, range(3)))),
        (ThreadPool, lambda pool: pool.starmap(leaf, zip(range(3)))),
        (ThreadPool, lambda pool: [pool.apply(leaf, (n,)) for n in range(3)]),
    ],
    ids=["executor.map", "executor.submit", "pool.map", "pool.imap", "pool.starmap", "pool.apply"],
)
def test_pool_work_belongs_to_the_run_that_submitted_it(pool_type, work, collector):
    with pool_type(2) as pool:
        for name in ("first", "second"):
            with span(name):
                assert work(pool) == [0, 1, 2]
        work(pool)
    assert shapes(collector) == [*TWO_REQUESTS, "leaf", "leaf", "leaf"]


def test_pools_carry_no_other_context_variable(collector):
    other = contextvars.ContextVar("other", default="unset")
    other.set("set")
    with span("root") as root, ThreadPoolExecutor() as pool:
        assert pool.submit(lambda: (other.get(), runtree.current_run())).result() == ("unset", root)


async def test_tasks_and_executors(collector):
    async with span("root"):
        await asyncio.gather(aleaf(), aleaf())
        async with asyncio.TaskGroup() as group:
            group.create_task(aleaf())
        await asyncio.get_running_loop().run_in_executor(None, leaf)
        await asyncio.to_thread(leaf)
    assert shapes(collector) == [("root", ["aleaf"] * 3 + ["leaf"] * 2)]


def test_a_bare_thread_starts_a_new_trace_unless_its_target_is_bound(collector):
    with span("root"):
        for target in (leaf, runtree.bind(leaf)):
            thread = threading.Thread(target=target)
            thread.start()
            thread.join()
    assert shapes(collector) == ["leaf", ("root", ["leaf"])]


async def test_bind_holds_for_every_kind_of_function(collector):
    async def coroutine():
        leaf()

    def generator():
        yield leaf()

    async def async_generator():
        yield leaf()

    class Callback:
        async def __call__(self):
            leaf()

    with span("root"):
        bound = [runtree.bind(each) for each in (coroutine, Callback(), generator, async_generator)]
    await bound[0]()
    await bound[1]()
    assert list(bound[2]()) == [chunk async for chunk in bound[3]()] == [None]
    assert inspect.isgeneratorfunction(bound[2])
    assert shapes(collector) == [("root", ["leaf"] * 4)]
    assert runtree.current_run() is None


def test_a_function_bound_outside_any_run_stays_outside(collector):
    bound = runtree.bind(leaf)
    with span("root"):
        bound()
    assert shapes(collector) == ["leaf", "root"]


async def test_200_concurrent_requests_see_only_their_own_runs():
    everyone = asyncio.Barrier(200)

    @trace
    async def tokens(number):
        await everyone.wait()
        yield await asyncio.get_running_loop().run_in_executor(None, leaf, number)

    async def request(number):
        own = runtree.RunCollector()
        async with runtree.tracing(handlers=[own], user_id=number), span("request"):
            async for token in tokens(number):
                await aleaf(token)
        return own

    for number, own in enumerate(await asyncio.gather(*map(request, range(200)))):
        assert shapes(own) == [("request", [("tokens", ["leaf"]), "aleaf"])]
        assert {run.metadata["user_id"] for run in own.find()} == {str(number)}
        assert [run.outputs for run in own.find()[1:]] == [{"output": number}] * 3


def test_execution_order_never_repeats_across_threads(collector):
    with span("root") as root, ThreadPoolExecutor(8) as pool:
        list(pool.map(trace(lambda number: leaf(number)), range(200)))
    assert sorted(run.execution_order for run in collector.find()) == list(range(1, 402))
    assert root.child_execution_order == 401


def test_pools_that_are_imported_later_carry_runs_and_others_still_work(tmp_path):
    result = run_program(
        tmp_path,
        """
        import sys
        import runtree

        class FinderOfOld:
            pass

        if __name__ == "__main__":
            sys.meta_path.insert(0, FinderOfOld)
            sys.modules["multiprocessing.pool"] = None
            runtree.configure(handlers=[runtree.RunCollector()])
            assert "concurrent.futures.thread" not in sys.modules

            import concurrent.futures as futures

            with runtree.span("root"):
                with futures.ThreadPoolExecutor() as pool:
                    print(pool.submit(lambda: runtree.current_run().name).result())
                sys.meta_path.remove(FinderOfOld)
                for kind in futures.InterpreterPoolExecutor, futures.ProcessPoolExecutor:
                    with kind(1) as pool:
                        print(pool.submit(abs, -1).result())
            print(type(futures.thread.__loader__).__name__)
        """,
    )
    assert result.stdout.split() == ["root", "1", "1", "SourceFileLoader"]
