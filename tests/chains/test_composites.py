import asyncio
import contextvars
import threading

import pytest

from runtree.chains import FakeChatModel, Parallel, Sequence, Step, StrParser
from tests.chains.calling import chunks_of, open_stream, output_of
from tests.stream.reading import PATIENCE, close, statuses, take, until


def forever(_):
    while True:
        yield "x"


async def aforever(_):
    while True:
        await asyncio.sleep(0)
        yield "x"


def nothing(_):
    yield from ()


async def test_a_dict_gives_each_branch_the_input(way, collector):
    chain = Step(str.strip) | {"n": len, "up": str.upper, "deep": {"low": str.lower}, "none": nothing}
    output = {"n": 2, "up": "HI", "deep": {"low": "hi"}, "none": None}
    assert await output_of(chain, " Hi ", way) == output
    [parallel, _] = collector.find(name="Parallel")
    assert parallel.outputs == output
    assert sorted(run.tags for run in parallel.child_runs) == [[f"map:key:{key}"] for key in sorted(output)]


async def test_the_next_step_gets_a_plain_dict(way):
    chain = {"a": FakeChatModel(["x y"]) | StrParser(), "b": len} | Step(lambda both: [type(both), both])
    assert await output_of(chain, "q", way) == [dict, {"a": "x y", "b": 1}]


async def test_sync_branches_really_run_at_once(way):
    everyone = threading.Barrier(40, timeout=PATIENCE)
    output = await output_of(Parallel({str(key): lambda _: everyone.wait() for key in range(40)}), 0, way)
    assert sorted(output.values()) == list(range(40))


async def test_async_branches_really_run_at_once(way):
    everyone = asyncio.Barrier(3)

    async def meet(_):
        return await everyone.wait()

    assert sorted((await output_of(Parallel(dict.fromkeys("abc", meet)), 0, way)).values()) == [0, 1, 2]


@pytest.mark.parametrize("endless", [forever, aforever])
async def test_a_failing_branch_cancels_the_others(endless, way, collector):
    begun, reached = threading.Event(), []

    def begin(_):
        begun.set()

    def fail(_):
        begun.wait(PATIENCE)
        raise ValueError("broken")

    other = Sequence(begin, endless, reached.append, name="other")
    with pytest.raises(ValueError, match="broken"):
        await output_of(Parallel({"bad": fail, "other": other}), 0, way)
    found = statuses(collector)
    assert (found["Parallel"], found["fail"], found["other"], reached) == ("error", "error", "cancelled", [])
    assert "running" not in found.values()


async def test_any_exception_of_a_branch_reaches_the_caller(way):
    class Abort(BaseException):
        pass

    async def abort(_):
        raise Abort

    with pytest.raises(Abort):
        await output_of(Parallel({"a": abort, "b": str}), 0, way)


@pytest.mark.parametrize("endless", [forever, aforever])
@pytest.mark.parametrize("shared", [False, True])
async def test_closing_early_cancels_every_branch(endless, shared, reader, collector):
    branch = Step(str.upper, each=True) if shared else endless
    chain = Parallel({"a": branch, "b": {"c": branch}})
    stream = open_stream(endless | chain if shared else chain, 0, reader)
    seen = set()
    while len(seen) < 2:
        seen |= (await take(stream, reader)).keys()
    await close(stream, reader)
    assert {run.status for _, run in collector.traced_runs[0].walk()} == {"cancelled"}


async def test_a_closed_event_stream_cancels_every_branch(reader, collector):
    stream = Parallel({"a": forever, "b": forever}).stream_events(0)
    for _ in range(20):
        await take(stream, reader)
    await close(stream, reader)
    await until(lambda: collector.traced_runs)
    assert set(statuses(collector).values()) == {"cancelled"}


async def test_branches_run_only_a_little_ahead_of_the_reader(reader):
    made = []

    def counts(_):
        while True:
            made.append(1)
            yield "x"

    stream = open_stream(Parallel({"a": counts}), 0, reader)
    await take(stream, reader)
    await until(lambda: len(made) >= 3)
    await close(stream, reader)
    assert len(made) == 3


async def test_a_streamed_input_reaches_branches_while_it_is_made(reader):
    seen = threading.Event()

    def source(_):
        yield "a"
        yield "b" if seen.wait(PATIENCE) else "late"

    stream = open_stream(source | Parallel({"up": Step(str.upper, each=True), "all": str.title}), 0, reader)
    assert await take(stream, reader) == {"up": "A"}
    seen.set()
    rest = [await take(stream, reader), await take(stream, reader)]
    await close(stream, reader)
    assert sorted(rest, key=str) == [{"all": "Ab"}, {"up": "B"}]


async def test_a_shared_input_keeps_its_task_and_context(reader):
    variable = contextvars.ContextVar("variable")

    def source(_):
        with variable.set(1):
            yield from "a" * 50

    async def asource(_):
        task = asyncio.current_task()
        with variable.set(1):
            for _ in range(50):
                await asyncio.sleep(0)
                yield "a" if asyncio.current_task() is task else "?"

    branches = Parallel(dict.fromkeys("xy", StrParser()))
    for function in (source, asource):
        streamed = await chunks_of(function | branches, 0, reader)
        assert sorted(streamed, key=str) == [{"x": "a"}] * 50 + [{"y": "a"}] * 50


async def test_a_shared_input_that_fails_fails_the_step(reader, collector):
    chain = FakeChatModel([["a", ValueError("cut off")]]) | {"text": StrParser(), "whole": str}
    with pytest.raises(ValueError, match="cut off"):
        await chunks_of(chain, "q", reader)
    found = statuses(collector)
    assert (found["FakeChatModel"], found["Parallel"], "str" in found) == ("error", "error", False)
    assert "running" not in found.values()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (Sequence, "no steps; pass at least one"),
        (lambda: StrParser() | 3, "3 cannot be a step"),
        (lambda: StrParser() | {}, "no branches; pass a dict"),
        (lambda: Parallel([str]), r"branches=\[.*pass a dict"),
        (lambda: Parallel({1: str}), r"key=1.*string"),
        (lambda: StrParser().pipe(str, name=""), r"name=''.*string"),
    ],
    ids=list("abcdef"),
)
def test_a_wrong_composition_raises_at_once(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        build()
