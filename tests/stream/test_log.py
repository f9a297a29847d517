import contextlib
import copy
from datetime import datetime

import jsonpatch
import pytest

import runtree
from tests.stream.reading import read


@runtree.trace(run_type="chat_model", tags=["fast"], metadata={"api_key": "hunter2hunter2"})
def model(messages):
    yield from messages


@runtree.trace(run_type="tool")
def tool(value):
    return value


def agent():
    tool(0)
    yield from model(["a", "b"])


def states_of(patches):
    states = [{}]
    for patch in patches:
        states.append(jsonpatch.apply_patch(states[-1], copy.deepcopy(patch)))
    return states[1:]


async def final_state(function, **options):
    return states_of(await read(runtree.stream_log(function, **options)))[-1]


async def test_the_patches_build_the_state(reader, collector):
    stream = runtree.stream_log(agent)
    first, *_, last = states_of(await read(stream, reader))

    root = {"id": stream.run_id, "name": "agent", "type": "chain"}
    assert first == root | {"streamed_output": [], "final_output": None, "logs": {}}
    assert (last["streamed_output"], last["final_output"]) == (["a", "b"], "ab")
    assert last["logs"]["tool"]["final_output"] == {"output": 0}
    entry, [run] = last["logs"]["model"], collector.find(name="model")
    times = [datetime.fromisoformat(entry.pop(key)) for key in ("start_time", "end_time")]
    assert times == [run.start_time, run.end_time]
    assert entry == {
        "id": run.id,
        "name": "model",
        "type": "chat_model",
        "tags": ["fast"],
        "metadata": {"api_key": "[REDACTED]"},
        "streamed_output": [{"role": "assistant", "content": text} for text in "ab"],
        "streamed_output_str": ["a", "b"],
        "final_output": {"role": "assistant", "content": "ab"},
    }


async def test_keys_are_escaped_and_numbered():
    def root():
        for name in ["a/b", "~1", "x", "x:2", "x", "x", "a/b", "-"]:
            with runtree.span(name):
                runtree.emit(name)

    keys = ["a/b", "~1", "x", "x:2", "x:3", "x:4", "a/b:2", "-"]
    whole = (await read(runtree.stream_log(root, diff=False)))[-1]
    for logs in (whole["logs"], (await final_state(root))["logs"]):
        assert list(logs) == keys
        assert all(entry["streamed_output"] == [entry["name"]] for entry in logs.values())


async def test_filters_never_hide_the_roots_output():
    state = await final_state(agent, include_types=["tool"])
    assert (list(state["logs"]), state["streamed_output"], state["final_output"]) == (
        ["tool"],
        ["a", "b"],
        "ab",
    )


async def test_whole_states_match_the_patches_and_do_not_change_later():
    patched, whole = runtree.LogStreamHandler(), runtree.LogStreamHandler(diff=False)
    with runtree.tracing(handlers=[patched, whole]), patched, whole:
        list(runtree.trace(agent)())
    assert list(whole) == states_of(patched)


async def test_a_long_stream_gives_fewer_states_and_the_last_is_whole():
    def root():
        yield from model(["t"] * 10_000)

    lengths = [len(state["streamed_output"]) async for state in runtree.stream_log(root, diff=False)]
    assert lengths == sorted(lengths)
    assert lengths[-1] == 10_000
    assert len(lengths) < 5000


@pytest.mark.parametrize("diff", [True, False])
async def test_a_failure_comes_after_the_last_patch(diff, reader):
    def root():
        with contextlib.suppress(TypeError):
            tool()
        yield "partial"
        raise ValueError("broken")

    values = []
    with pytest.raises(ValueError, match="broken"):
        await read(runtree.stream_log(root, diff=diff), reader, values)
    state = (states_of(values) if diff else values)[-1]
    assert (state["streamed_output"], state["final_output"]) == (["partial"], None)
    assert state["logs"]["tool"]["end_time"] is not None
