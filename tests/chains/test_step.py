import asyncio
import contextvars
import json
import threading

import pytest

import runtree
from runtree.chains import FakeChatModel, Step, StrParser
from tests.chains.calling import chunks_of, open_stream, output_of
from tests.stream.reading import PATIENCE, close, read, statuses, take, until
from tests.support import run_program, shapes


@runtree.trace
def inner(text):
    return text.upper()


def plain(text):
    return inner(text) + "!"


async def coroutine(text):
    await asyncio.sleep(0)
    return inner(text) + "!"


def generator(text):
    yield inner(text)
    yield "!"


async def async_generator(text):
    await asyncio.sleep(0)
    yield inner(text)
    yield "!"


def returns_coroutine(text):
    return coroutine(text)


KINDS = [plain, coroutine, generator, async_generator, returns_coroutine]


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize("function", KINDS)
async def test_any_function_is_one_step_in_any_chain(function, traced, way, collector):
    chain = Step(str.strip) | (runtree.trace(function) if traced else function)
    assert await output_of(chain, " hi ", way) == "HI!"
    assert shapes(collector) == [("Sequence", ["strip", (function.__name__, ["inner"])])]
    [step] = collector.find(name=function.__name__)
    assert (step.inputs, step.outputs) == ({"input": "hi"}, {"output": "HI!"})


@pytest.mark.parametrize("function", KINDS)
async def test_a_steps_exception_reaches_the_caller(function, way, collector):
    with pytest.raises(AttributeError, match="upper"):
        await output_of(Step(function) | len, None, way)
    assert statuses(collector) == dict.fromkeys(["Sequence", function.__name__, "inner"], "error")


async def test_a_value_passes_from_step_to_step_as_it_is(way):
    value = object()
    assert await output_of(Step(lambda given: given) | (lambda given: given), value, way) is value


@pytest.mark.parametrize("function", [plain, coroutine, returns_coroutine])
async def test_each_calls_the_function_on_every_chunk(function, reader):
    chain = FakeChatModel(["a b"]) | StrParser() | Step(function, each=True)
    assert await chunks_of(chain, "q", reader) == ["A !", "B!"]
    assert chain.invoke("q") == "A B!"


def test_a_traced_method_lends_its_options(collector):
    class Index:
        @runtree.trace(name="find", run_type="retriever", tags=["a"], metadata={"k": 1, "j": 1})
        def search(self, query):
            return [query]

    Step(Index().search, tags=["b"], metadata={"j": 2}).invoke("q")
    [run] = collector.traced_runs
    assert (run.name, run.tags, run.metadata) == ("find", ["a", "b"], {"k": 1, "j": 2})
    assert (run.inputs, run.outputs, run.child_runs) == ({"query": "q"}, {"documents": ["q"]}, [])


@pytest.mark.parametrize(
    "wrap",
    [Step, lambda step: Step(step) | str, lambda step: Step({"a": step, "b": step})],
    ids=["alone", "sequence", "parallel"],
)
async def test_a_hidden_input_stays_hidden(wrap, collector):
    @runtree.trace(hide=["patient"])
    def measure(patient):
        return len(patient)

    events = await read(wrap(measure).stream_events("Jane Doe"))
    assert "Jane" not in json.dumps([events, collector.traced_runs[0].to_dict()])


async def test_a_hidden_input_that_arrives_in_chunks_stays_hidden(reader, collector):
    step = Step(runtree.trace(lambda text: 1, name="count", hide=["text"]), each=True)
    assert await chunks_of(Step(generator) | step, "hi", reader) == [1, 1]
    assert collector.find(name="count")[0].inputs == {}


@pytest.mark.parametrize("function", [plain, generator])
async def test_a_function_can_be_a_chat_model(function, way, collector):
    model = Step(function, run_type="chat_model")
    assert await output_of(model, "hi", way) == {"role": "assistant", "content": "HI!"}
    assert collector.traced_runs[0].inputs == {"messages": [{"role": "user", "content": "hi"}]}


