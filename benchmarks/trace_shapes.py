"""Seeded traces that are unlike the agent's. Each function takes a scale, and a seed for its texts."""

import base64
import random
import time
import uuid
from itertools import chain

from benchmarks import agent_traces
from runtree.model.entries import RunEntry

PROJECT = "shapes"
HANZI = [chr(code) for code in range(0x4E00, 0x4E00 + 3000)]
ZIPF = [1 / rank for rank in range(1, len(HANZI) + 1)]


class _Trace(list):
    def __init__(self, seed):
        self.chance, self.start_us = random.Random(seed), time.time_ns() // 1000 - 3_600_000_000
        self.root = self.add(None, "root", {"question": self.prose()}, {"output": self.prose()})

    def prose(self):
        return self.chance.choice(agent_traces.SENTENCES)[1]

    def new_id(self):
        return str(uuid.UUID(int=self.chance.getrandbits(128), version=4))

    def add(self, parent, name, inputs, outputs, run_type="chain"):
        run_id = self.new_id()
        run = RunEntry(
            parent.trace_id if parent else run_id,
            run_id.replace("-", "")[16:],
            id=run_id,
            parent_span_id=parent and parent.span_id,
            parent_run_id=parent and parent.id,
            name=name,
            run_type=run_type,
            start_us=self.start_us + len(self),
            end_us=self.start_us + 10_000_000 - len(self),
            project=PROJECT,
            inputs=inputs,
            outputs=outputs,
            metadata={"tenant": "school", "thread_id": "chat"},
        )
        self.append(run)
        return run

    def ask(self, messages, content):
        reply = {"role": "assistant", "content": content}
        run = self.add(self.root, "model", {"messages": messages}, reply, "chat_model")
        run.model, run.usage = "gpt-4o", {"input_tokens": 900, "output_tokens": 30, "total_tokens": 930}
        return reply


def many(scale, seed):
    return list(chain.from_iterable(agent_traces.traces(30 * scale, seed=seed)))


def wide(scale, seed):
    trace = _Trace(seed)
    for number in range(300 * scale):
        name = trace.chance.choice(["fetch", "parse", "score"])
        trace.add(trace.root, name, {"number": number}, {"output": trace.prose()}, "tool")
    return trace


def deep(scale, seed):
    trace = _Trace(seed)
    for depth in range(30 * scale):
        trace.add(trace[-1], "recurse", {"depth": depth}, {"output": trace.prose()})
    return trace


def histories(scale, seed):
    trace = _Trace(seed)
    messages = [{"role": role, "content": trace.prose()} for role in ["assistant", "user"] * 100]
    for _ in range(10 * scale):
        reply = trace.ask(messages, trace.prose())
        messages = [*messages[2:], reply, {"role": "user", "content": trace.prose()}]
    return trace


def images(scale, seed):
    trace = _Trace(seed)
    for _ in range(2 * scale):
        url = f"data:image/png;base64,{base64.b64encode(trace.chance.randbytes(150_000)).decode()}"
        parts = [{"type": "image", "url": url}]
        trace.ask([{"role": "user", "content": trace.prose(), "parts": parts}], trace.prose())
    return trace


def chinese(scale, seed):
    def text():
        return "，".join("".join(trace.chance.choices(HANZI, ZIPF, k=24)) for _ in range(20))

    trace = _Trace(seed)
    for _ in range(20 * scale):
        trace.ask([{"role": "user", "content": text()}], text())
    return trace


def unique_words(scale, seed):
    trace = _Trace(seed)
    trace.add(trace.root, "list", {}, {"output": " ".join(trace.new_id() for _ in range(4000 * scale))})
    return trace


SHAPES = {
    "30 traces": many,
    "300 siblings": wide,
    "30 levels": deep,
    "10 histories": histories,
    "2 images": images,
    "20 Chinese calls": chinese,
    "4,000 ids": unique_words,
}
