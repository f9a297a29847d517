"""Programs to trace. Each takes a tracer and a size, makes fresh values, and gives the work to time."""

import asyncio
import base64
import random
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import cache, partial
from pydoc_data.topics import topics
from threading import Thread
from typing import NamedTuple

_random = random.Random(11)
_MANUAL = " ".join(" ".join(topics.values()).split())  # real English, with code, names and punctuation
_HANZI = [chr(code) for code in _random.sample(range(0x4E00, 0x9FA5), 2500)]
_HANZI_WEIGHTS = [1 / rank for rank in range(1, len(_HANZI) + 1)]


class Work(NamedTuple):
    run: Callable
    runs: int


def english(size):
    start = _random.randrange(len(_MANUAL) - size)
    return _MANUAL[start : start + size]


def chinese(size):
    text = _random.choices(_HANZI, _HANZI_WEIGHTS, k=size)
    text[9::10] = _random.choices("，，。？：", k=len(text[9::10]))
    return "".join(text)


def questions(count):
    return [english(60) for _ in range(count)]


def each(function, values, runs_each=1):
    def run():
        for value in values:
            function(value)

    return Work(run, len(values) * runs_each)


def each_awaited(function, values):
    async def run():
        for value in values:
            await function(value)

    return Work(lambda: asyncio.run(run()), len(values))


def look_up(question, limit=3):
    return "Take an umbrella."


async def look_up_later(question, limit=3):
    return "Take an umbrella."


def answer(messages):
    return {"role": "assistant", "content": "Take an umbrella."}


def function(tracer, calls):
    return each(tracer.trace(look_up), questions(calls))


def method(tracer, calls):
    class Index:
        @tracer.trace
        def search(self, question):
            return "Take an umbrella."

    return each(Index().search, questions(calls))


def coroutine(tracer, calls):
    return each_awaited(tracer.trace(look_up_later), questions(calls))


def generator(tracer, calls):
    @tracer.trace
    def say(question):
        yield from ("word ",) * 10

    return each(lambda question: list(say(question)), questions(calls))


def async_generator(tracer, calls):
    @tracer.trace
    async def say(question):
        for _ in range(10):
            yield "word "

    async def listen(question):
        return [word async for word in say(question)]

    return each_awaited(listen, questions(calls))


def block(tracer, calls):
    def rank(question):
        with tracer.block("rank", {"question": question}):
            pass

    return each(rank, questions(calls))


def deep_tree(tracer, depth):
    @tracer.trace
    def descend(levels):
        return descend(levels - 1) + 1 if levels > 1 else 1

    return each(descend, [depth] * max(1, 500 // depth), depth)


def wide_tree(tracer, width):
    children = function(tracer, width - 1)
    return Work(tracer.trace(lambda: children.run()), width)


def threads(tracer, count):
    workers = [Thread(target=function(tracer, 10).run) for _ in range(count)]

    def run():
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()

    return Work(run, count * 10)


def tasks(tracer, count):
    @tracer.trace
    async def serve(question):
        await asyncio.sleep(0)
        return "Take an umbrella."

    async def run(asked):
        await asyncio.gather(*map(serve, asked))

    return Work(partial(lambda asked: asyncio.run(run(asked)), questions(count)), count)


def history(tracer, length):
    """An agent's last ten turns. Each sends all that came before it, tool calls among them."""
    messages = []
    for number in range(length // 4):
        call = {"name": "search", "arguments": f'{{"query": "{number}", "limit": 3}}'}
        calls = [{"id": f"call_{_random.getrandbits(96):x}", "type": "function", "function": call}]
        messages += [
            {"role": "user", "content": english(150)},
            {"role": "assistant", "content": None, "tool_calls": calls},
            {"role": "tool", "tool_call_id": calls[0]["id"], "content": english(1000)},
            {"role": "assistant", "content": english(400)},
        ]
    return each(tracer.trace(answer, is_model=True), [messages[: length - turn] for turn in range(10)[::-1]])


@dataclass
class Line:
    product: str
    quantity: int
    price: float
    labels: list[str]


@dataclass
class Order:
    customer: str
    placed: str
    lines: list[Line]


@cache
def _models():
    from pydantic import create_model

    line = create_model("Line", **Line.__annotations__)
    return create_model("Order", **Order.__annotations__ | {"lines": list[line]}), line


def orders(kinds, tracer, lines):
    order, line = kinds()
    values = [
        order(
            customer=english(20),
            placed=str(date.fromordinal(739_000 + number)),
            lines=[
                line(product=text, quantity=2, price=9.5, labels=["new", "sale"]) for text in questions(lines)
            ],
        )
        for number in range(2000 // lines)
    ]
    return each(tracer.trace(look_up), values)


def images(tracer, kilobytes):
    def asking():
        url = "data:image/png;base64," + base64.b64encode(_random.randbytes(kilobytes * 750)).decode()
        parts = [{"type": "text", "text": english(60)}, {"type": "image_url", "image_url": {"url": url}}]
        return [{"role": "user", "content": parts}]

    return each(tracer.trace(answer, is_model=True), [asking() for _ in range(max(2, 4000 // kilobytes))])


def chat(text, tracer, characters):
    def asking():
        return [{"role": role, "content": text(characters // 2)} for role in ("system", "user")]

    return each(tracer.trace(answer, is_model=True), [asking() for _ in range(400_000 // characters)])


# By title: the program, and its size.
FORMS = {
    "a function": (function, 500),
    "a method": (method, 500),
    "an async function": (coroutine, 500),
    "a generator of 10 chunks": (generator, 300),
    "an async generator of 10 chunks": (async_generator, 300),
    "a `span` block": (block, 500),
}
SHAPES = {
    "a run of a tree 50 deep": (deep_tree, 50),
    "a run of a tree 1,000 wide": (wide_tree, 1000),
    "a call from 50 threads": (threads, 50),
    "a call from 1,000 tasks": (tasks, 1000),
    "a 200-message history": (history, 200),
    "a dataclass of 20 lines": (partial(orders, lambda: (Order, Line)), 20),
    "a pydantic model of 20 lines": (partial(orders, _models), 20),
    "a 200 KB inline image": (images, 200),
    "4,000 characters of English": (partial(chat, english), 4000),
    "4,000 characters of Chinese": (partial(chat, chinese), 4000),
}