@pytest.mark.parametrize("yields", [False, True])
async def test_a_sync_step_does_not_block_the_loop(yields):
    loop = asyncio.get_running_loop()

    def blocks(value):
        return asyncio.run_coroutine_threadsafe(coroutine(value), loop).result(PATIENCE)

    def blocks_and_yields(value):
        yield blocks(value)

    assert await Step(blocks_and_yields if yields else blocks).ainvoke("a") == "A!"


async def test_a_generator_keeps_its_task_thread_and_context(way):
    variable = contextvars.ContextVar("variable")

    def on_thread(_):
        thread = threading.current_thread()
        with variable.set(1):
            for _ in range(3):
                yield str(threading.current_thread() is thread)

    async def in_task(_):
        task = asyncio.current_task()
        with variable.set(1):
            for _ in range(3):
                yield str(asyncio.current_task() is task)

    for function in (on_thread, in_task):
        assert await output_of(Step(function), None, way) == "True" * 3


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_generator_is_lazy_and_is_closed_with_the_stream(is_async, reader):
    log = []

    def counts(_):
        try:
            for number in range(9):
                log.append(number)
                yield number
        finally:
            log.append("closed")

    async def acounts(value):
        for number in counts(value):
            yield number

    stream = open_stream(Step(acounts if is_async else counts), None, reader)
    assert log == []
    assert [await take(stream, reader), await take(stream, reader)] == [0, 1]
    await close(stream, reader)
    assert log == [0, 1, "closed"]


async def test_cancellation_does_not_wait_for_a_blocked_generator(collector):
    release, log = threading.Event(), []

    def blocked(_):
        try:
            log.append("begun")
            yield release.wait(PATIENCE)
        finally:
            log.append("closed")

    task = asyncio.create_task(Step(blocked).ainvoke(None))
    await until(lambda: log)
    task.cancel()
    await asyncio.wait([task])
    assert (log, statuses(collector)) == (["begun"], {"blocked": "cancelled"})
    release.set()
    await until(lambda: log == ["begun", "closed"])


def test_a_program_exits_with_chains_half_read(tmp_path):
    program = """
        from runtree.chains import Step

        async def forever(_):
            while True:
                yield "x"

        def sync_forever(_):
            while True:
                yield "x"

        streams = [Step(step).stream(0) for step in (forever, {"a": sync_forever}, {"a": forever})]
        print([next(stream) for stream in streams])
    """
    result = run_program(tmp_path, program, timeout=30)
    assert (result.stdout, result.stderr) == ("['x', {'a': 'x'}, {'a': 'x'}]\n", "")


def test_ctrl_c_cancels_an_async_step_of_a_sync_call(tmp_path):
    program = """
        import asyncio, signal, threading
        from runtree.chains import Step

        async def slow(_):
            try:
                await asyncio.sleep(0.05)
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                await asyncio.Event().wait()
            finally:
                print("closed")

        try:
            Step(slow).invoke(0)
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_program(tmp_path, program, timeout=30).stdout == "closed\ninterrupted\n"


def test_the_parser_reads_text_and_messages():
    assert [StrParser().invoke(value) for value in ("a", {"content": "a"}, {"usage": {}})] == ["a", "a", ""]
    with pytest.raises(TypeError, match=r"needs text or a message.*int"):
        StrParser().invoke(3)


@pytest.mark.parametrize(
    ("step", "options", "message"),
    [
        ("text", {}, r"'text' cannot be a step; use a function"),
        (plain, {"name": 3}, r"name=3.*string"),
        (plain, {"run_type": "agent"}, r"run_type='agent'.*chat_model"),
        (plain, {"tags": "a"}, r"tags='a'.*list"),
        (plain, {"metadata": []}, r"metadata=\[\].*dict"),
        (plain, {"each": "yes"}, r"each='yes'.*True"),
        (generator, {"each": True}, r"each=True.*generator yields; leave it out"),
        (StrParser(), {"each": True}, r"each=True.*StrParser.*leave it out"),
        (StrParser(), {"name": 3}, r"^name=3.*string"),
    ],
)
def test_a_wrong_option_raises_at_once(step, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Step(step, **options)
