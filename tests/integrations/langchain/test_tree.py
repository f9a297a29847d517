"""LangChain's runs in the tree, and nested either way round with `@trace`."""

import asyncio
import gc
import threading
import uuid
import weakref

import pytest
from langchain_core.callbacks import dispatch_custom_event
from langchain_core.messages import AIMessageChunk
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool

import runtree
from tests.integrations.langchain.parts import Chat, Search, Text, helper
from tests.support import run_program, shapes

KEY = "sk-proj-" + "a1B2" * 8


def named(name, function):
    return RunnableLambda(function, name=name)


def pipeline():
    return (ChatPromptTemplate([("user", "{q}")]) | Chat() | StrOutputParser()).with_config(
        run_name="pipeline"
    )


PIPELINE = ("pipeline", ["ChatPromptTemplate", "chat", "StrOutputParser"])


def test_types_and_shapes(collector):
    pipeline().invoke({"q": "hi"})
    Text().invoke("count")
    Search().invoke("what")

    assert [(run.run_type, run.inputs, run.outputs) for run in collector.find()] == [
        ("chain", {"q": "hi"}, {"output": "Hello there"}),
        ("prompt", {"q": "hi"}, {"messages": [{"role": "user", "content": "hi"}]}),
        (
            "chat_model",
            {"messages": [{"role": "user", "content": "hi"}]},
            {"role": "assistant", "content": "Hello there"},
        ),
        ("parser", {"role": "assistant", "content": "Hello there"}, {"output": "Hello there"}),
        ("llm", {"prompt": "count"}, {"output": "one two"}),
        ("retriever", {"query": "what"}, {"documents": [{"page_content": "alpha", "metadata": {"page": 1}}]}),
    ]


def test_a_run_keeps_langchains_id(collector):
    run_id = uuid.uuid7()
    named("step", str).invoke(1, {"run_id": run_id})
    assert collector.traced_runs[0].id == str(run_id)


@pytest.mark.parametrize("method", ["invoke", "ainvoke", "stream", "astream"])
async def test_nests_both_ways_at_any_depth(collector, method):
    @runtree.trace
    def middle(value):
        return pipeline().invoke({"q": value})

    outer = named("outer", lambda value: (middle(value), helper()))

    @runtree.trace
    async def root():
        result = getattr(outer, method)("hi")
        if method == "ainvoke":
            await result
        elif method == "stream":
            list(result)
        elif method == "astream":
            [chunk async for chunk in result]
        helper()

    await root()
    assert shapes(collector) == [("root", [("outer", [("middle", [PIPELINE]), "helper"]), "helper"])]


def test_a_config_passed_by_hand_does_not_skip_a_traced_function(collector):
    @runtree.trace(hide=["config"])
    def middle(config):
        return Chat().invoke("hi", config)

    named("outer", lambda value, config: middle(config)).invoke(1)
    assert shapes(collector) == [("outer", [("middle", ["chat"])])]


def test_a_config_passed_to_a_bare_thread_names_the_parent(collector):
    def spawn(value, config):
        thread = threading.Thread(target=Chat().invoke, args=("hi", config))
        thread.start()
        thread.join()

    named("outer", spawn).invoke(1)
    assert shapes(collector) == [("outer", ["chat"])]


@pytest.mark.parametrize("method", ["invoke", "ainvoke"])
@pytest.mark.parametrize("part", [Chat, Text, Search])
async def test_traced_calls_inside_a_model_or_retriever(collector, part, method):
    with runtree.span("root"):
        for _ in range(2):
            result = getattr(part(name="part", before=helper), method)("hi")
            if method == "ainvoke":
                await result
        helper()
    assert shapes(collector) == [("root", [("part", ["helper"]), ("part", ["helper"]), "helper"])]


def test_traced_calls_inside_a_tool(collector):
    @tool
    def search(query: str) -> str:
        """Search."""
        runtree.current_run().add_metadata({"index": "main"})
        return helper(query)

    search.invoke({"type": "tool_call", "id": "call_1", "name": "search", "args": {"query": "x"}})
    [run] = collector.traced_runs
    assert shapes(collector) == [("search", ["helper"])]
    assert (run.inputs, run.metadata["index"]) == ({"query": "x"}, "main")
    assert run.outputs == {"role": "tool", "content": "x", "name": "search", "tool_call_id": "call_1"}


