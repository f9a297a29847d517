import asyncio
import contextlib
import dataclasses
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import runtree
from tests.stream.reading import PATIENCE, chunks, read, take_until
from tests.support import outline, shapes

KEY = "sk-proj-" + "a1B2c3D4" * 6


@runtree.trace(run_type="chat_model", tags=["fast"])
def model(messages):
    yield from messages.split()


@runtree.trace(run_type="tool", tags=["web"])
def search(query):
    runtree.event("progress", {"done": 1})
    return query


@runtree.trace
def agent(question):
    return search(question) + "".join(model("a b"))


@pytest.mark.parametrize(
    "run_type", ["chain", "llm", "chat_model", "tool", "prompt", "parser", "retriever", "embedding"]
)
async def test_each_run_type_names_its_events(run_type):
    def work():
        with runtree.span("good", run_type=run_type):
            runtree.emit("x")
        with contextlib.suppress(ValueError), runtree.span("bad", run_type=run_type):
            raise ValueError

    events = await read(runtree.stream_events(work, exclude_names=["work"]))
    phases = ["start", "stream", "end", "start", "error"]
    assert [event["event"] for event in events] == [f"on_{run_type}_{phase}" for phase in phases]


async def test_events_are_numbered_timed_and_placed(reader):
    before = time.time()
    with runtree.tracing(tags=["prod"], metadata={"user": "u"}):
        stream = runtree.stream_events(agent, "q")
    events = await read(stream, reader)

    times = [before, *(event["time"] for event in events), time.time()]
    assert times == sorted(times)
    assert [event["seq"] for event in events] == list(range(10))
    assert events[2] | {"time": 0} == {
        "event": "on_custom_event",
        "name": "progress",
        "run_id": events[1]["run_id"],
        "parent_ids": [stream.run_id],
        "tags": ["prod", "web"],
        "metadata": {"user": "u"},
        "data": {"done": 1},
        "seq": 2,
        "time": 0,
    }
    assert events[3]["data"] == {"input": {"query": "q"}, "output": "q"}
    assert [chunk.content for chunk in chunks(events, "model")] == ["a", "b"]
    assert events[7]["data"]["output"] == {"role": "assistant", "content": "ab"}


@pytest.mark.parametrize(
    ("filters", "names"),
    [
        ({"include_names": ["search"]}, {"search"}),
        ({"include_names": ["progress"]}, {"progress"}),
        ({"include_types": ["chat_model"]}, {"model"}),
        ({"include_tags": ["web"]}, {"search", "progress"}),
        ({"include_types": ["tool"], "include_tags": ["fast"]}, {"search", "model"}),
        ({"include_names": []}, set()),
        ({"exclude_names": ["agent", "progress"]}, {"search", "model"}),
        ({"exclude_types": ["tool"]}, {"agent", "model", "progress"}),
        ({"exclude_tags": ["web"]}, {"agent", "model"}),
        ({"include_types": ["tool", "chat_model"], "exclude_tags": ["fast"]}, {"search"}),
    ],
)
async def test_filters_choose_runs_for_the_stream_alone(filters, names, collector):
    stream = runtree.stream_events(agent, "q", **filters)
    assert {event["name"] for event in await read(stream)} == names
    assert (stream.result, shapes(collector)) == ("qab", [("agent", ["search", "model"])])


async def test_no_event_carries_the_input_of_a_root_that_is_left_out(reader):
    def root(private):
        runtree.event("note", "text")
        search("public")

    stream = runtree.stream_events(root, "the root's input", exclude_names=["root"])
    events = await read(stream, reader)
    assert "the root's input" not in json.dumps(events)
    assert events[0]["data"] == "text"
    assert (events[-1]["data"]["input"], events[-1]["parent_ids"]) == ({"query": "public"}, [stream.run_id])


@dataclasses.dataclass
class Point:
    x: float


def cycle():
    value = {"keep": "me"}
    value["loop"] = value
    return value


@pytest.mark.parametrize(
    "value",
    [
        float("nan"),
        2**80,
        "a\ud83db",
        b"\xff",
        {(1, 2): {3}},
        Point(float("inf")),
        object(),
        iter([1]),
        cycle(),
    ],
    ids=list("abcdefghi"),
)
@pytest.mark.parametrize("make", [runtree.stream_events, runtree.stream_log])
async def test_any_value_gives_strict_json(value, make):
    @runtree.trace(run_type="tool", metadata={"value": value})
    def tool(argument):
        runtree.event("seen", argument)
        return argument

    def root(argument):
        yield tool(argument)

    values = await read(make(root, value))
    assert json.loads(json.dumps(values, allow_nan=False, ensure_ascii=False).encode()) == values


