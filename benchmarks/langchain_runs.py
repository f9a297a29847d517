"""What tracing adds to each run of a LangChain program."""

import itertools
from functools import partial

from benchmarks import sink
from benchmarks.measure import REPEATS, Row, cpu_seconds
from benchmarks.tokens import drain, text

RUNS = 400
STREAMED_CALLS = 15
SENTENCE = "Please explain, step by step, how a tree of runs is built and handed on. "


def chain_program():
    """Four runs: a sequence of prompt, model and parser."""
    from langchain_core.language_models import FakeListChatModel
    from langchain_core.output_parsers import StrOutputParser
    from langchain_core.prompts import ChatPromptTemplate

    prompt = ChatPromptTemplate([("system", "You are an expert."), ("human", "{question}")])
    chain = prompt | FakeListChatModel(responses=[SENTENCE * 4]) | StrOutputParser()
    return lambda number, config: chain.invoke({"question": f"{number}: {SENTENCE}"}, config), 4


def plain_history(number):
    return [(("ai", "user")[turn % 2], f"{number}.{turn}: {SENTENCE * 3}") for turn in range(20)]


def real_history(number):
    """Questions, tool calls, their results and answers, with all that `ChatOpenAI` puts in a reply."""
    from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

    def reply(content, calls, tokens):
        usage = {"input_tokens": tokens, "output_tokens": 20, "total_tokens": tokens + 20}
        usage |= {"input_token_details": {"audio": 0, "cache_read": 128}}
        usage |= {"output_token_details": {"audio": 0, "reasoning": 0}}
        metadata = {
            "token_usage": {"prompt_tokens": tokens, "completion_tokens": 20, "total_tokens": tokens + 20},
            "model_provider": "openai",
            "model_name": "gpt-4o-mini-2024-07-18",
            "system_fingerprint": "fp_560af6e559",
            "id": f"chatcmpl-{number}-{tokens}",
            "finish_reason": "tool_calls" if calls else "stop",
            "logprobs": None,
        }
        more = {"additional_kwargs": {"refusal": None}, "response_metadata": metadata}
        return AIMessage(content, tool_calls=calls, usage_metadata=usage, **more)

    history = []
    for turn in range(5):
        call = {"id": f"call_{number}_{turn}", "name": "search", "args": {"q": f"page {turn}"}}
        history += [
            reply("", [call], 200 + turn * 100),
            ToolMessage(f"{number}.{turn}. {SENTENCE * 3}", tool_call_id=call["id"], name="search"),
            reply(f"{number}.{turn}: {SENTENCE * 3}", [], 250 + turn * 100),
            HumanMessage(f"{number}.{turn}? {SENTENCE}"),
        ]
    return history


def agent_graph(is_async=False):
    """Nine runs: a graph that calls a model, a tool and the model again. An async model streams."""
    from langchain_core.language_models import BaseChatModel
    from langchain_core.language_models.chat_models import agenerate_from_stream
    from langchain_core.messages import AIMessage, AIMessageChunk
    from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
    from langchain_core.tools import tool
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    def beside_text(messages):
        calls = [] if messages[-1].type == "tool" else [{"id": "c", "name": "search", "args": {"q": "x"}}]
        usage = {"input_tokens": 400, "output_tokens": 20, "total_tokens": 420}
        return {"tool_calls": calls, "usage_metadata": usage}

    class Model(BaseChatModel):
        def _generate(self, messages, stop=None, run_manager=None, **kwargs):
            reply = AIMessage(SENTENCE, **beside_text(messages))
            return ChatResult(generations=[ChatGeneration(message=reply)])

        async def _astream(self, messages, stop=None, run_manager=None, **kwargs):
            for token in text(20):
                yield ChatGenerationChunk(message=AIMessageChunk(token))
            yield ChatGenerationChunk(message=AIMessageChunk("", **beside_text(messages)))

        async def _agenerate(self, messages, stop=None, run_manager=None, **kwargs):
            return await agenerate_from_stream(self._astream(messages))

        @property
        def _llm_type(self):
            return "fake"

    @tool
    def search(q: str) -> str:
        """Search."""
        return SENTENCE * 4

    def ask(state):
        return {"messages": [model.invoke(state["messages"])]}

    async def ask_async(state):
        return {"messages": [await model.ainvoke(state["messages"])]}

    model, builder = Model(), StateGraph(MessagesState)
    builder.add_node("agent", ask_async if is_async else ask)
    builder.add_node("tools", ToolNode([search])).add_conditional_edges("agent", tools_condition)
    return builder.add_edge(START, "agent").add_edge("tools", "agent").compile()


def agent_program(history):
    graph = agent_graph()
    return lambda number, config: graph.invoke({"messages": history(number)}, config), 9


PROGRAMS = {
    "chain": chain_program,
    "agent": partial(agent_program, plain_history),
    "real agent": partial(agent_program, real_history),
}


def per_run(program, config=None, flush=None, delivered=None):
    call, runs = PROGRAMS[program]()
    numbers, calls = itertools.count(), RUNS // runs

    def work():
        for _ in range(calls):
            call(next(numbers), config)
        if flush:
            flush()

    seconds = cpu_seconds(work)
    assert delivered is None or delivered() == (REPEATS + 1) * calls * runs, delivered()
    return seconds / calls / runs


def streamed_agent(way):
    """A call of the agent, whose model streams 40 tokens in all."""
    graph, numbers = agent_graph(is_async=True), itertools.count()
    if way == "stream_events":
        import runtree

        open_stream = partial(runtree.stream_events, graph)
    else:
        open_stream = getattr(graph, way)

    async def work():
        for _ in range(STREAMED_CALLS):
            await drain(open_stream({"messages": real_history(next(numbers))}), 3 if way == "astream" else 58)

    return cpu_seconds(work) / STREAMED_CALLS


def untraced(program):
    return per_run(program)


def ours(program):
    import runtree

    with sink.running() as address:
        runtree.configure(handlers=[sink.exporter("LangSmithTracer", address)])
        return per_run(program, None, runtree.flush, partial(sink.count, address))


def theirs(program):
    from langchain_core.tracers import LangChainTracer
    from langsmith import Client

    with sink.running() as address:
        client = Client(api_url=address, api_key="local")
        config = {"callbacks": [LangChainTracer(client=client)]}
        return per_run(program, config, client.flush, partial(sink.count, address))


TITLES = {
    "chain": "a LangChain chain",
    "agent": "a LangGraph agent with 20 messages",
    "real agent": "that agent, where the messages have metadata, usage and tool calls",
}
ROWS = [
    *(
        Row(
            f"what tracing adds to a run of {title}",
            partial(ours, program),
            {"`LangChainTracer`": partial(theirs, program)},
            5,
            partial(untraced, program),
        )
        for program, title in TITLES.items()
    ),
    Row(
        "what streaming events adds to a call of that agent",
        partial(streamed_agent, "stream_events"),
        {"`astream_events`": partial(streamed_agent, "astream_events")},
        2,
        partial(streamed_agent, "astream"),
    ),
]
