"""Measures each side in a process of its own, so that no tracer is loaded while another is timed."""

import asyncio
import gc
import importlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

REPEATS = 5


@dataclass
class Row:
    """Each side is a module's function, with its arguments, that returns CPU seconds per unit of work."""

    title: str
    ours: partial[float]
    peers: dict[str, partial[float]]
    target: float
    untraced: partial[float] | None = None  # its time is taken off both sides
    in_bytes: bool = False
    figure: str | None = None  # which one, where the sides return several by name


def amount(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.1f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} µs"


def cpu_seconds(work: Callable[[], object], repeats: int = REPEATS) -> float:
    """The least CPU time, over all threads, of several runs after one that warms up."""
    times = []
    for _ in range(repeats + 1):
        gc.collect()
        started = time.process_time()
        result = work()
        if asyncio.iscoroutine(result):
            asyncio.run(result)
        times.append(time.process_time() - started)
    return min(times[1:])


def caller_and_process(work: Callable[[], object], flush: Callable[[], object]) -> dict[str, float]:
    """CPU seconds of one run: on this thread, and on all threads until its runs are delivered."""
    gc.collect()
    caller, process = time.thread_time(), time.process_time()
    work()
    caller = time.thread_time() - caller
    flush()
    return {"the caller's thread": caller, "the whole process": time.process_time() - process}


def in_new_process(side: partial[Any], python: str | os.PathLike[str] = sys.executable) -> Any:
    call = json.dumps([side.func.__module__, side.func.__name__, side.args, side.keywords])
    foreign = ("RUNTREE_", "LANGCHAIN_", "LANGSMITH_", "OTEL_", "LANGFUSE_", "LOGFIRE_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    return json.loads(subprocess.check_output([python, "-m", __name__, call], env=environment))


if __name__ == "__main__":
    module, function, arguments, keywords = json.loads(sys.argv[1])
    print(json.dumps(getattr(importlib.import_module(module), function)(*arguments, **keywords)))
