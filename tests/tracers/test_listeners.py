import asyncio
import contextlib

import pytest

import runtree
from runtree import RootListenersTracer, span, tracing
from tests.support import shape


def test_each_root_gets_a_start_and_exactly_one_end_or_error():
    calls = []
    listeners = RootListenersTracer(
        on_start=lambda run: calls.append(("start", run.name)),
        on_end=lambda run: calls.append(("end", shape(run))),
        on_error=lambda run: calls.append(("error", run.error["type"])),
    )
    with span("outside"), tracing(handlers=[listeners]):
        for error in (None, ValueError, KeyboardInterrupt):
            with contextlib.suppress(BaseException), span("root"), span("child"):
                if error:
                    raise error
    assert calls[0::2] == [("start", "root")] * 3
    assert calls[1::2] == [
        ("end", ("root", ["child"])),
        ("error", "ValueError"),
        ("end", ("root", ["child"])),
    ]


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda note: lambda run, settings: note(settings), {"k": 1}),
        (lambda note: lambda run, config=None: note(config), {"k": 1}),
        (lambda note: lambda run, captured="mine": note(captured), "mine"),
        (lambda note: lambda *arguments: note(len(arguments)), 1),
    ],
)
def test_the_config_goes_to_a_function_that_asks_for_it(make, expected):
    calls = []
    with tracing(handlers=[RootListenersTracer(on_end=make(calls.append), config={"k": 1})]), span("root"):
        pass
    assert calls == [expected]


async def test_an_async_root_awaits_async_listeners_and_the_order_holds():
    calls = []

    async def on_start(run, config):
        await asyncio.sleep(0)
        calls.append((run.status, config))

    listeners = RootListenersTracer(on_start=on_start, on_end=lambda run: calls.append(shape(run)))
    async with tracing(handlers=[listeners]), span("root"), span("child"):
        pass
    assert calls == [("running", {}), ("root", ["child"])]


def test_a_lambda_may_return_a_coroutine():
    calls = []

    async def note(name):
        calls.append(name)

    with tracing(handlers=[RootListenersTracer(on_end=lambda run: note(run.name))]), span("root"):
        pass
    assert runtree.flush()
    assert calls == ["root"]


@pytest.mark.parametrize(
    "listener",
    ["log", lambda: None, lambda run, config, more: None, lambda run, *, level: None],
    ids=["text", "too few", "too many", "keyword"],
)
def test_a_listener_that_cannot_be_called_is_refused_at_once(listener):
    with pytest.raises(TypeError, match=r"on_error=.*pass a function of \(run\) or \(run, config\)"):
        RootListenersTracer(on_error=listener)
