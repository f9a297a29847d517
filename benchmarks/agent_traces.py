"""Seeded traces of an agent that answers questions about Python, with spans of about 2 KB.

Its prose is drawn from the interpreter's own help topics, so it compresses and indexes as real text does.
"""

import random
import re
import time
from pydoc_data.topics import topics

from runtree.model.entries import RunEntry

RARE_WORD = "zanzibar"  # in the question of every 500th trace, from the eighth
SENTENCES = [
    (topic, sentence)
    for topic, text in sorted(topics.items())
    for sentence in re.findall(r"\b[A-Z][a-z][^.*=>|]{40,220}\.(?= )", " ".join(text.split()))
]
QUESTIONS = [
    "How does {} work in Python?",
    "Can you explain {} with an example?",
    "What is the difference between {} and {}?",
    "Why does my code fail when I use {}?",
    "请解释一下 {} 的用法，并给出一个例子。",
]
SYSTEM = (
    "You are a patient Python tutor. Look things up before you answer, run any code that you "
    "suggest, and cite the section that you used. Answer in Markdown, in the user's language."
)
MODELS = {"gpt-4o-mini": (0.15, 0.6), "gpt-4o": (2.5, 10), "claude-haiku-4-5": (1, 5)}
DAY_US = 86_400_000_000


def traces(count, *, seed=1, days=7, until_us=None):
    """Each trace is a list of entries, children before their parents. They are spread over `days`."""
    until_us = until_us or time.time_ns() // 1000 - 60_000_000
    for number in range(count):
        start_us = until_us - days * DAY_US * (count - 1 - number) // count
        yield _Trace(random.Random(f"{seed}/{number}"), start_us).conversation(number)


def large_trace(runs, *, seed=1):
    """One trace of exactly this many runs: a batch of questions under one root."""
    trace = _Trace(random.Random(f"{seed}/large/{runs}"), time.time_ns() // 1000 - DAY_US)
    root = trace.open("evaluate", "chain", None, {"dataset": "questions"})
    while len(trace.entries) < runs - 20:
        trace.answer(root, trace.question())
    while len(trace.entries) < runs - 1:
        trace.close(trace.open("score", "chain", root, {}), 5, {"output": 1})
    trace.close(root, 5, {"output": "done"})
    return trace.entries


class _Trace:
    def __init__(self, chance, start_us):
        self.chance, self.now_us, self.entries = chance, start_us, []
        self.project = chance.choice(["tutor", "tutor", "tutor", "tutor-staging"])
        self.model = chance.choice([*MODELS, "gpt-4o-mini"])
        self.metadata = {"tenant": chance.choice(["school", "library", "club"])}

    def conversation(self, number):
        self.metadata |= {"thread_id": f"chat-{number // 3}", "user_id": f"user-{number // 3 % 40}"}
        self.project = "tutor-staging" if number // 3 % 5 == 4 else "tutor"
        self.answer(None, self.question() + (f" It is for {RARE_WORD}." if number % 500 == 7 else ""))
        return self.entries

    def question(self):
        return self.chance.choice(QUESTIONS).format(*(self.chance.choice(SENTENCES)[0] for _ in range(2)))

    def prose(self, sentences):
        first = self.chance.randrange(len(SENTENCES) - sentences)
        return SENTENCES[first][0], " ".join(text for _, text in SENTENCES[first : first + sentences])

    def answer(self, parent, question):
        root = self.open("tutor", "chain", parent, {"question": question})
        retrieval = self.open("find_sections", "retriever", root, {"query": question})
        sections = [self.prose(3) for _ in range(3)]
        documents = [{"page_content": text, "metadata": {"section": topic}} for topic, text in sections]
        self.close(retrieval, 60, {"documents": documents})
        messages = [
            {"role": "system", "content": f"{SYSTEM}\n\n" + "\n\n".join(text for _, text in sections[:2])},
            {"role": "user", "content": question},
        ]
        for _ in range(self.chance.randint(1, 4)):
            step = self.open("step", "chain", root, {"question": question})
            topic, text = self.prose(6)
            call = {
                "id": f"call_{self.chance.getrandbits(48):x}",
                "name": "read_docs",
                "arguments": {"topic": topic},
            }
            messages.append(self.ask(step, messages, {"content": "", "tool_calls": [call]}))
            tool = self.open("read_docs", "tool", step, call["arguments"])
            if self.chance.random() < 0.04:
                text = f"the docs server did not answer for {topic!r}"
                lines = (
                    '  File "tutor/tools.py", line 41, in read_docs\n    page = client.get(url, timeout=2)'
                )
                error = {"type": "TimeoutError", "message": text}
                error["traceback"] = f"Traceback (most recent call last):\n{lines}\nTimeoutError: {text}\n"
                self.close(tool, 2000, None, error | {"origin": True})
                if self.chance.random() < 0.5:
                    for run in (step, root):
                        self.close(run, 1, None, error | {"origin": False})
                    return
            else:
                self.close(tool, 150, {"output": text})
            messages.append({"role": "tool", "content": text, "tool_call_id": call["id"]})
            self.close(step, 1, {"output": text})
        topic, text = self.prose(4)
        content = f"{text}\n\n```python\nhelp({topic.upper()!r})\n```\n\nSee **{topic}** in the reference."
        self.ask(root, messages, {"content": content})
        self.close(root, 1, {"output": content})

    def ask(self, parent, messages, fields):
        run = self.open("openai.chat.completions", "chat_model", parent, {"messages": list(messages)})
        if self.model.startswith("claude"):
            run.name = "anthropic.messages"
        tokens = len(str(messages)) // 4, len(str(fields)) // 4
        cost = sum(count * price for count, price in zip(tokens, MODELS[self.model], strict=True)) / 1e6
        run.model, reply = self.model, {"role": "assistant", **fields}
        run.usage = {"input_tokens": tokens[0], "output_tokens": tokens[1], "total_tokens": sum(tokens)}
        run.usage["cost"] = round(cost, 9)
        self.wait(300)
        run.first_token_us = self.now_us
        self.close(run, tokens[1] * 10, reply)
        return reply

    def wait(self, typical_ms):
        self.now_us += 1 + int(typical_ms * 1000 * self.chance.lognormvariate(0, 0.4))

    def open(self, name, run_type, parent, inputs):
        self.wait(0.3)
        bits = self.chance.getrandbits
        digits = f"{self.now_us // 1000:012x}7{bits(12):03x}{bits(62) | 1 << 63:x}"
        run_id = "-".join([digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]])
        return RunEntry(
            parent.trace_id if parent else run_id,
            digits[16:],
            id=run_id,
            parent_span_id=parent and parent.span_id,
            parent_run_id=parent and parent.id,
            name=name,
            run_type=run_type,
            start_us=self.now_us,
            project=self.project,
            inputs=inputs,
            tags=["v2"],
            metadata=self.metadata,
        )

    def close(self, run, typical_ms, outputs, error=None):
        self.wait(typical_ms)
        run.end_us, run.outputs, run.error, run.status = (
            self.now_us,
            outputs,
            error,
            "error" if error else "ok",
        )
        self.entries.append(run)
