"""A streamed token, from its source to the reader of the events."""

import asyncio
import time
import warnings
from functools import partial

from benchmarks.measure import Row, cpu_seconds

TOKENS = 5_000
LOG_TOKENS = 500  # `astream_log` takes quadratic time
LONG_TOKENS = 100_000
STREAMS = 1_000
WORDS = {"english": ["The ", "quick ", "brown ", "fox "], "chinese": ["你好", "，世界", "这是", "一棵树"]}
MESSAGES = [("system", "You are an expert."), ("human", "{question}")]


def text(count, language="english"):
    return [WORDS[language][number % 4] for number in range(count)]


def source_of(tokens, awaits):
    async def source(question):
        for token in tokens:
            if awaits:
                await asyncio.sleep(0)
            yield token

    return source


def passing_on(inner):
    async def outer(question):
        async for token in inner(question):
            yield token

    return outer


def per_token(open_stream, count=TOKENS):
    async def read():
        chunks = 0
        async for event in open_stream():
            chunks += event["event"].endswith("_stream")
        assert chunks >= 3 * count, chunks

    return cpu_seconds(read, repeats=3) / count


def traced_generators(tokens, awaits=False):
    import runtree

    return runtree.trace(passing_on(runtree.trace(passing_on(runtree.trace(source_of(tokens, awaits))))))


def our_generators(awaits, language="english"):
    import runtree

    root = traced_generators(text(TOKENS, language), awaits)
    return per_token(lambda: runtree.stream_events(root, "why?"))


def runnable_generators(tokens, awaits=False):
    from langchain_core.runnables import RunnableLambda

    inner = RunnableLambda(source_of(tokens, awaits))
    return RunnableLambda(passing_on(RunnableLambda(passing_on(inner.astream)).astream))


def their_generators(awaits, language="english", count=TOKENS):
    root = runnable_generators(text(count, language), awaits)
    return per_token(lambda: root.astream_events("why?", version="v2"), count)


def our_sync_generators():
    import runtree

    def traced(inner):
        return runtree.trace(lambda question: (yield from inner(question)))

    root = traced(traced(traced(lambda question: text(TOKENS))))

    def read():
        events = runtree.stream_events(root, "why?")
        assert sum(event["event"].endswith("_stream") for event in events) == 3 * TOKENS

    return cpu_seconds(read, repeats=3) / TOKENS


async def drain(values, at_least):
    count = 0
    async for _ in values:
        count += 1
    assert count >= at_least, count


def log_token(is_ours):
    if is_ours:
        import runtree

        open_log = partial(runtree.stream_log, traced_generators(text(LOG_TOKENS)))
    else:
        warnings.showwarning = lambda *_: None  # it is deprecated, and LangChain resets the filters
        open_log = runnable_generators(text(LOG_TOKENS)).astream_log
    return cpu_seconds(lambda: drain(open_log("why?"), 3 * LOG_TOKENS), repeats=2) / LOG_TOKENS


def events_of(source, is_ours):
    """A function that opens a stream of one generator's events."""
    if is_ours:
        import runtree

        return partial(runtree.stream_events, runtree.trace(source), "why?")
    from langchain_core.runnables import RunnableLambda

    return partial(RunnableLambda(source).astream_events, "why?", version="v2")


def once(work, source, is_ours):
    """For work that is long enough to need no repeats. `work` returns its own CPU time."""
    asyncio.run(drain(events_of(source_of(text(100), False), is_ours)(), 100))
    return asyncio.run(work(events_of(source, is_ours)))


def long_stream(is_ours):
    async def work(open_stream):
        started = time.process_time()
        await drain(open_stream(), LONG_TOKENS)
        return time.process_time() - started

    return once(work, source_of(text(LONG_TOKENS), False), is_ours) / LONG_TOKENS


def many_streams(is_ours):
    async def work(open_stream):
        started = time.process_time()
        await asyncio.gather(*(drain(open_stream(), 20) for _ in range(STREAMS)))
        return time.process_time() - started

    return once(work, source_of(text(20), True), is_ours) / STREAMS


def leaving_streams(is_ours, count=STREAMS):
    waiting = set()

    async def stalled(question):
        waiting.add(asyncio.current_task())
        try:
            yield "token"
            await asyncio.Event().wait()
        finally:
            waiting.pop()

    async def work(open_stream):
        readers = [asyncio.create_task(drain(open_stream(), 0)) for _ in range(count)]
        while len(waiting) < count:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.1)
        started = time.process_time()
        for reader in readers:
            reader.cancel()
        await asyncio.wait(readers)
        assert not waiting
        return time.process_time() - started

    return once(work, stalled, is_ours) / count


def our_chain(language="english"):
    from runtree.chains import ChatPrompt, FakeChatModel, StrParser

    chain = ChatPrompt.from_messages(MESSAGES) | FakeChatModel([text(TOKENS, language)]) | StrParser()
    return per_token(lambda: chain.stream_events({"question": "why?"}))


def langchain_chain(language):
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessageChunk
    from langchain_core.output_parsers import StrOutputParser
    from langchain_core.outputs import ChatGenerationChunk
    from langchain_core.prompts import ChatPromptTemplate

    tokens = text(TOKENS, language)

    class Model(BaseChatModel):
        async def _astream(self, messages, stop=None, run_manager=None, **kwargs):
            for token in tokens:
                yield ChatGenerationChunk(message=AIMessageChunk(token))

        def _generate(self, messages, stop=None, run_manager=None, **kwargs):
            raise NotImplementedError

        @property
        def _llm_type(self):
            return "fake"

    return ChatPromptTemplate.from_messages(MESSAGES) | Model() | StrOutputParser()


def their_chain(language="english"):
    chain = langchain_chain(language)
    return per_token(lambda: chain.astream_events({"question": "why?"}, version="v2"))


def their_chain_our_stream():
    import runtree

    chain = langchain_chain("english")
    return per_token(lambda: runtree.stream_events(chain, {"question": "why?"}))


def their_chain_untraced():
    chain = langchain_chain("english")

    return cpu_seconds(lambda: drain(chain.astream({"question": "why?"}), TOKENS), repeats=3) / TOKENS


def row(title, ours, theirs, target, *arguments):
    return Row(title, partial(ours, *arguments), {"`astream_events`": partial(theirs, *arguments)}, target)


def both(title, side, peer="`astream_events`"):
    return Row(title, partial(side, True), {peer: partial(side, False)}, 2)


ROWS = [
    row("a token through three nested async generators", our_generators, their_generators, 8, False),
    row("a Chinese token through them", our_generators, their_generators, 8, False, "chinese"),
    row("a token through them, where the source awaits", our_generators, their_generators, 5, True),
    row("a token through prompt, model and parser", our_chain, their_chain, 8),
    row("a Chinese token through those", our_chain, their_chain, 8, "chinese"),
    Row(
        "a token through three nested sync generators, read with `for`",
        partial(our_sync_generators),
        {"`astream_events`": partial(their_generators, False, count=1_000)},  # it streams only async ones
        2,
    ),
    both("a token of `stream_log`, through three generators", log_token, "`astream_log`"),
    both("a token of a 100,000-token stream", long_stream),
    both("a 20-token stream, among 1,000 at once", many_streams),
    both("cancelling a stream, as 1,000 readers leave at once", leaving_streams),
    Row(
        "what streaming events adds to a token of LangChain's own chain",
        partial(their_chain_our_stream),
        {"`astream_events`": partial(their_chain)},
        2,
        partial(their_chain_untraced),
    ),
]
