import asyncio
import threading

import pytest

import runtree
from tests.stream.reading import chunks, read, until
from tests.support import outline


@runtree.trace(run_type="tool")
def tool(text):
    return text


@runtree.trace
def words(count, word="w"):
    for _ in range(count):
        yield tool(word)


async def test_a_handler_queues_every_root_until_it_is_closed(reader):
    handler = runtree.EventStreamHandler(exclude_types=["tool"])
    with runtree.tracing(handlers=[handler]):
        list(words(1))
        list(words(0))
        handler.close()
        list(words(1))
    phases = ["start", "stream", "end", "start", "end"]
    assert outline(await read(handler, reader)) == [(f"on_chain_{phase}", "words") for phase in phases]


async def test_a_handler_is_read_while_a_thread_produces(reader):
    handler = runtree.EventStreamHandler(include_names=["words"])
    runtree.configure(handlers=[handler])
    events = []
    reading = asyncio.create_task(read(handler, reader, events))
    list(words(0))
    await until(lambda: events)

    def produce():
        with handler:
            for _ in words(100, "x" * 1_000_000):
                pass

    await asyncio.to_thread(produce)
    assert len(chunks(await reading)) == 100


async def test_the_readers_own_calls_do_not_wait_for_it(reader):
    handler = runtree.EventStreamHandler(include_names=["words"])
    with runtree.tracing(handlers=[handler]), handler:
        list(words(0))
        _ = next(handler) if reader == "sync" else await anext(handler)
        list(words(20, "x" * 100_000))
    assert len(chunks(await read(handler, reader))) == 20


def test_a_reader_that_leaves_frees_the_producers_and_cancels_nothing():
    handler, made = runtree.EventStreamHandler(), []
    with runtree.tracing(handlers=[handler]):
        thread = threading.Thread(target=runtree.bind(lambda: made.extend(words(50, "x" * 100_000))))
    thread.start()
    for _ in handler:
        break
    thread.join()
    assert (len(made), list(handler)) == (50, [])


def test_a_handler_that_nobody_reads_overflows_and_spares_the_program():
    handler = runtree.EventStreamHandler()
    with runtree.tracing(handlers=[handler]):
        assert len(list(words(30, "x" * 1_000_000))) == 30
    with pytest.raises(runtree.StreamOverflowError):
        list(handler)


async def test_a_log_handler_begins_a_new_state_for_each_root(reader):
    handler = runtree.LogStreamHandler(diff=False)
    with runtree.tracing(handlers=[handler]):
        async with handler:
            list(words(2, "a"))
            list(words(1, "b"))
    finals = [state for state in await read(handler, reader) if state["final_output"]]
    assert [(state["final_output"], list(state["logs"])) for state in finals] == [
        ("aa", ["tool", "tool:2"]),
        ("b", ["tool"]),
    ]


@pytest.mark.parametrize("handler", [runtree.EventStreamHandler, runtree.LogStreamHandler])
def test_an_unknown_filter_is_refused(handler):
    with pytest.raises(TypeError, match=r"include_name=\['a'\] is no filter; use include_names"):
        handler(include_name=["a"])
