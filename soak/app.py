"""The web application, as each of uvicorn's workers imports it."""

import asyncio
import gc
import json
import logging
import os
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.routing import Route

import runtree
from runtree.sse import EventSourceResponse, Streams
from soak import agents, plants
from soak.plans import plan_of

_SEED = int(os.environ["SOAK_SEED"])
_OWN_FILE = Path(os.environ["SOAK_FOLDER"], str(os.getpid()))

_streams = Streams(grace_seconds=0.2)
logging.getLogger("runtree").addHandler(logging.FileHandler(_OWN_FILE.with_suffix(".log")))
runtree.configure(handlers=[runtree.StoreTracer(os.environ["SOAK_SERVER"])])
if os.environ["SOAK_PLANT"]:
    plants.plant()


async def answer(request: Request) -> EventSourceResponse:
    number, size = request.path_params["number"], request.path_params["size"]
    plan = plan_of(_SEED, number)
    with runtree.tracing(tags=[f"request={number}"], thread_id=f"chat-{number // 5}"):
        stream = runtree.stream_events(
            agents.sync_agent if plan.is_sync else agents.async_agent,
            number,
            plan,
            size,
            include_types=None if plan.shows_steps else ["chat_model"],
        )
    return EventSourceResponse(
        stream,
        on_disconnect="finish" if plan.on_leaving == "finish" else "cancel",
        resume=_streams if plan.on_leaving == "resume" else None,
    )


async def _report_when_asked() -> None:
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, (asked := asyncio.Event()).set)
    _OWN_FILE.with_suffix(".ready").touch()
    while await asked.wait():
        asked.clear()
        is_flushed = runtree.flush(30)
        gc.collect()
        vitals = {
            "is_flushed": is_flushed,
            "objects": sys.getallocatedblocks(),
            "tasks": len(asyncio.all_tasks()),
        }
        _OWN_FILE.with_suffix(".partial").write_text(json.dumps(vitals))
        _OWN_FILE.with_suffix(".partial").rename(_OWN_FILE.with_suffix(".vitals"))


@asynccontextmanager
async def _lifespan(app: Starlette) -> AsyncIterator[None]:
    reporter = asyncio.create_task(_report_when_asked())
    yield
    reporter.cancel()


app = Starlette(routes=[Route("/answer/{number:int}/{size:int}", answer)], lifespan=_lifespan)
