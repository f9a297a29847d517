"""What tracing adds to each run of a LangChain program."""

from functools import partial

from benchmarks import sink
from benchmarks.measure import REPEATS, Row, cpu_seconds

CALLS = 100
SENTENCE = "Please explain, step by step, how a tree of runs is built and handed on. "


def chain_program():
    """Four runs: a sequence of prompt, model and parser."""
    from langchain_core.language_models import FakeListChatModel
    from langchain_core.output_parsers import StrOutputParser
    from langchain_core.prompts import ChatPromptTemplate

    prompt = ChatPromptTemplate([("system", "You are an expert."), ("human", "{question}")])
    chain = prompt | FakeListChatModel(responses=[SENTENCE * 4]) | StrOutputParser()
    return lambda number, config: chain.invoke({"question": f"{number}: {SENTENCE}"}, config), 4


def agent_program():
    """Nine runs: a graph that calls a model, a tool and the model again, on a history of 20 messages."""
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult
    from langchain_core.tools import tool
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    class Model(BaseChatModel):
        def _generate(self, messages, stop=None, run_manager=None, **kwargs):
            calls = [] if messages[-1].type == "tool" else [{"id": "c", "name": "search", "args": {"q": "x"}}]
            usage = {"input_tokens": 400, "output_tokens": 20, "total_tokens": 420}
            reply = AIMessage(SENTENCE, tool_calls=calls, usage_metadata=usage)
            return ChatResult(generations=[ChatGeneration(message=reply)])

        @property
        def _llm_type(self):
            return "fake"

    @tool
    def search(q: str) -> str:
        """Search."""
        return SENTENCE * 4

    model, builder = Model(), StateGraph(MessagesState)
    builder.add_node("agent", lambda state: {"messages": [model.invoke(state["messages"])]})
    builder.add_node("tools", ToolNode([search])).add_conditional_edges("agent", tools_condition)
    graph = builder.add_edge(START, "agent").add_edge("tools", "agent").compile()

    def call(number, config):
        history = [(("ai", "user")[turn % 2], f"{number}.{turn}: {SENTENCE * 3}") for turn in range(20)]
        graph.invoke({"messages": history}, config)

    return call, 9


PROGRAMS = {"chain": chain_program, "agent": agent_program}


def per_run(program, config=None, flush=None, delivered=None):
    call, runs = PROGRAMS[program]()
    numbers = iter(range(10**9))

    def work():
        for _ in range(CALLS):
            call(next(numbers), config)
        if flush:
            flush()

    seconds = cpu_seconds(work)
    assert delivered is None or delivered() == (REPEATS + 1) * CALLS * runs, delivered()
    return seconds / CALLS / runs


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


ROWS = [
    Row(
        f"what tracing adds to a run of {title}",
        partial(ours, program),
        {"`LangChainTracer`": partial(theirs, program)},
        5,
        partial(untraced, program),
    )
    for program, title in [("chain", "a LangChain chain"), ("agent", "a LangGraph agent with 20 messages")]
]
