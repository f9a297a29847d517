import json
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import runtree
from runtree.chains import ChatPrompt, FakeChatModel, Parallel, Sequence, Step, StrParser
from runtree.model.joining import join
from tests.chains.calling import chunks_of, open_stream, output_of
from tests.stream.reading import chunks, close, read, statuses, take
from tests.support import outline, shapes


def chat(reply="你好 there friend"):
    prompt = ChatPrompt.from_messages([("system", "Be brief."), ("human", "{question}")])
    return prompt | FakeChatModel([reply]) | StrParser()


async def test_a_chain_is_one_flat_tree_however_it_is_called(way, collector):
    assert await output_of(chat(), {"question": "为什么？"}, way) == "你好 there friend"

    assert shapes(collector) == [("Sequence", ["ChatPrompt", "FakeChatModel", "StrParser"])]
    [root] = collector.traced_runs
    prompt, model, parser = root.child_runs
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "为什么？"}]
    assert root.inputs == prompt.inputs == {"question": "为什么？"}
    assert prompt.outputs == model.inputs == {"messages": messages}
    assert model.outputs == parser.inputs == {"role": "assistant", "content": "你好 there friend"}
    assert parser.outputs == root.outputs == {"output": "你好 there friend"}
    assert [run.tags for run in root.child_runs] == [[f"seq:step:{number}"] for number in (1, 2, 3)]


async def test_a_chain_works_with_nothing_attached(way):
    assert await output_of(chat() | (lambda text: text.upper()), "q", way) == "你好 THERE FRIEND"


async def test_stream_gives_the_last_steps_chunks(reader):
    assert await chunks_of(chat(), "q", reader) == ["你好 ", "there ", "friend"]


async def test_each_token_passes_through_all_steps_before_the_next(reader):
    events = await read(chat("a b").astream_events("q", exclude_types=["prompt"]), reader)
    token = [("on_parser_stream", "StrParser"), ("on_chain_stream", "Sequence")]
    assert outline(events) == [
        ("on_chain_start", "Sequence"),
        ("on_chat_model_start", "FakeChatModel"),
        ("on_chat_model_stream", "FakeChatModel"),
        ("on_parser_start", "StrParser"),
        *token,
        ("on_chat_model_stream", "FakeChatModel"),
        *token,
        ("on_chat_model_end", "FakeChatModel"),
        ("on_parser_end", "StrParser"),
        ("on_chain_end", "Sequence"),
    ]
    assert (events[0]["data"], events[3]["data"]) == ({"input": "q"}, {})


async def test_a_chain_has_a_log(reader):
    state = (await read(chat("a b").astream_log("q", diff=False, include_types=["chat_model"]), reader))[-1]
    assert (state["streamed_output"], state["final_output"]) == (["a ", "b"], "a b")
    assert state["logs"]["FakeChatModel"]["streamed_output_str"] == ["a ", "b"]


@pytest.mark.parametrize("as_config", [False, True])
async def test_call_options_apply_to_one_call(way, as_config):
    collector, run_id, chain = runtree.RunCollector(), uuid.uuid7(), chat()
    options = {
        "handlers": [collector],
        "tags": ["t"],
        "metadata": {"k": 1},
        "run_name": "Ask",
        "run_id": run_id,
    }
    await output_of(chain, "q", way, **({"config": options} if as_config else options))
    await output_of(chain, "q", way)

    assert shapes(collector) == [("Ask", ["ChatPrompt", "FakeChatModel", "StrParser"])]
    [root] = collector.traced_runs
    assert root.id == str(run_id)
    assert all(run.tags[0] == "t" and run.metadata == {"k": 1} for _, run in root.walk())


def test_a_stream_knows_the_id_in_its_config():
    run_id = str(uuid.uuid7())
    stream = runtree.stream_events(chat(), "q", config={"run_id": run_id})
    assert stream.run_id == run_id == next(iter(stream))["run_id"]


def test_with_config_leaves_the_original_alone(collector):
    chain = chat()
    chain.with_config(run_name="Other", tags=["t"], metadata={"a": 1, "b": 1}).invoke("q", metadata={"b": 2})
    chain.invoke("q")
    assert [(run.name, run.tags, run.metadata) for run in collector.traced_runs] == [
        ("Other", ["t"], {"a": 1, "b": 2}),
        ("Sequence", [], {}),
    ]


def test_only_plain_sequences_are_flattened(collector):
    pair = Step(str.strip) | str.upper
    assert (str.lower | pair.pipe(pair, len)).invoke(" a ") == 1
    (pair.pipe(name="Named") | Step(pair, run_type="tool")).invoke("a")
    assert shapes(collector) == [
        ("Sequence", ["lower", "strip", "upper", "strip", "upper", "len"]),
        ("Sequence", [("Named", ["strip", "upper"]), ("Sequence", ["strip", "upper"])]),
    ]