@pytest.mark.parametrize(("make", "value"), [(Chat, "hi"), (Text, "hi"), (pipeline, {"q": "hi"})])
def test_calls_between_chunks_are_not_children_of_the_stream(collector, make, value):
    with runtree.span("root"):
        for _ in make().stream(value):
            helper()
    [root] = collector.traced_runs
    assert {run.parent_run_id for run in collector.find("helper")} == {root.id}


@pytest.mark.parametrize("method", ["batch", "abatch"])
async def test_batch_items_are_siblings(collector, method):
    chain = (named("first", helper) | Chat()).with_config(run_name="item")
    with runtree.span("root"):
        result = getattr(chain, method)(["a", "b", "c"])
        if method == "abatch":
            await result
    assert shapes(collector) == [("root", [("item", [("first", ["helper"]), "chat"])] * 3)]
    for item in collector.find("item"):
        assert item.child_runs[0].child_runs[0].inputs == {"value": item.inputs["input"]}


def test_prompts_of_one_generate_call_are_siblings(collector):
    with runtree.span("root"):
        Text().batch(["a", "b"])
        helper()
    assert shapes(collector) == [("root", ["text", "text", "helper"])]


def test_runs_that_langchain_never_ends_are_cancelled(collector):
    def fail():
        raise ValueError("no")

    with pytest.raises(ValueError, match="no"):
        Chat(before=fail).generate([[], []])
    gc.collect()
    assert [run.status for run in collector.traced_runs] == ["error", "cancelled"]


async def test_a_child_that_starts_after_its_parent_ended(collector):
    go, tasks = asyncio.Event(), []

    async def late():
        await go.wait()
        helper()
        await Chat().ainvoke("hi")

    async def spawn(value):
        tasks.append(asyncio.create_task(late()))

    await named("parent", spawn).ainvoke(1)
    gc.collect()
    go.set()
    await tasks[0]
    assert shapes(collector) == [("parent", ["helper", "chat"])]


def test_finished_runs_are_let_go():
    seen = []

    class Watcher(runtree.CallbackHandler):
        def on_end(self, run):
            seen.append(weakref.ref(run))

    with runtree.tracing(handlers=[Watcher()]):
        pipeline().invoke({"q": "hi"})
        list(pipeline().stream({"q": "hi"}))
    gc.collect()
    assert [reference() for reference in seen] == [None] * 8


def test_tags_and_metadata_pass_through_both_kinds_of_run(collector):
    @runtree.trace(tags=["middle"], metadata={"k": "middle"})
    def middle(value):
        return named("inner", str).invoke(value)

    with runtree.tracing(tags=["block"], user_id="u1"):
        (named("outer", middle) | str).invoke(1, {"tags": ["call"], "metadata": {"k": "call"}})
    [inner] = collector.find("inner")
    assert inner.tags == ["block", "call", "middle"]
    assert (inner.metadata["k"], inner.metadata["user_id"]) == ("middle", "u1")


def test_a_block_inside_a_runnable_applies(collector):
    own = runtree.RunCollector()

    def step(value):
        with runtree.tracing(enabled=False):
            pipeline().invoke({"q": "private"})
        with runtree.tracing(handlers=[own]):
            Chat().invoke("hi")

    named("step", step).invoke(1)
    assert (shapes(collector), shapes(own)) == ([("step", ["chat"])], ["chat"])


def test_an_error_is_marked_where_it_began(collector):
    def fail(value):
        raise ValueError(f"bad key {KEY}")

    with pytest.raises(ValueError, match=KEY):
        (named("fine", str) | named("bad", fail)).invoke({"api_key": "hunter2"})
    assert [(run.name, run.error.origin) for run in collector.find(status="error")] == [
        ("RunnableSequence", False),
        ("bad", True),
    ]
    recorded = str(collector.traced_runs[0].to_dict())
    assert KEY not in recorded
    assert "hunter2" not in recorded


