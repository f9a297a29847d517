"""A traced call with fresh messages, exported to a local sink in another process, with masking on."""

import random
from functools import partial

from benchmarks import sink, tracers
from benchmarks.measure import Row, caller_and_process
from benchmarks.workloads import answer, each

REPEATS = 3
WIRE = "bytes on the wire"
CALLS = {"1 KB": 2000, "100 KB": 200, "a growing history": 200}
_random = random.Random(7)
# Made-up words with the frequencies of a language, so that text compresses as prose does.
WORDS = [
    "".join(_random.choices("etaoinshrdlucmfwyp", k=2 + min(rank // 40, 5) + rank % 3))
    for rank in range(5000)
]
WEIGHTS = [1 / rank for rank in range(1, len(WORDS) + 1)]


def prose(size):
    words = _random.choices(WORDS, WEIGHTS, k=size // 3)
    for place in range(11, len(words), 12):
        words[place] += _random.choice(".,.,.:?")
    return " ".join(words)[:size]


def conversations(work):
    def message(size):
        return {"role": _random.choice(["user", "assistant"]), "content": prose(size)}

    if work == "a growing history":
        history = [message(1000) for _ in range(CALLS[work])]
        return [history[:count] for count in range(1, len(history) + 1)]
    count, size = (2, 500) if work == "1 KB" else (20, 5000)
    return [[message(size) for _ in range(count)] for _ in range(CALLS[work])]


def per_call(side, work):
    samples = []
    with tracers.attached(side) as (tracer, address):
        call = tracer.trace(answer, is_model=True)
        for _ in range(REPEATS + 1):
            calls, sent = conversations(work), sink.count(address, "bytes")
            times = caller_and_process(each(call, calls).run, tracer.flush)
            samples.append(times | {WIRE: sink.count(address, "bytes") - sent})
        assert tracer.count() == (REPEATS + 1) * CALLS[work], tracer.count()
    return {measure: min(sample[measure] for sample in samples[1:]) / CALLS[work] for measure in samples[0]}


def row(ours, peer, work, measure, target):
    return Row(
        f"exporting {work} with `{ours}`: {measure}",
        partial(per_call, ours, work),
        {peer: partial(per_call, peer, work)},
        target,
        in_bytes=measure == WIRE,
        figure=measure,
    )


ROWS = [
    *(
        row(ours, peer, work, measure, target)
        for ours, peer, work, targets in [
            ("LangSmithTracer", "`@traceable`", "1 KB", (15, 6)),
            ("LangSmithTracer", "`@traceable`", "100 KB", (4, 1.5)),
            ("LangSmithTracer", "`@traceable`", "a growing history", (2, 2)),
            ("OTLPTracer", "OpenTelemetry's SDK", "1 KB", (3, 3)),
            ("OTLPTracer", "OpenTelemetry's SDK", "100 KB", (2, 2)),
            ("OTLPTracer", "OpenTelemetry's SDK", "a growing history", (2, 2)),
        ]
        for measure, target in zip(("the caller's thread", "the whole process"), targets, strict=True)
    ),
    row("LangSmithTracer", "`@traceable`", "100 KB", WIRE, 0.77),
]