async def test_a_chunk_is_shown_as_it_was():
    async def root():
        state = {"steps": []}
        for step in range(30):
            state["steps"].append(step)
            yield state

    events = await read(runtree.stream_events(root))
    assert [len(chunk["steps"]) for chunk in chunks(events)] == list(range(1, 31))


async def test_a_reader_that_changes_events_changes_no_run(collector):
    def root(given):
        runtree.event("note", {"list": [1]})
        yield {"list": [1]}

    async for event in runtree.stream_events(root, [1]):
        for value in event["data"].values():
            value.clear()
    [run] = collector.traced_runs
    assert (run.inputs, run.outputs) == ({"given": [1]}, {"list": [1]})
    assert run.events[1]["data"] == {"list": [1]}


async def test_the_answer_is_unmasked_and_the_rest_is_masked(reader, collector):
    @runtree.trace(metadata={"key": KEY})
    def login(api_key):
        raise ValueError(f"refused {api_key}")

    def root():
        with contextlib.suppress(ValueError):
            login(KEY)
        runtree.event("link", {"token": KEY})
        yield KEY[:20]
        yield KEY[20:]

    _, start, error, custom, *rest, end = await read(runtree.stream_events(root), reader)
    assert KEY not in json.dumps([start, error, collector.traced_runs[0].to_dict()])
    assert (start["data"], start["metadata"]) == ({"input": {"api_key": "[REDACTED]"}}, {"key": "[REDACTED]"})
    assert error["data"]["error"] == {"type": "ValueError", "message": "refused [REDACTED]"}
    assert custom["data"] == {"token": KEY}
    assert "".join(chunks(rest)) == end["data"]["output"] == KEY


@pytest.mark.parametrize(("redact", "shown"), [(False, KEY), (str.swapcase, "[redacted]")])
async def test_the_scopes_masking_applies(redact, shown):
    with runtree.tracing(redact=redact):
        events = await read(runtree.stream_events(search, KEY))
    assert shown.lower() in json.dumps(events[0]["data"]).lower()
    assert events[-1]["data"] == {"output": KEY}


@pytest.mark.parametrize("tag", ["nostream", "langsmith:nostream"])
async def test_a_nostream_run_sends_no_tokens(tag):
    def root():
        with runtree.tracing(tags=[tag]):
            list(model("quiet words"))
        yield from model("loud")

    events = await read(runtree.stream_events(root, include_types=["chat_model"]))
    assert [chunk.content for chunk in chunks(events)] == ["loud"]
    assert events[1]["data"]["output"].content == "quietwords"


@pytest.mark.parametrize("inner_reader", ["sync", "async"])
async def test_a_stream_inside_a_tool_gives_each_token_once_to_each(reader, inner_reader):
    inner = []

    @runtree.trace(run_type="tool")
    async def delegate():
        await read(runtree.stream_events(agent, "q"), inner_reader, inner)

    outer = await read(runtree.stream_events(delegate), reader)
    for events in (inner, outer):
        assert [chunk.content for chunk in chunks(events, "model")] == ["a", "b"]
    assert (len(inner[1]["parent_ids"]), len(outer[2]["parent_ids"])) == (1, 2)


async def test_events_of_sync_code_arrive_while_it_works(reader):
    seen = threading.Event()

    def root():
        runtree.emit("first")
        return seen.wait(PATIENCE)

    stream = runtree.stream_events(root)
    await take_until(stream, reader, "on_chain_stream")
    seen.set()
    await read(stream, reader)
    assert stream.result is True


async def test_each_token_of_async_code_arrives_before_the_next_is_made(reader):
    seen = threading.Semaphore(0)

    async def root():
        for _ in range(40):
            yield "token"
            assert await asyncio.to_thread(seen.acquire, timeout=PATIENCE)

    stream = runtree.stream_events(root)
    for _ in range(40):
        await take_until(stream, reader, "on_chain_stream")
        seen.release()
    assert outline(await read(stream, reader)) == [("on_chain_end", "root")]