def test_custom_events_of_both_kinds(collector):
    def step(value):
        dispatch_custom_event("theirs", {"n": 1})
        runtree.event("ours", {"n": 2})

    named("step", step).invoke(1)
    events = collector.traced_runs[0].events
    assert [(event.name, event.data) for event in events if "data" in event] == [
        ("theirs", {"n": 1}),
        ("ours", {"n": 2}),
    ]


def usage_chunks(counts):
    def chunks():
        for given, made in counts:
            usage = {"input_tokens": given, "output_tokens": made, "total_tokens": given + made}
            yield AIMessageChunk("x", usage_metadata=usage)

    return chunks


@pytest.mark.parametrize(
    "counts", [[(10, made) for made in range(1, 6)], [(10, 0), (0, 2), (0, 3)]], ids=["totals", "deltas"]
)
def test_streamed_usage_counts_once(collector, counts):
    list((Chat(chunks=usage_chunks(counts)) | StrOutputParser()).stream("hi"))
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    [model] = collector.find("chat")
    assert model.usage == model.outputs["usage"] == collector.traced_runs[0].total_usage == usage


@pytest.mark.parametrize("way", ["invoke", "stream"])
def test_usage_of_all_zeros_is_unknown(collector, way):
    list(getattr(Chat(chunks=usage_chunks([(0, 0)])), way)("hi", model="gpt-4o-mini"))
    [run] = collector.traced_runs
    assert (run.model, run.usage, run.outputs.get("usage")) == ("gpt-4o-mini", None, None)


@pytest.mark.parametrize(("way", "count"), [("invoke", 1), ("stream", 2)])
@pytest.mark.parametrize(
    ("asked", "model", "dollars"),
    [
        ({}, "gpt-4o-mini", 0.15),
        ({"model": "my-deployment"}, "gpt-4o-mini", 0.15),
        ({"model": "gpt-4o"}, "gpt-4o", 2.5),
    ],
)
def test_a_reply_names_a_model_that_had_no_name_or_price(collector, way, count, asked, model, dollars):
    usage = {"input_tokens": 1000, "output_tokens": 0, "total_tokens": 1000}
    chunk = AIMessageChunk("x", usage_metadata=usage, response_metadata={"model_name": "gpt-4o-mini"})
    list(getattr(Chat(chunks=lambda: [chunk.model_copy() for _ in range(count)]), way)("hi", **asked))
    [run] = collector.traced_runs
    assert (run.model, run.usage["cost"]) == (model, pytest.approx(dollars / 1000))


async def test_a_call_may_choose_its_model(collector):
    assert await Text().ainvoke("hi", model="small") == "one two"
    assert (await Chat().bind(model="large").ainvoke("hi")).content == "Hello there"
    assert [run.model for run in collector.traced_runs] == ["small", "large"]


def test_a_model_with_no_usage_reports_none(collector):
    model = Chat()
    list(model.stream("hi"))
    assert collector.traced_runs[0].usage is None


def test_streamed_tool_calls_are_parsed_once_whole(collector):
    def chunks():
        yield AIMessageChunk("", tool_call_chunks=[{"id": "c1", "name": "add", "args": '{"a"', "index": 0}])
        yield AIMessageChunk("", tool_call_chunks=[{"id": None, "name": None, "args": ": 1}", "index": 0}])

    list(Chat(chunks=chunks).stream("hi"))
    assert collector.traced_runs[0].outputs["tool_calls"] == [
        {"id": "c1", "name": "add", "arguments": {"a": 1}}
    ]


def test_leaving_a_models_stream_cancels_it_with_the_partial_output(collector):
    for _ in Chat().stream("hi"):
        break
    [run] = collector.traced_runs
    assert (run.status, run.outputs["content"]) == ("cancelled", "Hello ")


def test_leaving_a_chains_stream_cancels_it_though_langchain_drains_its_model(collector):
    for _ in (Chat(chunks=usage_chunks([(10, 1), (10, 2)])) | StrOutputParser()).stream("hi"):
        break
    assert [run.status for run in collector.find()] == ["cancelled", "ok", "cancelled"]
    assert collector.traced_runs[0].total_usage["total_tokens"] == 12


