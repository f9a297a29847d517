import json

from hypothesis import given
from hypothesis import strategies as st
from langsmith._internal._sampling import is_sampled_by_id

import runtree
from runtree.integrations.langsmith.places import keeps
from runtree.model import ids
from runtree.wire import langsmith as wire
from tests.export.langsmith_mock import check_run, read_multipart

DELIMITER = f"\r\n--{wire.MULTIPART_TYPE.partition('=')[2]}"
TEXTS = st.text() | st.sampled_from(
    [f"{DELIMITER}--\r\n", f'{DELIMITER}\r\nContent-Disposition: form-data; name="']
)
VALUES = st.recursive(
    st.none() | st.integers() | TEXTS,
    lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner),
    max_leaves=8,
)
TIMES = st.integers(10**15, 4 * 10**15)


def recorded(inputs, outputs, name="run"):
    with runtree.tracing(handlers=[runtree.RunCollector()]), runtree.span(name, inputs=inputs) as run:
        run.set_outputs(outputs)
    return run


def as_the_server_reads(item):
    [(operation, fields)] = read_multipart(wire.MULTIPART_TYPE, wire.multipart_body([item]))
    check_run(operation, fields)
    return operation, fields


@given(VALUES, VALUES, TEXTS.filter(bool), st.sampled_from(["whole", "start", "end", "end_with_inputs"]))
def test_any_run_reads_the_same_by_every_route(inputs, outputs, name, phase):
    run = recorded(inputs, outputs, name)
    item = wire.RunEncoder("project").encode(run, phase)
    operation, fields = as_the_server_reads(item)
    assert wire.read_item(item) == (operation, fields)
    assert json.loads(wire.batch_body([item])) == {operation: [fields]}
    assert (operation, fields["name"]) == ("patch" if phase.startswith("end") else "post", run.name)
    assert fields.get("inputs") == (None if phase == "end" else run.inputs)
    assert fields.get("outputs") == (None if phase == "start" else run.outputs)


@given(VALUES, st.integers(0, 20_000), st.integers(0, 20_000), st.integers(2_000, 30_000))
def test_a_shrunk_item_fits_and_is_the_same_run(value, repeats, characters, most_bytes):
    run = recorded({"items": [value] * (repeats // 100)}, "字" * characters)
    item = wire.shrink(wire.RunEncoder("project").encode(run, "whole"), most_bytes)
    _, fields = as_the_server_reads(item)
    assert len(item) <= most_bytes + 32  # the mark
    assert (fields["dotted_order"], fields["extra"]["metadata"]) == (run.dotted_order, {wire.CUT_MARK: True})


@given(st.integers(1, 300), st.integers(1_000, 8_000))
def test_the_events_of_a_shrunk_item_are_still_events(count, most_bytes):
    with runtree.tracing(handlers=[runtree.RunCollector()]), runtree.span("run") as run:
        for number in range(count):
            runtree.event("step", {"number": number})
    _, fields = as_the_server_reads(wire.shrink(wire.RunEncoder("project").encode(run, "whole"), most_bytes))
    assert [event["time"] for event in fields["events"]] == [
        event.time for event in run.events[1 : len(fields["events"]) + 1]
    ]


@given(st.lists(TIMES, min_size=1, max_size=5))
def test_an_order_is_valid_whatever_the_clocks_said(times):
    order, run_ids = None, [None]
    for time_us in times:
        run_ids.append(ids.new_id(time_us))
        order = wire.order_under(order, ids.dotted_segment(time_us, run_ids[-1]))
    check_run(
        "patch",
        {"dotted_order": order, "id": run_ids[-1], "parent_run_id": run_ids[-2], "trace_id": run_ids[1]},
    )
    assert (wire.trace_id_of(order), wire.run_id_of(order)) == (run_ids[1], run_ids[-1])


@given(st.uuids(), st.floats(0, 1))
def test_sampling_agrees_with_the_sdk(trace_id, rate):
    assert keeps(str(trace_id), rate) is is_sampled_by_id(trace_id, rate)


def test_tokens_written_to_anthropics_cache_are_listed_once():
    details = {"cache_creation": 7, "ephemeral_1h_input_tokens": 7}
    with runtree.tracing(handlers=[runtree.RunCollector()]), runtree.span("call", run_type="llm") as run:
        run.set_usage(input_tokens=10, input_token_details=details)
    _, fields = as_the_server_reads(wire.RunEncoder("project").encode(run, "whole"))
    sent = fields["extra"]["metadata"]["usage_metadata"]["input_token_details"]
    assert (sum(sent.values()), run.usage["input_token_details"]) == (7, details)
