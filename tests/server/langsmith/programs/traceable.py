"""A program traced with LangSmith's decorator and its wrappers of the providers' SDKs."""

from contextlib import suppress

import anthropic
import openai
from langsmith import traceable
from langsmith.run_trees import get_cached_client
from langsmith.wrappers import wrap_anthropic, wrap_openai

gpt, claude = wrap_openai(openai.OpenAI()), wrap_anthropic(anthropic.Anthropic())
question = [{"role": "user", "content": "Weather in Oslo?"}]
schema = {"type": "object", "properties": {"city": {"type": "string"}}}


@traceable(run_type="tool")
def log_in(user, api_key):
    raise PermissionError(f"{user} may not use {api_key}")


@traceable(run_type="llm", metadata={"ls_provider": "openai", "ls_model_name": "gpt-4o"})
def by_hand(messages):
    return {
        "choices": [{"message": {"role": "assistant", "content": "Hello there"}}],
        "usage_metadata": {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15},
    }


@traceable(metadata={"session_id": "chat-2", "user_id": "bo"})
def ask(city):
    with suppress(PermissionError):
        log_in("bo", "sk-proj-abcdefghijklmnopqrstuvwxyz0123456789")
    tools = [{"type": "function", "function": {"name": "weather", "parameters": schema}}]
    gpt.chat.completions.create(model="gpt-4o", messages=question, tools=tools, temperature=0)
    streaming = {"stream": True, "stream_options": {"include_usage": True}}
    list(gpt.chat.completions.create(model="gpt-4o", messages=question, **streaming))
    gpt.responses.create(model="gpt-4o", input="Weather in Oslo?")
    list(gpt.responses.create(model="gpt-4o", input=question, stream=True))
    request = {"model": "claude-haiku-4-5", "max_tokens": 50, "messages": question, "system": "Be brief."}
    claude.messages.create(**request, tools=[{"name": "weather", "input_schema": schema}])
    list(claude.messages.create(**request, stream=True))
    with claude.messages.stream(**request) as stream:
        list(stream.text_stream)
    by_hand(question)
    return f"Sunny in {city}"


ask("Oslo")
get_cached_client().flush()
