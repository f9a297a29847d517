"""An async agent and a sync one. Each run notes itself in the ledger, from inside its own body."""

import asyncio
import os
import time
from collections.abc import AsyncGenerator, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing, contextmanager, suppress
from pathlib import Path

import runtree
from soak.ledger import Ledger
from soak.plans import Plan

_ledger = Ledger(Path(os.environ["SOAK_FOLDER"]))
_pool = ThreadPoolExecutor(1)
_pool.submit(int)  # its thread is there before threads are first counted


@runtree.trace(run_type="chat_model", name="model")
async def amodel(request: int, step: int, words: list[str], pause: float) -> AsyncGenerator[str]:
    with _ledger.noting(request, step, "model"):
        for word in words:
            yield word
        await asyncio.sleep(pause)


@runtree.trace(run_type="chat_model")
def model(request: int, step: int, words: list[str], pause: float) -> Generator[str]:
    with _ledger.noting(request, step, "model"):
        yield from words
        time.sleep(pause)


@runtree.trace(run_type="retriever")
async def retrieve(request: int, step: int, size: int) -> list[dict[str, str]]:
    with _ledger.noting(request, step, "retrieve"):
        await asyncio.sleep(0)
        return [
            {"page_content": f"Page {step} about order {request}. " + "Parcels ship daily. " * (size // 20)}
        ]


@runtree.trace(run_type="tool")
def calculate(request: int, step: int) -> int:
    with _ledger.noting(request, step, "calculate"):
        return request * step


@runtree.trace(run_type="tool")
def flaky(request: int, step: int) -> None:
    with _ledger.noting(request, step, "flaky"):
        raise LookupError(f"no order {request}")


@runtree.trace(name="agent")
async def async_agent(request: int, plan: Plan, size: int) -> None:
    with _ledger.noting(request, 0, "agent"):
        for step, pause in _pauses(plan):
            with _step(request, step):
                async with aclosing(amodel(request, step, plan.words, pause)) as words:
                    async for _ in words:
                        pass
                await asyncio.gather(
                    retrieve(request, step, size),
                    asyncio.get_running_loop().run_in_executor(_pool, calculate, request, step),
                )
        _conclude(request, plan)


@runtree.trace(name="agent")
def sync_agent(request: int, plan: Plan, size: int) -> None:
    with _ledger.noting(request, 0, "agent"):
        for step, pause in _pauses(plan):
            with _step(request, step), closing(model(request, step, plan.words, pause)) as words:
                list(words)
                _pool.submit(calculate, request, step).result()
        _conclude(request, plan)


def _pauses(plan: Plan) -> list[tuple[int, float]]:
    return [(step, plan.pause_seconds if step == plan.steps else 0) for step in range(1, plan.steps + 1)]


@contextmanager
def _step(request: int, step: int) -> Iterator[None]:
    with runtree.span("step", tags=[f"step={step}"]), _ledger.noting(request, step, "step"):
        yield


def _conclude(request: int, plan: Plan) -> None:
    with suppress(*[] if plan.fails else [LookupError]):
        flaky(request, 0)
