"""A small agent made of plain functions. It needs no key: runtree run examples/agent.py"""

import time

import runtree
from runtree.chains import FakeChatModel

TOOL_CALL = {"id": "call_1", "name": "weather", "arguments": {"city": "Oslo"}}
model = FakeChatModel(
    [
        [{"tool_calls": [TOOL_CALL], "usage": {"input_tokens": 21, "output_tokens": 9}}],
        ["It is 4 degrees ", "and raining.", {"usage": {"input_tokens": 44, "output_tokens": 8}}],
    ],
    name="model",
    delay=0.15,
)


@runtree.trace(run_type="tool")
def read_cache(city):
    raise TimeoutError("the cache did not answer")


@runtree.trace(run_type="tool")
def fetch(city, api_key):
    time.sleep(0.3)
    return "4 degrees, rain"


@runtree.trace(run_type="tool")
def weather(city):
    try:
        return read_cache(city)
    except TimeoutError:
        return fetch(city, api_key="never-printed")


@runtree.trace
def agent(question):
    messages = [{"role": "user", "content": question}]
    while (reply := model.invoke(messages)).tool_calls:
        messages.append(reply)
        for call in reply.tool_calls:
            messages.append({"role": "tool", "content": weather(**call.arguments), "tool_call_id": call.id})
    return reply.content


if __name__ == "__main__":
    print(agent("How is the weather in Oslo?"))
