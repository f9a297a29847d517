import asyncio
import contextlib
import contextvars
import uuid

import pytest

import runtree
from runtree import span, trace, tracing
from tests.core.recording import aleaf, leaf
from tests.support import shapes

KEY = "sk-proj-" + "a1B2c3D4" * 6


def test_a_span_records_its_block(collector):
    with span("rank", run_type="retriever", inputs={"k": 3}, tags=["t"], metadata={"m": 1}) as run:
        assert runtree.current_run() is run
        leaf()
        run.set_outputs({"documents": ["d"]})
    assert collector.traced_runs == [run]
    assert shapes(collector) == [("rank", ["leaf"])]
    assert (run.run_type, run.status, run.tags, run.metadata) == ("retriever", "ok", ["t"], {"m": 1})
    assert (run.inputs, run.outputs) == ({"k": 3}, {"documents": ["d"]})
    assert runtree.current_run() is None


async def test_async_blocks(collector):
    async with tracing(tags=["t"]), span("outer", inputs=0) as run:
        await aleaf()
    assert shapes(collector) == [("outer", ["aleaf"])]
    assert (run.inputs, run.tags) == ({"input": 0}, ["t"])


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (ValueError(), "error"),
        (KeyboardInterrupt(), "cancelled"),
        (asyncio.CancelledError(), "cancelled"),
        (SystemExit(0), "ok"),
        (SystemExit(2), "error"),
    ],
)
def test_an_exception_sets_the_status_and_passes(error, status, collector):
    with pytest.raises(type(error)) as raised, span("block") as run:
        raise error
    assert raised.value is error
    assert run.status == status
    assert (run.error is not None) == (status == "error")


def test_with_nothing_attached_the_run_is_inert():
    with span("block", inputs={"k": 3}) as run:
        run.set_outputs({"a": 1})
        run.set_usage(input_tokens=1, output_tokens=1, model="m")
        run.add_tags(["t"])
        assert runtree.current_run() is None
    assert isinstance(run, runtree.Run)
    assert (run.name, run.inputs, run.outputs) == ("block", {}, None)


@pytest.mark.parametrize("block", [span("block"), tracing(tags=["t"])])
def test_a_block_can_be_used_again_but_not_inside_itself(block, collector):
    for _ in range(2):
        with block, pytest.raises(RuntimeError, match="already open"), block:
            pass
    leaf()
    assert (collector.traced_runs[-1].name, collector.traced_runs[-1].tags) == ("leaf", [])


def test_tags_and_metadata_pass_down(collector):
    @trace(tags=["own", "outer"], metadata={"level": "own"})
    def inner():
        leaf()

    with tracing(tags=["outer"], metadata={"level": "outer", "tenant": "t"}), span("root", tags=["root"]):
        inner()
        leaf()
    assert [(run.tags, run.metadata["level"]) for run in collector.find()] == [
        (["outer", "root"], "outer"),
        (["outer", "root", "own"], "own"),
        (["outer", "root", "own"], "own"),
        (["outer", "root"], "outer"),
    ]
    assert {run.metadata["tenant"] for run in collector.find()} == {"t"}


def test_the_callers_metadata_beats_what_is_bound_to_the_root(collector):
    with tracing(metadata={"a": "caller"}):
        trace(metadata={"a": "bound", "b": "bound"})(lambda: None)()
    assert collector.traced_runs[0].metadata == {"a": "caller", "b": "bound"}


def test_project_thread_and_user(collector):
    thread = uuid.uuid7()
    with tracing(project="outer", thread_id=thread, user_id=7), span("root"), tracing(project="inner"):
        leaf()
    leaf()
    ids = {"thread_id": str(thread), "user_id": "7"}
    assert [(run.project, run.metadata) for run in collector.find()] == [
        ("outer", ids),
        ("inner", ids),
        (None, {}),
    ]


def test_handlers_add_up_and_each_hears_a_run_once(hooks):
    inner = runtree.RunCollector()
    with span("root"), tracing(handlers=[inner, hooks, inner]):
        leaf()
    leaf()
    assert shapes(inner) == ["leaf"]
    assert inner.traced_runs[0].parent_run_id is not None
    assert hooks.calls.count(("start", "leaf")) == 2


def test_a_disabled_block_records_nothing(collector):
    with span("root") as root, tracing(enabled=False):
        assert leaf(1) == 1
        assert runtree.current_run() is None
        runtree.emit("hidden")
        runtree.event("hidden")
        with tracing(handlers=[collector]), span("hidden"):
            leaf()
        with tracing(enabled=True), span("back on"):
            pass
    assert shapes(collector) == [("root", ["back on"])]
    assert root.outputs is None
    assert [event["name"] for event in root.events] == ["start", "end"]


def test_redact_adds_a_rule_or_switches_masking_off(collector):
    @trace
    def without_names(text):
        return text.replace("Ann", "[NAME]")

    with tracing(redact=without_names):
        leaf(f"Ann {KEY}")
        with tracing(redact=False):
            leaf(f"Ann {KEY}")
    leaf(f"Ann {KEY}")
    assert [run.inputs["value"] for run in collector.find()] == [
        "[NAME] [REDACTED]",
        f"Ann {KEY}",
        "Ann [REDACTED]",
    ]
    assert shapes(collector) == ["leaf"] * 3


def leaky():
    """An untraced generator, whose block is current in its consumer while it is suspended."""
    with span("leaky"):
        yield


def test_a_leaked_block_is_undone_with_the_block_around_it(collector):
    generator = leaky()
    with span("outer"):
        next(generator)
    leaf()
    generator.close()
    leaf()
    assert shapes(collector) == [("outer", ["leaky"]), "leaf", "leaf"]


def test_a_leaked_block_that_ends_inside_a_traced_call_leaves_the_call_current(collector):
    @trace
    def drain(generator):
        list(generator)
        leaf()

    generator = leaky()
    next(generator)
    drain(generator)
    leaf()
    assert shapes(collector) == [("leaky", [("drain", ["leaf"])]), "leaf"]


def test_a_leaked_block_that_ends_does_not_undo_the_consumers_block(collector):
    generator = leaky()
    next(generator)
    with tracing(enabled=False):
        list(generator)
        leaf("private")
    leaf()
    assert shapes(collector) == ["leaky", "leaf"]


def test_leaked_blocks_may_end_in_any_order(collector):
    first, second = leaky(), leaky()
    next(first)
    next(second)
    list(first)
    list(second)
    assert runtree.current_run() is None
    assert [run.status for run in collector.find()] == ["ok", "ok"]


def test_a_leaked_block_may_end_in_another_context(collector):
    def consume():
        generator = leaky()
        next(generator)
        contextvars.copy_context().run(generator.close)
        leaf()

    contextvars.copy_context().run(consume)
    assert shapes(collector) == ["leaky", "leaf"]


def test_a_block_inside_a_context_manager_covers_its_body(collector):
    @contextlib.contextmanager
    def request():
        with tracing(user_id="u"), span("request"):
            yield

    with request(), span("body"):
        leaf()
    leaf()
    assert shapes(collector) == [("request", [("body", ["leaf"])]), "leaf"]
    assert collector.traced_runs[1].metadata == {}
