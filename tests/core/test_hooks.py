import asyncio
import contextvars
import io
import logging
import signal
import threading

import pytest

import runtree
from runtree import CallbackHandler, span, tracing
from tests.core.recording import STORY, AsyncHooks, Background, BackgroundAsync, Hooks, aleaf, leaf, story
from tests.support import shapes

each_style = pytest.mark.parametrize("style", ["inline", "background", "async", "wrapped async"])


def handler_with(style, name, function, **attributes):
    async def async_hook(self, *arguments):
        function(*arguments)

    def hook(self, *arguments):
        return async_hook(self, *arguments) if "wrapped" in style else function(*arguments)

    members = {name: async_hook if style == "async" else hook, "background": "background" in style}
    return type("Custom", (CallbackHandler,), members | attributes)()


@pytest.mark.parametrize("kind", [Hooks, Background, AsyncHooks, BackgroundAsync])
def test_hooks_run_in_order(kind):
    handler = kind()
    with tracing(handlers=[handler]):
        for _ in range(20):
            story()
    assert runtree.flush()
    assert handler.calls == STORY * 20


def test_inline_hooks_all_read_the_same_live_run_on_the_callers_thread():
    seen = []
    handlers = [
        handler_with("inline", name, lambda run: seen.append((run, threading.current_thread())))
        for name in ("on_start", "on_end")
    ]
    with tracing(handlers=handlers), span("root") as run:
        assert len(seen) == 1
    assert seen == [(run, threading.current_thread())] * 2


@pytest.mark.parametrize("style", ["background", "async"])
def test_deferred_hooks_get_the_run_as_it_was(style):
    go_on, seen = threading.Event(), []

    def on_start(run):
        go_on.wait()
        seen.append((type(run), run.status, run.outputs, run.tags))

    with tracing(handlers=[handler_with(style, "on_start", on_start)]), span("root") as run:
        run.add_tags(["late"])
        run.set_outputs("done")
    go_on.set()
    assert runtree.flush()
    assert seen == [(runtree.Record, "running", None, [])]


@each_style
def test_hooks_run_outside_the_trace_and_the_callers_context(style, collector):
    variable, seen = contextvars.ContextVar("variable", default="unset"), []

    def on_end(run):
        seen.append((variable.get(), runtree.current_run(), leaf(1)))
        variable.set("the hook's")

    variable.set("the program's")
    with span("root"), tracing(handlers=[handler_with(style, "on_end", on_end)]):
        leaf()
    assert runtree.flush()
    assert seen == [("unset", None, 1)]
    assert variable.get() == "the program's"
    assert shapes(collector) == [("root", ["leaf"])]


def test_a_hook_cannot_change_a_chunk_for_anyone_else(collector):
    chunk, other = {"items": [1]}, Hooks()
    meddler = handler_with("inline", "on_chunk", lambda run, chunk: chunk["items"].clear())
    with tracing(handlers=[meddler, other]), span("root") as run:
        runtree.emit(chunk)
    assert chunk == run.outputs == other.calls[1][1] == {"items": [1]}


@pytest.mark.parametrize("style", ["inline", "background", "async", "wrapped async", "wrapped background"])
@pytest.mark.parametrize("name", ["on_start", "on_chunk", "on_event", "on_end"])
@pytest.mark.parametrize("error", [ValueError, SystemExit, GeneratorExit, asyncio.CancelledError])
def test_a_hook_that_raises_is_logged_once_and_reaches_nobody(style, name, error, caplog):
    calls, other = [], Hooks()

    def hook(*arguments):
        calls.append(arguments)
        raise error("broken hook")

    with tracing(handlers=[handler_with(style, name, hook), other]):
        story()
        story()
    assert runtree.flush()
    assert len(calls) >= 2
    assert other.calls == STORY * 2
    [message] = caplog.messages
    assert "the handler Custom raised" in message
    assert "broken hook" in message


def test_a_hook_that_raises_on_the_programs_loop_leaves_it_running(caplog):
    def leave(run):
        raise SystemExit(3)

    with tracing(handlers=[handler_with("async", "on_start", leave)]):
        assert asyncio.run(aleaf(1)) == 1
    assert len(caplog.messages) == 1


def test_keyboard_interrupt_from_a_hook_does_not_stop_the_private_loop(caplog):
    def interrupt(run):
        raise KeyboardInterrupt

    other = AsyncHooks()
    with tracing(handlers=[handler_with("async", "on_start", interrupt), other]):
        story()
    assert runtree.flush()
    assert other.calls == STORY
    assert "KeyboardInterrupt" in caplog.text


def test_what_a_signal_handler_raises_inside_a_hook_is_the_programs():
    def time_out(number, frame):
        raise TimeoutError

    earlier = signal.signal(signal.SIGUSR1, time_out)
    handler = handler_with("inline", "on_start", lambda run: signal.raise_signal(signal.SIGUSR1))
    try:
        with tracing(handlers=[handler]), pytest.raises(TimeoutError):
            leaf()
    finally:
        signal.signal(signal.SIGUSR1, earlier)


def test_a_traced_log_handler_is_not_traced_while_it_reports_a_failure(collector):
    log_handler = logging.Handler()
    log_handler.emit = leaf
    logging.getLogger("runtree").addHandler(log_handler)
    try:
        with tracing(handlers=[handler_with("inline", "on_start", lambda run: 1 / 0)]), span("root"):
            pass
    finally:
        logging.getLogger("runtree").removeHandler(log_handler)
    assert shapes(collector) == ["root"]


def test_a_handler_may_use_likely_private_names():
    handler = Hooks()
    handler._stream, handler._is_async, handler._overrides = io.StringIO(), False, {}
    with tracing(handlers=[handler]):
        story()
    assert handler.calls == STORY


@pytest.mark.parametrize(
    ("base", "hook"),
    [
        (runtree.CallbackHandler, "on_llm_start"),
        (runtree.CallbackHandler, "on_error"),
        (runtree.RunCollector, "on_chat_model_start"),
    ],
)
def test_a_hook_that_nothing_would_call_is_refused(base, hook):
    handler = type("Mine", (base,), {hook: print})()
    with pytest.raises(TypeError, match=f"Mine.{hook} would never be called; subclass runtree.BaseTracer"):
        runtree.tracing(handlers=[handler])


def test_a_handler_may_call_typed_methods_of_its_own():
    class Mine(runtree.CallbackHandler):
        def on_end(self, run):
            getattr(self, f"on_{run.run_type}_end")(run)

        def on_chain_end(self, run):
            self.heard = run.name

    with runtree.tracing(handlers=[handler := Mine()]), runtree.span("root"):
        pass
    assert handler.heard == "root"