async def test_a_chain_nests_with_traced_functions_both_ways(way, collector):
    @runtree.trace
    def look_up(text):
        return chat("found").invoke(text)

    with runtree.span("request"):
        await output_of(Step(lambda text: look_up(text), name="outer"), "q", way)
    inner = ("Sequence", ["ChatPrompt", "FakeChatModel", "StrParser"])
    assert shapes(collector) == [("request", [("outer", [("look_up", [inner])])])]


def test_calls_between_chunks_are_not_the_chains(collector):
    for _ in chat("a").stream("q"):
        with runtree.span("between"):
            pass
    assert [run.name for run in collector.traced_runs] == ["between", "Sequence"]


@pytest.mark.parametrize("method", ["stream", "stream_events"])
async def test_closing_early_cancels_every_open_step(method, reader, collector):
    chain = chat("word " * 20_000)
    stream = open_stream(chain, "q", reader) if method == "stream" else chain.stream_events("q")
    for _ in range(10):
        await take(stream, reader)
    await close(stream, reader)
    assert statuses(collector) == {
        "Sequence": "cancelled",
        "ChatPrompt": "ok",
        "FakeChatModel": "cancelled",
        "StrParser": "cancelled",
    }


async def test_a_step_that_fails_cancels_the_one_that_feeds_it(reader, collector):
    with pytest.raises(ValueError, match="'x '"):
        await chunks_of(chat("1 x 3") | Step(int, each=True), "q", reader)
    assert [statuses(collector)[name] for name in ("FakeChatModel", "int", "Sequence")] == [
        "cancelled",
        "error",
        "error",
    ]
    assert collector.find(name="int")[0].inputs == {"input": "1 x "}


def test_a_key_in_a_streamed_input_is_masked_even_when_broken_off(collector):
    key = "sk-proj-" + "a1B2c3D4" * 6
    chain = FakeChatModel([["key: ", key[:18], key[18:]]]) | StrParser() | Step(str.strip, each=True)
    stream = chain.stream("q")
    assert [next(stream), next(stream)] == ["key:", key[:18]]
    stream.close()
    assert key[:18] not in json.dumps(collector.traced_runs[0].to_dict())
    assert "".join(chunks(chain.stream_events("q"), "StrParser")) == f"key: {key}"


@pytest.mark.parametrize("method", ["invoke", "stream", "astream", "stream_events", "stream_log"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"callbacks": []}, r"callbacks=\[\] is no option.*handlers"),
        ({"config": "fast"}, r"config='fast'.*dict"),
        ({"config": {"limit": 1}}, r"limit=1 is no option.*run_name"),
        ({"handlers": [print]}, r"print.*CallbackHandler"),
        ({"tags": "a"}, r"tags='a'.*\['a'\]"),
        ({"metadata": 3}, r"metadata=3.*dict"),
        ({"run_name": ""}, r"run_name=''.*string"),
        ({"run_id": 5}, r"run_id=5.*uuid7"),
    ],
)
def test_a_wrong_call_option_raises_at_once(method, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        getattr(chat(), method)("q", **options)


def test_a_streamed_chain_needs_its_input():
    with pytest.raises(TypeError, match=r"one input.*stream_events\(it, value\)"):
        runtree.stream_events(chat())


def spell(text):
    yield from text


async def aspell(text):
    for letter in text:
        yield letter


async def reverse(text):
    return text[::-1]


def flatten(outputs):
    return "".join(outputs[key] for key in sorted(outputs))[:8]


CHAINS = st.recursive(
    st.sampled_from(
        [
            Step(spell),
            Step(aspell),
            Step(reverse),
            Step(lambda text: text + "x"),
            Step(str.swapcase, each=True),
            FakeChatModel(["a b"]) | StrParser(),
        ]
    ),
    lambda chains: (
        st.lists(chains, min_size=1, max_size=3).map(lambda steps: Sequence(*steps, name="Inner"))
        | st.dictionaries(st.sampled_from("abc"), chains, min_size=1).map(lambda all: Parallel(all) | flatten)
    ),
    max_leaves=6,
)


@settings(max_examples=80)
@given(CHAINS)
def test_any_chains_joined_stream_equals_its_output(chain):
    invoked, streamed = runtree.RunCollector(), runtree.RunCollector()
    output = chain.invoke("Hi", handlers=[invoked])
    assert join(chain.stream("Hi", handlers=[streamed])) == output
    assert join(chain.stream("Hi")) == output

    def runs(collector):
        return sorted(
            (depth, run.name, run.status, json.dumps([run.inputs, run.outputs], sort_keys=True))
            for depth, run in collector.traced_runs[0].walk()
        )

    assert runs(invoked) == runs(streamed)