async def test_a_cancelled_task(collector):
    started = asyncio.Event()

    async def wait(value):
        started.set()
        await asyncio.Event().wait()

    task = asyncio.create_task((named("fine", str) | named("wait", wait)).ainvoke(1))
    await started.wait()
    task.cancel()
    await asyncio.wait([task])
    assert [run.status for run in collector.find()] == ["cancelled", "ok", "cancelled"]


async def test_concurrent_requests_stay_apart():
    async def request(number):
        own = runtree.RunCollector()
        with runtree.tracing(handlers=[own]):
            await pipeline().ainvoke({"q": str(number)})
        return [root.inputs for root in own.traced_runs], len(own.find())

    results = await asyncio.gather(*map(request, range(200)))
    assert results == [([{"q": str(number)}], 4) for number in range(200)]


async def test_an_async_root_awaits_async_hooks():
    heard = []

    async def on_end(run):
        await asyncio.sleep(0.01)
        heard.append((len(run.child_runs), asyncio.get_running_loop()))

    with runtree.tracing(handlers=[runtree.RootListenersTracer(on_end=on_end)]):
        await pipeline().ainvoke({"q": "hi"})
    assert heard == [(3, asyncio.get_running_loop())]


def test_typed_hooks_and_a_failing_handler():
    heard = []

    class Tracer(runtree.BaseTracer):
        def on_llm_new_token(self, run, text):
            heard.append(text)

        def persist_run(self, run):
            raise RuntimeError("down")

    with runtree.tracing(handlers=[Tracer()]):
        assert "".join(pipeline().stream({"q": "hi"})) == "Hello there"
    assert heard == ["Hello ", "there"]


def test_an_invoked_model_streams_only_for_a_stream():
    chunks = []

    class Listener(runtree.CallbackHandler):
        def on_chunk(self, run, chunk):
            chunks.append(chunk)

    with runtree.tracing(handlers=[Listener()]):
        Chat().invoke("hi")
    assert chunks == []


def test_what_a_handler_calls_is_not_traced(collector):
    with runtree.tracing(handlers=[runtree.RootListenersTracer(on_end=lambda run: Chat().invoke("judge"))]):
        named("step", str).invoke(1)
    assert shapes(collector) == ["step"]


ATTACH = "import runtree; runtree.configure(handlers=[runtree.ConsoleTracer()])"


@pytest.mark.parametrize(
    "first",
    [
        ATTACH,
        f"{ATTACH}; import langchain_core.tracers.context",
        f"{ATTACH}; import langgraph.graph",
        f"from langchain_core.runnables import RunnableLambda; RunnableLambda(str).invoke(1); {ATTACH}",
    ],
)
def test_any_order_of_imports(tmp_path, first):
    source = f"{first}\nfrom langchain_core.runnables import RunnableLambda\n"
    result = run_program(tmp_path, source + "RunnableLambda(str, name='step').invoke(1)")
    assert result.stderr.startswith("[chain/start] [1:chain:step]")
    assert "runtree:" not in result.stderr


def test_langchain_is_neither_imported_nor_touched_without_need(tmp_path):
    source = """
        import sys
        import runtree
        with runtree.tracing(handlers=[runtree.RunCollector()]):
            list(runtree.stream_events(lambda: 1))
        print([name for name in sys.modules if name.startswith(("langchain", "langgraph", "langsmith"))])
    """
    assert run_program(tmp_path, source).stdout == "[]\n"
    source = """
        import runtree
        from langchain_core.runnables import RunnableLambda
        print(RunnableLambda(lambda value, config: config["callbacks"].handlers).invoke(1))
    """
    assert run_program(tmp_path, source).stdout == "[]\n"


def test_an_exception_that_is_marked_as_a_pause_ends_its_run_so(collector):
    class Paused(Exception):
        ls_run_status = "interrupted"

    def pause(_):
        raise Paused("for a person")

    with pytest.raises(Paused):
        RunnableLambda(pause).invoke(1)
    assert [run.status for run in collector.traced_runs] == ["interrupted"]
