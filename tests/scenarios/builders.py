"""Builds a scenario's nodes from runtree's own steps, and from LangChain's runnables."""

from langchain_core.callbacks import dispatch_custom_event
from langchain_core.documents import Document
from langchain_core.language_models import LLM, BaseChatModel
from langchain_core.messages import AIMessageChunk
from langchain_core.output_parsers import StrOutputParser
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult, GenerationChunk
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableGenerator, RunnableLambda, RunnableParallel, RunnableSequence
from langchain_core.tools import StructuredTool

import runtree
from runtree.chains import ChatPrompt, FakeChatModel, Parallel, Sequence, Step, StrParser


def apply_ops(node, value, build, emit):
    for op in node.get("ops", []):
        match op:
            case {"op": "upper"}:
                value = value.upper()
            case {"op": "append", "text": text}:
                value += text
            case {"op": "const", "value": value}:
                pass
            case {"op": "get", "key": key}:
                value = value[key]
            case {"op": "wrap", "key": key}:
                value = {key: value}
            case {"op": "content"}:
                value = value.content
            case {"op": "raise", "message": message}:
                raise ValueError(message)
            case {"op": "emit", "name": name, "data": data}:
                emit(name, data)
            case {"op": "call", "node": child}:
                value = list(build(child).stream(value)) if op.get("stream") else build(child).invoke(value)
            case _:
                raise AssertionError(f"unknown op {op}")
    return value


def chunks_of(node):
    yield from node["chunks"]
    if "error" in node:
        raise ValueError(node["error"])


def own(node):
    options = {
        "name": node.get("name", node["kind"]),
        "tags": node.get("tags"),
        "metadata": node.get("metadata"),
    }

    def call(value):
        return apply_ops(node, value, own, runtree.event)

    def generate(value):
        yield from chunks_of(node)

    match node["kind"]:
        case "lambda":
            return Step(call, **options)
        case "tool":
            return Step(call, run_type="tool", **options)
        case "generator":
            return Step(generate, **options)
        case "llm":
            return Step(generate, run_type="llm", **options)
        case "retriever":
            return Step(lambda query: node["documents"], run_type="retriever", **options)
        case "chat_model":
            failure = [ValueError(node["error"])] if "error" in node else []
            return FakeChatModel([node["chunks"] + failure], **options)
        case "prompt":
            return ChatPrompt.from_messages(node["messages"], **options)
        case "parser":
            return StrParser(**options)
        case "sequence":
            return Sequence(*map(own, node["steps"]), **options)
        case "parallel":
            return Parallel({key: own(branch) for key, branch in node["branches"].items()}, **options)
    raise AssertionError(f"unknown kind {node['kind']}")


class ScriptedChatModel(BaseChatModel):
    node: dict

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        for number, chunk in enumerate(chunks_of(self.node), 1):
            chunk = {"content": chunk} if isinstance(chunk, str) else chunk
            is_last = number == len(self.node["chunks"]) and "error" not in self.node
            message = AIMessageChunk(
                chunk["content"],
                usage_metadata=chunk.get("usage"),
                chunk_position="last" if is_last else None,
            )
            yield ChatGenerationChunk(message=message)

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        first, *rest = [chunk.message for chunk in self._stream(messages)]
        return ChatResult(generations=[ChatGeneration(message=first + rest if rest else first)])

    @property
    def _llm_type(self):
        return "scripted"


class ScriptedLLM(LLM):
    node: dict

    def _call(self, prompt, stop=None, run_manager=None, **kwargs):
        return "".join(chunks_of(self.node))

    def _stream(self, prompt, stop=None, run_manager=None, **kwargs):
        for text in chunks_of(self.node):
            run_manager.on_llm_new_token(text, chunk=GenerationChunk(text=text))
            yield GenerationChunk(text=text)

    @property
    def _llm_type(self):
        return "scripted"


class ScriptedRetriever(BaseRetriever):
    documents: list

    def _get_relevant_documents(self, query, *, run_manager):
        return [Document(**document) for document in self.documents]


def langchain(node):
    config = {key: node[key] for key in ("tags", "metadata") if key in node}
    return _unconfigured(node).with_config(run_name=node.get("name", node["kind"]), **config)


def _unconfigured(node):
    def call(value):
        return apply_ops(node, value, langchain, dispatch_custom_event)

    def generate(inputs):
        yield from chunks_of(node)

    async def agenerate(inputs):
        for chunk in chunks_of(node):
            yield chunk

    match node["kind"]:
        case "lambda":
            return RunnableLambda(call)
        case "tool":
            return StructuredTool.from_function(lambda q: call({"q": q}), name="tool", description="A tool.")
        case "generator":
            return RunnableGenerator(generate, agenerate)
        case "llm":
            return ScriptedLLM(node=node)
        case "retriever":
            return ScriptedRetriever(documents=node["documents"])
        case "chat_model":
            return ScriptedChatModel(node=node)
        case "prompt":
            return ChatPromptTemplate.from_messages([tuple(pair) for pair in node["messages"]])
        case "parser":
            return StrOutputParser()
        case "sequence":
            return RunnableSequence(*map(langchain, node["steps"]))
        case "parallel":
            return RunnableParallel({key: langchain(branch) for key, branch in node["branches"].items()})
    raise AssertionError(f"unknown kind {node['kind']}")