async def test_200_concurrent_streams_do_not_mix():
    everyone = asyncio.Barrier(200)

    async def root(user):
        await everyone.wait()
        yield await asyncio.to_thread(search, user)
        for token in model(f"{user} {user}"):
            await asyncio.sleep(0)
            yield token

    users = [f"user{number}" for number in range(200)]
    streams = [runtree.stream_events(root, user) for user in users]
    for user, stream, events in zip(users, streams, await asyncio.gather(*map(read, streams)), strict=True):
        assert (chunks(events, "root"), len(events)) == ([user] * 3, 12)
        assert {(event["parent_ids"] or [event["run_id"]])[0] for event in events} == {stream.run_id}


async def test_200_streams_of_sync_code_run_at_once():
    everyone = threading.Barrier(200, timeout=PATIENCE * 3)

    def root(user):
        everyone.wait()
        return search(user)

    streams = [runtree.stream_events(root, user) for user in range(200)]
    all_events = await asyncio.gather(*map(read, streams))
    assert [chunks(events) for events in all_events] == [[user] for user in range(200)]


async def test_a_run_that_outlives_the_root_is_closed_in_the_stream_and_goes_on(collector):
    go, tasks = asyncio.Event(), []

    @runtree.trace
    async def later():
        await go.wait()
        return search("late")

    async def root():
        tasks.append(asyncio.create_task(later()))
        while not runtree.current_run().child_runs:
            await asyncio.sleep(0)

    events = await read(runtree.stream_events(root))
    assert (events[2]["name"], events[2]["data"]["status"]) == ("later", "running")
    assert outline(events)[-1] == ("on_chain_end", "root")
    go.set()
    assert await tasks[0] == "late"
    assert shapes(collector) == [("root", [("later", ["search"])])]


def test_threads_that_race_with_the_roots_end_leave_no_run_unclosed():
    def root(pool, stop):
        def churn():
            while not stop.is_set():
                search("q")

        for _ in range(3):
            pool.submit(churn)
        search("q")

    for _ in range(20):
        stop = threading.Event()
        with ThreadPoolExecutor(3) as pool:
            stream = runtree.stream_events(root, pool, stop)
            try:
                events = list(stream)
            finally:
                stop.set()
        assert len(closings(events)) == sum(event["event"].endswith("_start") for event in events)
        assert (events[-1]["event"], events[-1]["run_id"]) == ("on_chain_end", stream.run_id)


async def test_a_disabled_block_keeps_a_stream_from_every_other_handler(reader, collector):
    with runtree.span("request"), runtree.tracing(enabled=False, tags=["private"]):
        events = await read(runtree.stream_events(agent, "q"), reader)
    assert (len(events), events[0]["tags"]) == (10, ["private"])
    assert shapes(collector) == ["request"]


async def test_a_disabled_block_inside_the_work_sends_nothing():
    def root():
        with runtree.tracing(enabled=False):
            agent("q")

    assert {event["name"] for event in await read(runtree.stream_events(root))} == {"root"}


def closings(events):
    return [event for event in events if event["event"].endswith(("_end", "_error"))]


TREES = st.recursive(
    st.just([]),
    lambda children: st.lists(
        st.tuples(st.sampled_from(["call", "thread", "generator", "broken off", "failure"]), children),
        max_size=3,
    ),
    max_leaves=12,
)


@runtree.trace
async def node(children, fails=False):
    await asyncio.gather(*(grow(*child) for child in children))
    if fails:
        raise ValueError("no")


@runtree.trace
async def yielding_node(children):
    yield "a"
    await node(children)
    yield "b"


async def grow(kind, children):
    if kind == "thread":
        await asyncio.to_thread(search, "q")
    if kind in ("generator", "broken off"):
        async with contextlib.aclosing(yielding_node(children)) as tokens:
            async for _ in tokens:
                if kind == "broken off":
                    break
    else:
        with contextlib.suppress(ValueError):
            await node(children, fails=kind == "failure")


@settings(max_examples=60)
@given(TREES)
def test_the_events_of_any_tree_are_balanced_and_agree_with_the_collector(tree):
    collector = runtree.RunCollector()
    with runtree.tracing(handlers=[collector]):
        events = list(runtree.stream_events(node, tree))

    open_runs = set()
    for event in events:
        assert open_runs.issuperset(event["parent_ids"])
        assert (event["run_id"] in open_runs) != event["event"].endswith("_start")
        if event["event"].endswith(("_start", "_end", "_error")):
            open_runs ^= {event["run_id"]}
    assert not open_runs
    assert {
        event["run_id"]: (
            (event["parent_ids"] or [None])[-1],
            "error" if "error" in event["data"] else event["data"].get("status", "ok"),
        )
        for event in closings(events)
    } == {run.id: (run.parent_run_id, run.status) for _, run in collector.traced_runs[0].walk()}
