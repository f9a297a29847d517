"""A streamed token, from its source to the reader of the events."""

import asyncio
from functools import partial

from benchmarks.measure import Row, cpu_seconds

TOKENS = 5_000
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


def their_generators(awaits, language="english"):
    from langchain_core.runnables import RunnableLambda

    inner = RunnableLambda(source_of(text(TOKENS, language), awaits))
    root = RunnableLambda(passing_on(RunnableLambda(passing_on(inner.astream)).astream))
    return per_token(lambda: root.astream_events("why?", version="v2"))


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

    async def read():
        assert len([chunk async for chunk in chain.astream({"question": "why?"})]) >= TOKENS

    return cpu_seconds(read, repeats=3) / TOKENS


def row(title, ours, theirs, target, *arguments):
    return Row(title, partial(ours, *arguments), {"`astream_events`": partial(theirs, *arguments)}, target)


ROWS = [
    row("a token through three nested async generators", our_generators, their_generators, 8, False),
    row("a Chinese token through them", our_generators, their_generators, 8, False, "chinese"),
    row("a token through them, where the source awaits", our_generators, their_generators, 5, True),
    row("a token through prompt, model and parser", our_chain, their_chain, 8),
    row("a Chinese token through those", our_chain, their_chain, 8, "chinese"),
    Row(
        "what streaming events adds to a token of LangChain's own chain",
        partial(their_chain_our_stream),
        {"`astream_events`": partial(their_chain)},
        2,
        partial(their_chain_untraced),
    ),
]
