"""A LangGraph app that knows nothing of runtree. Variables alone say where its traces go."""

import asyncio

from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langchain_core.tracers.langchain import wait_for_all_tracers
from langchain_openai import ChatOpenAI, OpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt


@tool
def weather(city: str) -> str:
    """The weather in a city."""
    return f"Sunny in {city}"


class Shelf(BaseRetriever):
    def _get_relevant_documents(self, query):
        return [Document(f"All about {query}", metadata={"page": 3})]


def approve(state):
    return {"messages": [interrupt("May I?")]}


async def give_up():
    started = asyncio.Event()

    async def wait(_):
        started.set()
        await asyncio.Event().wait()

    task = asyncio.create_task(RunnableLambda(wait).ainvoke("x"))
    await started.wait()
    task.cancel()
    await asyncio.wait([task])


model = ChatOpenAI(model="gpt-4o", stream_usage=True)
agent = create_agent(model, [weather], system_prompt="Be brief.", name="forecaster")
config = {"configurable": {"thread_id": "chat-1"}, "metadata": {"user_id": "ada"}, "tags": ["beta"]}
for _ in agent.stream({"messages": [("user", "Weather in Oslo?")]}, config, stream_mode="messages"):
    pass

prompt = ChatPromptTemplate.from_messages([("user", "Use {notes}")])
({"notes": Shelf()} | prompt | model).with_config(run_name="answer").invoke("owls")
OpenAI(model="gpt-3.5-turbo-instruct").invoke("Say hello")

graph = StateGraph(MessagesState).add_node(approve).add_edge(START, "approve")
graph.compile(checkpointer=InMemorySaver(), name="review").invoke({"messages": []}, config)

asyncio.run(give_up())
wait_for_all_tracers()
