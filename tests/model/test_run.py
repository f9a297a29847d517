import json
import random
import uuid
from datetime import UTC, datetime

import pytest

import runtree
from runtree.model import ids, limits
from tests.model.helpers import assert_valid_json, run_of, take


@runtree.trace
def branch(levels):
    for _ in range(2 if levels else 0):
        branch(levels - 1)


def test_a_runs_fields(collector):
    before = datetime.now(UTC)
    with (
        runtree.tracing(project="shop"),
        runtree.span("root") as root,
        runtree.span("rank", run_type="tool", inputs={"k": 3}, tags=["a"], metadata={"m": 1}) as run,
    ):
        assert (run.status, run.end_time, run.duration_ms, run.outputs) == ("running", None, None, None)
        run.set_outputs(7)
    start, end = (time.isoformat(timespec="microseconds") for time in (run.start_time, run.end_time))
    assert before <= root.start_time < run.start_time <= run.end_time
    assert run.to_dict() == {
        "id": run.id,
        "trace_id": root.id,
        "parent_run_id": root.id,
        "name": "rank",
        "run_type": "tool",
        "status": "ok",
        "start_time": start,
        "end_time": end,
        "inputs": {"k": 3},
        "outputs": {"output": 7},
        "error": None,
        "tags": ["a"],
        "metadata": {"m": 1},
        "events": [{"name": "start", "time": start}, {"name": "end", "time": end}],
        "usage": None,
        "total_usage": None,
        "model": None,
        "project": "shop",
        "dotted_order": f"{root.dotted_order}.{run.start_time:%Y%m%dT%H%M%S%f}Z{run.id}",
        "execution_order": 2,
        "child_execution_order": 2,
        "reference_example_id": None,
        "child_runs": [],
    }
    assert root.to_dict()["child_runs"] == [run.to_dict()]
    assert_valid_json(run)


def test_runs_are_numbered_depth_first_and_dotted_order_sorts_them_so():
    runs = [run for _, run in run_of(branch, 2).walk()]
    assert [run.execution_order for run in runs] == [1, 2, 3, 4, 5, 6, 7]
    assert [run.child_execution_order for run in runs] == [7, 4, 3, 4, 7, 6, 7]
    assert sorted(runs, key=lambda run: run.dotted_order) == runs


def test_ids_are_uuid7_and_leave_the_programs_random_numbers_alone():
    state = random.getstate()
    run = run_of(take)
    assert random.getstate() == state
    parsed = uuid.UUID(run.id)
    assert (str(parsed), parsed.version, parsed.variant) == (run.id, 7, uuid.RFC_4122)
    assert abs(parsed.time - run.start_time.timestamp() * 1000) < 2


def test_a_clock_that_is_set_back_leaves_the_tree_in_order(collector, monkeypatch):
    with runtree.span("root") as root:
        monkeypatch.setattr(ids, "now_us", lambda: 0)
        with runtree.span("child") as child:
            runtree.emit("a")
    assert root.start_time < child.start_time <= child.end_time
    assert [event.name for event in child.events] == ["start", "new_token", "end"]
    assert datetime.fromisoformat(child.to_dict()["start_time"]) == child.start_time


def test_a_record_stays_as_the_run_was(collector):
    with runtree.span("root", inputs={"items": [1]}) as run:
        with runtree.span("model") as model:
            model.set_usage(input_tokens=1)
            record = run.record()
            before = record.to_json()
            model.set_usage(input_tokens=2)
        run.set_inputs({"items": []})
        run.set_outputs("done")
        run.add_tags(["late"])
        run.add_metadata({"late": True})
        runtree.event("late")
    assert record.to_json() == before
    assert (record.status, record.total_usage["input_tokens"]) == ("running", 1)
    assert not hasattr(record, "child_runs")
    assert not hasattr(record, "set_outputs")


@pytest.mark.parametrize("view", [lambda run: run, runtree.Run.record], ids=["run", "record"])
def test_a_reader_cannot_change_what_others_read(collector, view):
    with runtree.span("root", inputs={"items": [1]}, metadata={"m": [1]}, tags=["a"]) as run:
        run.set_outputs([1])
        run.set_usage(input_tokens=1)
        runtree.event("step", [1])
    shown = view(run)
    before = shown.to_dict()
    for data in shown.inputs["items"], shown.outputs["output"], shown.metadata["m"], shown.events[1].data:
        data.clear()
    for data in shown.tags, shown.usage, shown.total_usage, shown.to_dict()["inputs"]:
        data.clear()
    assert shown.to_dict() == before
    assert (shown.inputs, shown.outputs) == ({"items": [1]}, {"output": [1]})
    with pytest.raises(AttributeError):
        shown.name = "other"


def test_events_are_in_order_with_only_the_first_token(collector):
    with runtree.span("root") as run:
        runtree.event("before", {"done": 1})
        runtree.emit("a")
        runtree.emit("b")
    assert [(event.name, event.get("data")) for event in run.events] == [
        ("start", None),
        ("before", {"done": 1}),
        ("new_token", None),
        ("end", None),
    ]


@pytest.mark.parametrize(
    ("data", "sent", "kept"),
    [(1, limits.EVENTS + 5, limits.EVENTS), ("x" * 400_000, 7, 2)],
    ids=["many", "large"],
)
def test_the_events_list_is_cut_with_a_count(collector, data, sent, kept):
    with runtree.span("root") as run:
        for _ in range(sent):
            runtree.event("step", data)
    assert [event.name for event in run.events] == ["start", *["step"] * kept, "<cut: 5 more events>", "end"]


def test_metadata_that_is_replaced_again_and_again_does_not_pile_up(collector):
    with runtree.span("root") as run:
        for step in range(5000):
            run.add_metadata({"step": f"step {step}"})
    assert len(run._state.metadata.texts) < 2000
    assert run.metadata == {"step": "step 4999"}


def test_a_tree_deeper_than_the_stack_can_be_read(collector):
    blocks = [runtree.span("level") for _ in range(1200)]
    runs = [block.__enter__() for block in blocks]
    for block in reversed(blocks):
        block.__exit__(None, None, None)
    assert json.loads(runs[-1].to_json())["dotted_order"].count(".") == 1199
    assert len(runs[0].tree().splitlines()) == 1200
    assert runs[0].to_dict()["child_execution_order"] == 1200


def test_an_inert_run_takes_every_call():
    with runtree.span("idle") as run:
        run.set_outputs("a")
        run.set_usage(input_tokens=1)
        run.add_tags(["a"])
    assert (run.id, run.outputs, run.child_runs) == (ids.NIL_ID, None, [])
    assert_valid_json(run)
