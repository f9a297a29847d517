"""Real LangChain and LangGraph parts that need no service."""

import asyncio
from collections.abc import Callable

from langchain_core.documents import Document
from langchain_core.language_models import LLM, BaseChatModel
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult, GenerationChunk
from langchain_core.retrievers import BaseRetriever
from langgraph.graph import START, MessagesState, StateGraph

import runtree


@runtree.trace
def helper(value=None):
    return value


def nothing():
    pass


class Chat(BaseChatModel):
    name: str = "chat"
    chunks: Callable = lambda: ["Hello ", "there"]
    before: Callable = nothing

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        self.before()
        for chunk in self.chunks():
            yield ChatGenerationChunk(message=AIMessageChunk(chunk) if isinstance(chunk, str) else chunk)

    async def _astream(self, messages, stop=None, run_manager=None, **kwargs):
        for chunk in self._stream(messages):
            await asyncio.sleep(0)
            yield chunk

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        first, *rest = [chunk.message for chunk in self._stream(messages)]
        return ChatResult(generations=[ChatGeneration(message=first + rest if rest else first)])

    @property
    def _llm_type(self):
        return "test"


class Text(LLM):
    name: str = "text"
    before: Callable = nothing

    def _call(self, prompt, stop=None, run_manager=None, **kwargs):
        self.before()
        return "one two"

    def _stream(self, prompt, stop=None, run_manager=None, **kwargs):
        for text in ("one ", "two"):
            yield GenerationChunk(text=text)
            run_manager.on_llm_new_token(text)

    @property
    def _llm_type(self):
        return "test"


class Search(BaseRetriever):
    name: str = "search"
    before: Callable = nothing

    def _get_relevant_documents(self, query, *, run_manager):
        self.before()
        return [Document("alpha", metadata={"page": 1})]


def graph_of(*nodes, name="graph", **options):
    """A graph that runs `nodes` one after another."""
    builder = StateGraph(MessagesState).add_sequence(list(nodes))
    first = nodes[0][0] if isinstance(nodes[0], tuple) else nodes[0].__name__
    return builder.add_edge(START, first).compile(name=name, **options)


HI = {"messages": [("user", "hi")]}


async def read(stream, reader):
    return [event async for event in stream] if reader == "async" else list(stream)


def tokens(events):
    return [event["data"]["chunk"].content for event in events if event["event"] == "on_chat_model_stream"]
