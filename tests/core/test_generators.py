import asyncio
import contextlib
import gc
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

import runtree
from runtree import trace
from tests.core.recording import Hooks, leaf
from tests.support import shapes

ERRORS = [
    ValueError,
    GeneratorExit,
    StopIteration,
    StopAsyncIteration,
    KeyboardInterrupt,
    asyncio.CancelledError,
]
steps = st.lists(
    st.tuples(st.just("send"), st.sampled_from([None, None, 42]))
    | st.tuples(st.just("throw"), st.sampled_from(ERRORS))
    | st.just(("close", None)),
    max_size=8,
)
reactions = st.lists(st.sampled_from(["go on", "go on", "return", "raise", "replace"]), max_size=5)


def react(reaction, error):
    if reaction == "raise" and error is not None:
        raise error
    if reaction == "replace":
        raise LookupError
    return reaction == "return"


def scripted(reactions, log):
    try:
        for number, reaction in enumerate(reactions):
            error = None
            try:
                log.append((yield number))
            except BaseException as thrown:
                error = thrown
                log.append(type(thrown))
            if react(reaction, error):
                break
        return "result"
    finally:
        log.append("cleaned up")


async def ascripted(reactions, log):
    try:
        for number, reaction in enumerate(reactions):
            error = None
            try:
                log.append((yield number))
            except BaseException as thrown:
                error = thrown
                log.append(type(thrown))
            await asyncio.sleep(0)
            if react(reaction, error):
                break
    finally:
        log.append("cleaned up")


def described(error):
    return type(error), error.args, type(error.__cause__), type(error.__context__)


def play(function, reactions, steps):
    log = []
    generator = function(reactions, log)
    for action, value in [*steps, *[("close", None)] * 6]:
        try:
            log.append(generator.close() if action == "close" else getattr(generator, action)(value))
        except BaseException as error:
            log.append(described(error))
        assert runtree.current_run() is None
    return log


async def aplay(function, reactions, steps):
    log = []
    generator = function(reactions, log)
    for action, value in [*steps, *[("throw", GeneratorExit)] * 6]:
        try:
            log.append(
                await (generator.aclose() if action == "close" else getattr(generator, f"a{action}")(value))
            )
        except BaseException as error:
            log.append(described(error))
        assert runtree.current_run() is None
    return log


def phases(hooks):
    return [phase for phase, _ in hooks.calls if phase != "chunk"]


@given(reactions, steps)
def test_any_steps_give_the_same_as_the_untraced_generator(reactions, steps):
    hooks = Hooks()
    with runtree.tracing(handlers=[hooks]):
        assert play(trace(scripted), reactions, steps) == play(scripted, reactions, steps)
    assert len(phases(hooks)) == 2 * phases(hooks).count("start")


@given(reactions, steps)
def test_any_steps_give_the_same_as_the_untraced_async_generator(reactions, steps):
    with runtree.tracing(handlers=[Hooks()]):
        assert asyncio.run(aplay(trace(ascripted), reactions, steps)) == asyncio.run(
            aplay(ascripted, reactions, steps)
        )


@trace
def words():
    try:
        yield "a"
        leaf()
        yield "b"
    finally:
        trace(name="cleanup")(lambda: None)()


@trace
async def awords():
    try:
        yield "a"
        leaf()
        yield "b"
    finally:
        await asyncio.sleep(0)
        trace(name="cleanup")(lambda: None)()


def summary(collector):
    return [(run.status, run.outputs) for run in collector.traced_runs]


CUT_SHORT = [("cancelled", {"output": "a"})]


def test_send_and_the_return_value(any_mode):
    @trace
    def doubler():
        return 2 * (yield "ready")

    def caller():
        yield (yield from doubler())

    generator = caller()
    assert [next(generator), generator.send(42)] == ["ready", 84]


def test_close_gives_the_return_value(collector):
    @trace
    def polite():
        try:
            yield "a"
        except GeneratorExit:
            return "bye"

    generator = polite()
    next(generator)
    assert generator.close() == "bye"
    assert summary(collector) == CUT_SHORT


def test_the_body_sees_no_exception_once_it_has_handled_a_thrown_one(any_mode):
    @trace
    def tolerant():
        with contextlib.suppress(ValueError):
            yield
        yield sys.exception()

    generator = tolerant()
    next(generator)
    assert generator.throw(ValueError) is None


async def test_context_managers_can_be_built_on_traced_generators(collector):
    @contextlib.contextmanager
    @trace
    def resource():
        yield "open"

    @contextlib.asynccontextmanager
    @trace
    async def aresource():
        yield "open"

    with resource() as first:
        async with aresource() as second:
            leaf()
    assert (first, second) == ("open", "open")
    assert shapes(collector) == ["leaf", "aresource", "resource"]


