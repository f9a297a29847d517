"""Prints a fake model's reply token by token, and a line as each chain starts and ends."""

import asyncio

from runtree.chains import ChatPrompt, FakeChatModel, StrParser

prompt = ChatPrompt.from_messages([("system", "你是一个技术专家"), ("human", "{question}")])
model = FakeChatModel([["runtree ", "把每次", "调用", "记录成", "一棵树。"]], delay=0.1)
chain = prompt | model | StrParser()


async def main():
    async for event in chain.stream_events({"question": "什么是 runtree？"}):
        match event["event"]:
            case "on_chain_start":
                print(f"[start] {event['name']}")
            case "on_chat_model_stream":
                print(event["data"]["chunk"].content, end="", flush=True)
            case "on_chain_end":
                print(f"\n[end] {event['name']}")


if __name__ == "__main__":
    asyncio.run(main())
