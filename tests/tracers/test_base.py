import asyncio
import contextlib

import pytest

import runtree
from runtree import BaseTracer, span, trace, tracing
from tests.support import shape

FAMILIES = {
    "chain": "chain",
    "prompt": "chain",
    "parser": "chain",
    "llm": "llm",
    "chat_model": "llm",
    "tool": "tool",
    "retriever": "retriever",
    "embedding": "embedding",
}


class Keeper(BaseTracer):
    def __init__(self):
        self.calls = []

    def persist_run(self, run):
        self.calls.append(shape(run))


def two_runs():
    with span("root"), span("child"):
        pass


def test_persist_run_is_required():
    with pytest.raises(TypeError, match="persist_run"):
        BaseTracer()


@pytest.mark.parametrize(("run_type", "family"), FAMILIES.items())
@pytest.mark.parametrize(
    ("error", "phase"), [(None, "end"), (ValueError, "error"), (KeyboardInterrupt, "end")]
)
def test_typed_hooks(run_type, family, error, phase):
    def noting(name):
        return lambda self, run: self.calls.append(name)

    names = [f"on_{each}_{step}" for each in FAMILIES.values() for step in ("start", "end", "error")]
    tracer = type("Typed", (Keeper,), {name: noting(name) for name in names})()
    with contextlib.suppress(BaseException), tracing(handlers=[tracer]), span("root", run_type=run_type):
        if error:
            raise error
    assert tracer.calls == [f"on_{family}_start", f"on_{family}_{phase}", "root"]


def test_new_tokens_are_the_text_of_models_alone():
    class Tokens(Keeper):
        def on_llm_new_token(self, run, text):
            self.calls.append((run.name, text))

    tracer = Tokens()
    with tracing(handlers=[tracer]), span("root"):
        runtree.emit("no token")
        list(trace(name="text", run_type="llm")(lambda: (yield "a"))())
        list(
            trace(name="chat", run_type="chat_model")(lambda: (yield {"role": "assistant", "content": "b"}))()
        )
    assert tracer.calls[:-1] == [("text", "a"), ("chat", "b")]


def test_run_map_holds_the_open_runs():
    tracer = Keeper()
    with tracing(handlers=[tracer]), span("root") as root:
        with span("child") as child:
            assert tracer.run_map == {root.id: root, child.id: child}
        assert tracer.run_map == {root.id: root}
    assert tracer.run_map == {}


def test_a_failing_hook_does_not_cost_the_tree(caplog):
    class Broken(Keeper):
        def on_chain_end(self, run):
            raise ValueError

    tracer = Broken()
    with tracing(handlers=[tracer]):
        two_runs()
    assert tracer.calls == [("root", ["child"])]
    assert len(caplog.messages) == 1


class InBackground(Keeper):
    background = True


class AsyncPersist(Keeper):
    async def persist_run(self, run):
        await asyncio.sleep(0)
        super().persist_run(run)


class WrappedAsyncPersist(AsyncPersist):
    def persist_run(self, run):
        return super().persist_run(run)


@pytest.mark.parametrize("kind", [Keeper, InBackground, AsyncPersist, WrappedAsyncPersist])
def test_persist_run_gets_the_whole_tree(kind):
    tracer = kind()
    with tracing(handlers=[tracer]):
        two_runs()
    assert runtree.flush()
    assert (tracer.calls, tracer.run_map) == ([("root", ["child"])], {})


async def test_an_async_typed_hook_finishes_before_the_tree_is_persisted():
    class Typed(Keeper):
        async def on_chain_end(self, run):
            await asyncio.sleep(0)
            self.calls.append(f"ended {run.name}")

    tracer = Typed()
    async with tracing(handlers=[tracer]), span("root"), span("child"):
        pass
    assert tracer.calls == ["ended child", "ended root", ("root", ["child"])]