@pytest.mark.parametrize(
    ("chunks", "output"), [([], None), (["a", "b"], "ab"), ([{"k": 1}], {"k": 1}), ([1, 2], [1, 2])]
)
def test_chunks_join_into_the_output(chunks, output, collector):
    assert list(trace(lambda: (yield from chunks))()) == chunks
    assert collector.traced_runs[0].outputs == (output if type(output) is dict else {"output": output})


def test_a_generator_that_never_starts_has_no_run(hooks):
    words().close()
    words()
    assert hooks.calls == []


def test_the_consumers_calls_are_not_children(collector):
    for _ in words():
        trace(name="consumer")(lambda: None)()
    assert shapes(collector) == ["consumer", "consumer", ("words", ["leaf", "cleanup"])]


async def test_the_async_consumers_calls_are_not_children(collector):
    async for _ in awords():
        trace(name="consumer")(lambda: None)()
    assert shapes(collector) == ["consumer", "consumer", ("awords", ["leaf", "cleanup"])]


def test_the_parent_is_the_run_that_created_it(collector):
    with runtree.span("maker"):
        generator = words()
    with runtree.span("reader"):
        list(generator)
    assert shapes(collector) == [("maker", [("words", ["leaf", "cleanup"])]), "reader"]


def test_one_created_in_a_disabled_block_records_nothing(collector):
    with runtree.tracing(enabled=False):
        generator = words()
    assert list(generator) == ["a", "b"]
    assert collector.traced_runs == []


def test_break_cancels_with_the_partial_output(collector):
    for _ in words():
        break
    assert summary(collector) == CUT_SHORT
    assert shapes(collector) == [("words", ["cleanup"])]


def test_each_step_may_be_on_another_thread(collector):
    generator = words()
    for step in (generator.__next__, generator.close):
        with ThreadPoolExecutor() as pool:
            pool.submit(step).result()
    assert summary(collector) == CUT_SHORT
    assert shapes(collector) == [("words", ["cleanup"])]


def test_the_garbage_collector_ends_it_once(hooks):
    cycle = [words()]
    cycle.append(cycle)
    next(cycle[0])
    del cycle
    gc.collect()
    assert [phase for phase, name in hooks.calls if name == "words"] == ["start", "cancelled"]
    assert ("ok", "cleanup") in hooks.calls


async def test_closed_from_another_task(collector):
    generator = awords()
    await asyncio.ensure_future(anext(generator))
    await asyncio.ensure_future(generator.aclose())
    assert summary(collector) == CUT_SHORT
    assert shapes(collector) == [("awords", ["cleanup"])]


async def test_a_dropped_async_generator_is_closed_by_the_loop(collector, caplog):
    ended = asyncio.Event()
    with runtree.tracing(handlers=[runtree.RootListenersTracer(on_end=lambda run: ended.set())]):
        cycle = [awords()]
    cycle.append(cycle)
    await anext(cycle[0])
    del cycle
    gc.collect()
    await ended.wait()
    assert shapes(collector) == [("awords", ["cleanup"])]
    assert caplog.text == ""


def test_async_generators_left_at_loop_shutdown_end_once(collector, caplog):
    async def main():
        left = [awords() for _ in range(20)]
        for generator in left:
            await anext(generator)
        return left

    asyncio.run(main())
    assert summary(collector) == CUT_SHORT * 20
    assert shapes(collector) == [("awords", ["cleanup"])] * 20
    assert caplog.text == ""


async def test_cancelling_the_reader_cancels_nested_generators(collector):
    waiting = asyncio.Event()

    @trace
    async def model():
        yield "a"
        waiting.set()
        await asyncio.Event().wait()

    @trace
    async def relay():
        async for token in model():
            yield token

    async def read():
        return [token async for token in relay()]

    task = asyncio.create_task(read())
    await waiting.wait()
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()
    assert [(run.status, run.outputs) for run in collector.find()] == CUT_SHORT * 2


def test_a_failed_model_keeps_its_partial_output(collector):
    @trace(run_type="llm")
    def model():
        yield "a"
        raise ConnectionError

    with pytest.raises(ConnectionError):
        list(model())
    assert summary(collector) == [("error", {"output": "a"})]


def test_blocks_stay_open_across_a_yield_and_stay_inside(collector):
    @trace
    def staged():
        with runtree.tracing(tags=["inside"]), runtree.span("stage"):
            yield 1
            leaf()
        leaf()

    for _ in staged():
        leaf()
    assert shapes(collector) == ["leaf", ("staged", [("stage", ["leaf"]), "leaf"])]
    assert [run.tags for run in collector.find("leaf")] == [[], ["inside"], []]


async def test_blocks_stay_open_across_yields_in_different_tasks(collector):
    @trace
    async def staged():
        async with runtree.span("stage"):
            yield 1
            leaf()
            yield 2
        leaf()

    generator = staged()
    assert [await asyncio.ensure_future(anext(generator, None)) for _ in range(3)] == [1, 2, None]
    assert shapes(collector) == [("staged", [("stage", ["leaf"]), "leaf"])]
