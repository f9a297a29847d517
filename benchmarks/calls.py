"""A traced call with nothing attached. The times include the call itself."""

from functools import partial

from benchmarks.measure import Row, cpu_seconds

CALLS = 50_000


def answer(question, limit=3):
    return question


async def answer_later(question, limit=3):
    return question


def per_call(decorator, kind):
    function, coroutine = decorator(answer), decorator(answer_later)

    def call():
        for _ in range(CALLS):
            function("why?")

    async def call_async():
        for _ in range(CALLS):
            await coroutine("why?")

    return cpu_seconds(call if kind == "function" else call_async) / CALLS


def per_block(block):
    def enter():
        for _ in range(CALLS):
            with block("rank"):
                pass

    return cpu_seconds(enter) / CALLS


def ours(kind):
    import runtree

    return per_block(runtree.span) if kind == "block" else per_call(runtree.trace, kind)


def opentelemetry(kind, provider):
    from opentelemetry import trace

    block = (trace.NoOpTracer() if provider == "no-op" else trace.get_tracer("bench")).start_as_current_span
    return per_block(block) if kind == "block" else per_call(block("answer"), kind)


ROWS = [
    Row(
        f"{title} with nothing attached",
        partial(ours, kind),
        {
            "OpenTelemetry, no-op": partial(opentelemetry, kind, "no-op"),
            "OpenTelemetry, not set up": partial(opentelemetry, kind, "default"),
        },
        target,
    )
    for kind, title, target in [
        ("function", "a traced call", 10),
        ("coroutine", "a traced async call", 10),
        ("block", "a `span` block", 2),
    ]
]
