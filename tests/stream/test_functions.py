import asyncio
import functools
import uuid

import pytest

import runtree
from tests.stream.reading import chunks, read, statuses, take
from tests.support import outline, shapes


@runtree.trace(run_type="tool")
def shout(word):
    return word.upper()


def plain(word, end="!"):
    return shout(word) + end


async def coroutine(word, end="!"):
    await asyncio.sleep(0)
    return shout(word) + end


def generator(word, end="!"):
    yield shout(word)
    yield end


async def async_generator(word, end="!"):
    await asyncio.sleep(0)
    yield shout(word)
    yield end


KINDS = [plain, coroutine, generator, async_generator]


def returning(function):
    return lambda word, end="!": function(word, end)


def method(function):
    """A traced method of the same kind."""

    async def of_coroutine(self, word, end="!"):
        return await function(word, end)

    async def of_async_generator(self, word, end="!"):
        async for chunk in function(word, end):
            yield chunk

    def of_generator(self, word, end="!"):
        yield from function(word, end)

    def of_plain(self, word, end="!"):
        return function(word, end)

    made = [of_plain, of_coroutine, of_generator, of_async_generator][KINDS.index(function)]
    return type("Agent", (), {"answer": runtree.trace(made), "__call__": made})()


FORMS = {
    "untraced": lambda function: function,
    "traced": runtree.trace,
    "lambda": returning,
    "traced lambda": lambda function: runtree.trace(returning(function)),
    "partial": lambda function: functools.partial(function, end="!"),
    "traced partial": lambda function: functools.partial(runtree.trace(function), end="!"),
    "method": lambda function: method(function).answer,
    "callable object": method,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("function", KINDS)
async def test_every_kind_of_function_is_one_root(function, form, reader, collector):
    stream = runtree.stream_events(FORMS[form](function), "hi")
    events = await read(stream, reader)

    pieces = ["HI", "!"] if function in (generator, async_generator) else ["HI!"]
    assert [event["event"] for event in events] == [
        "on_chain_start",
        "on_tool_start",
        "on_tool_end",
        *["on_chain_stream"] * len(pieces),
        "on_chain_end",
    ]
    assert chunks(events) == pieces
    assert events[0]["data"] == {"input": {"word": "hi", "end": "!"}}
    assert events[-1]["data"] == {"output": "HI!"}
    assert events[1]["parent_ids"] == [stream.run_id] == [run.id for run in collector.traced_runs]
    assert stream.result == "HI!"


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("function", KINDS)
async def test_every_kind_of_function_has_a_log(function, form, reader):
    stream = runtree.stream_log(FORMS[form](function), "hi", diff=False)
    state = (await read(stream, reader))[-1]
    assert (state["id"], state["final_output"], list(state["logs"])) == (stream.run_id, "HI!", ["shout"])
    assert "".join(state["streamed_output"]) == stream.result == "HI!"


@pytest.mark.parametrize("function", KINDS)
async def test_the_exception_comes_once_after_the_last_event(function, reader):
    stream, events = runtree.stream_events(function, None), []
    with pytest.raises(AttributeError, match="upper") as raised:
        await read(stream, reader, events)

    name = function.__name__
    assert outline(events)[2:] == [("on_tool_error", "shout"), ("on_chain_error", name)]
    assert events[-1]["data"]["error"] == {"type": "AttributeError", "message": str(raised.value)}
    assert await read(stream, reader) == []
    with pytest.raises(AttributeError) as again:
        _ = stream.result
    assert again.value is raised.value


@pytest.mark.parametrize("function", KINDS)
async def test_wrong_arguments_raise_pythons_own_error(function, reader):
    with pytest.raises(TypeError, match="missing 1 required positional argument: 'word'"):
        await read(runtree.stream_events(function), reader)


async def test_work_starts_at_the_first_read(reader):
    calls = []
    stream = runtree.stream_events(calls.append, 1)
    await asyncio.sleep(0)
    assert calls == []
    with pytest.raises(RuntimeError, match="read it to its end"):
        _ = stream.result

    assert (await take(stream, reader))["run_id"] == stream.run_id
    await read(stream, reader)
    assert (calls, stream.result) == ([1], None)


async def test_a_stream_closed_before_its_first_read_never_runs(reader, collector):
    stream = runtree.stream_events(plain, "hi")
    stream.close()
    assert await read(stream, reader) == collector.traced_runs == []


async def test_the_caller_may_choose_the_roots_id(reader):
    chosen = uuid.uuid7()
    events = await read(runtree.stream_events(plain, "hi", run_id=chosen), reader)
    assert [event["run_id"] == str(chosen) for event in events] == [True, False, False, True, True]


async def test_the_result_is_the_programs_own_object(reader):
    answer = object()

    def yields_once():
        yield answer

    for function in (lambda: answer, yields_once):
        stream = runtree.stream_events(function)
        await read(stream, reader)
        assert stream.result is answer


async def test_an_empty_generator_has_no_chunk_and_no_result(reader):
    stream = runtree.stream_events(lambda: (word for word in ()))
    assert (chunks(await read(stream, reader)), stream.result) == ([], None)


async def test_keywords_that_are_no_options_go_to_the_function():
    stream = runtree.stream_events(lambda target, **more: [target, more], target=1, diff=2)
    await read(stream)
    assert stream.result == [1, {"diff": 2}]


async def test_a_traced_function_keeps_its_options(reader):
    @runtree.trace(name="find", run_type="tool", tags=["web"], metadata={"v": 1}, hide=["user"])
    def search(query, user):
        return query

    start = (await read(runtree.stream_events(search, "q", "me"), reader))[0]
    assert (start["event"], start["name"], start["tags"]) == ("on_tool_start", "find", ["web"])
    assert (start["metadata"], start["data"]) == ({"v": 1}, {"input": {"query": "q"}})


async def test_the_work_belongs_where_the_stream_was_made(reader, collector):
    with runtree.span("request"):
        stream = runtree.stream_events(plain, "hi")
        with runtree.span("reading"):
            events = await read(stream, reader)
    assert events[0]["parent_ids"] == []
    assert shapes(collector) == [("request", ["reading", ("plain", ["shout"])])]
    assert set(statuses(collector).values()) == {"ok"}


async def test_an_exit_in_the_work_reaches_the_reader():
    async def leave():
        raise SystemExit(3)

    with pytest.raises(SystemExit, match="3"):
        await read(runtree.stream_events(leave))


def test_a_called_function_is_refused():
    with pytest.raises(TypeError, match=r"generator.*uncalled"):
        runtree.stream_events(generator("hi"))


@pytest.mark.parametrize("make", [runtree.stream_events, runtree.stream_log])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"run_id": "seven"}, r"run_id='seven'.*uuid7"),
        ({"include_names": "shout"}, r"include_names='shout'.*\['shout'\]"),
        ({"exclude_tags": [3]}, r"exclude_tags=\[3\].*list of strings"),
    ],
)
def test_wrong_options_raise_at_once(make, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make(plain, "hi", **options)


def test_other_wrong_options_raise_at_once():
    with pytest.raises(ValueError, match=r"version='v1'.*'v2'"):
        runtree.stream_events(plain, version="v1")
    with pytest.raises(TypeError, match=r"diff='no'.*True"):
        runtree.stream_log(plain, diff="no")
    with pytest.raises(TypeError, match="cannot stream 7; pass a function"):
        runtree.stream_events(7)
