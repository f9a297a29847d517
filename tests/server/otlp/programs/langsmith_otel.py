"""LangSmith's SDK, which the environment puts in its `otel` mode."""

from contextlib import suppress

import langsmith
import openai
from langchain_openai import ChatOpenAI
from langsmith.run_trees import get_cached_client
from langsmith.wrappers import wrap_openai


@langsmith.traceable(run_type="retriever")
def find(query):
    return [{"page_content": "Paris", "metadata": {}}]


@langsmith.traceable(run_type="tool")
def weather(city):
    raise ValueError("no such city")


@langsmith.traceable(tags=["a", "b"], metadata={"thread_id": "t1"})
def ask(question):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": question}]
    find(question)
    wrap_openai(openai.OpenAI()).chat.completions.create(model="gpt-4o-mini", messages=messages)
    with suppress(ValueError):
        weather("Paris")
    return ChatOpenAI(model="gpt-4o-mini").invoke(messages).content


ask("Weather?")
get_cached_client().flush()
