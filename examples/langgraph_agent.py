"""A LangGraph agent with tools, a subgraph and a pause for approval. It knows nothing of runtree.

pip install langgraph
runtree run examples/langgraph_agent.py
"""

from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, interrupt


def reply(text, input_tokens, output_tokens, tool_calls=()):
    usage = {"input_tokens": input_tokens, "output_tokens": output_tokens}
    usage["total_tokens"] = input_tokens + output_tokens
    return AIMessage(text, tool_calls=list(tool_calls), usage_metadata=usage)


model = FakeMessagesListChatModel(
    name="model",
    responses=[
        reply("", 30, 12, [{"id": "call_1", "name": "find_order", "args": {"number": 17}}]),
        reply("Order 17 arrived broken, so I will refund $40.", 58, 14),
    ],
)


@tool
def find_order(number: int) -> str:
    """Look up an order."""
    return f"Order {number}: a teapot, $40, reported broken"


def agent(state):
    return {"messages": [model.invoke(state["messages"])]}


def approve(state):
    return {"messages": [("user", interrupt("Refund $40?"))]}


def pay(state):
    return {"messages": [("assistant", "The refund is on its way.")]}


refund = StateGraph(MessagesState).add_sequence([approve, pay]).add_edge(START, "approve")

support = StateGraph(MessagesState)
support.add_node(agent)
support.add_node("tools", ToolNode([find_order]))
support.add_node("refund", refund.compile(name="refund_graph"))
support.add_edge(START, "agent")
support.add_conditional_edges("agent", tools_condition, {"tools": "tools", "__end__": "refund"})
support.add_edge("tools", "agent")
graph = support.compile(checkpointer=InMemorySaver(), name="support")

if __name__ == "__main__":
    config = {"configurable": {"thread_id": "1"}}
    paused = graph.invoke({"messages": [("user", "My order 17 is broken.")]}, config)
    print(paused["__interrupt__"][0].value)
    print(graph.invoke(Command(resume="Yes."), config)["messages"][-1].content)
