"""A trace's order, totals and description, on every engine."""

import pytest

import runtree
from runtree.model.entries import RunEntry
from tests.store.samples import (
    call,
    failed,
    hour,
    keep,
    opened,
    outline,
    part,
    run,
    span_id,
    start_us,
    trace_id,
)

TRACE = trace_id(1)


def one_by_one(store, *entries):
    for entry in entries:
        keep(store, entry)
    return store.tree(TRACE)


def test_depth_first_with_siblings_by_start_and_id(store):
    keep(
        store,
        run(5, 2),
        run(4, 1, start_us=start_us(1, 2)),
        run(3, 1, start_us=start_us(1)),
        run(2, 1),
        run(1),
    )
    assert outline(store) == [(1, 0), (3, 1), (2, 1), (5, 2), (4, 1)]


def test_orphans_and_cycles_are_shown_and_counted_once(store):
    tree = one_by_one(store, call(2, 99), call(4, 3), call(5, 4), call(3, 5), call(6, 6), run(7, 4), run(1))
    assert outline(store) == [(1, 0), (2, 0), (3, 0), (4, 1), (5, 2), (7, 2), (6, 0)]
    assert (tree.trace.run_count, tree.trace.total_tokens) == (7, 45)


def test_a_chain_deeper_than_the_stack(store):
    keep(store, run(1), *(run(number, number - 1) for number in range(2, 3000)))
    tree = one_by_one(store, call(3000, 2999))
    assert (tree.runs[-1].depth, tree.runs[0].total_usage["total_tokens"], tree.trace.total_tokens) == (
        2999,
        15,
        15,
    )


def test_the_earliest_run_describes_a_trace_until_its_root_comes(store):
    early = call(2, 9, project="p", metadata={"thread_id": 7, "user_id": "u"}, first_token_us=start_us(1, 4))
    trace = one_by_one(store, run(3, 9), early).trace
    assert (trace.name, trace.project, trace.thread_id, trace.user_id) == ("run 2", "p", "7", "u")
    trace = one_by_one(store, opened(9, start_us=start_us(1), metadata={"user_id": "root's"})).trace
    assert (trace.name, trace.status, trace.start_time, trace.duration_ms) == (
        "run 9",
        "running",
        hour(1),
        None,
    )
    assert (trace.project, trace.user_id, trace.time_to_first_token_ms) == ("p", "root's", 4000)


def test_an_update_that_looked_like_a_root_gives_way(store):
    trace = one_by_one(store, run(2, 1), part(3, end_us=start_us(1, 4)), opened(3, 2)).trace
    assert (trace.name, trace.run_count) == ("run 2", 2)


def test_each_call_counts_once_and_unpriced_ones_are_named(store):
    tree = one_by_one(
        store,
        call(2, 1, tokens=(999, 999), cost=9.0),  # a wrapper that repeats the usage below it
        call(4, 3, cost=0.1),
        call(5, 1, cost=0.2),
        call(6, 1),  # no price
        call(7, 1, tokens=None),  # no usage
        call(8, 5, tokens=None),  # its parent's usage stands for it
        run(3, 2),
        run(1),
    )
    total = {"input_tokens": 30, "output_tokens": 15, "total_tokens": 45, "cost": 0.3, "unpriced_calls": 2}
    assert tree.runs[0].total_usage == total == {key: getattr(tree.trace, key) for key in total}
    assert (tree.runs[1].usage["cost"], tree.runs[1].total_usage["cost"]) == (9.0, 0.1)
    [group] = store.stats(of="runs").items
    assert (group.input_tokens, group.cost, group.unpriced_calls) == (30, 0.3, 2)


def test_unknown_is_not_zero(store):
    trace = one_by_one(store, run(1)).trace
    assert (trace.total_tokens, trace.cost) == (None, None)
    trace = one_by_one(store, call(2, 1)).trace
    assert (trace.total_tokens, trace.cost, trace.unpriced_calls) == (15, None, 1)


def test_totals_are_those_of_the_live_tree(store, collector):
    with runtree.span("root"):
        with runtree.span("wrapper", run_type="chat_model") as wrapper:
            wrapper.set_usage(input_tokens=50, cost=1)
            with runtree.span("priced", run_type="llm") as priced:
                priced.set_usage(input_tokens=5, input_token_details={"cache_read": 2}, cost=0.5)
        with runtree.span("unpriced", run_type="llm") as unpriced:
            unpriced.set_usage(output_tokens=3)
        with runtree.span("silent", run_type="llm") as silent:
            silent.set_outputs("hello")
    live = [run for _, run in collector.traced_runs[0].walk()]
    names = "trace_id", "span_id", "parent_span_id", "name", "run_type", "status", "outputs", "usage"
    keep(store, *(RunEntry(**{name: getattr(run, name) for name in names}) for run in live))
    stored = {row.name: row.total_usage for row in store.tree(live[0].trace_id).runs}
    assert stored == {run.name: run.total_usage for run in live}


def test_where_an_error_began(store):
    told = failed(5, 1, error={"origin": True}), failed(6, 5), failed(7, 1, error={"origin": False})
    tree = one_by_one(store, failed(1), failed(2, 1), failed(3, 2), run(4, 1, status="cancelled"), *told)
    assert [row.span_id for row in tree.runs if row.is_error_origin] == [span_id(n) for n in (3, 5, 6)]
    assert (tree.trace.status, tree.trace.error_count, tree.runs[0].error) == ("error", 6, "KeyError: x")


CHAT = [
    {"role": "user", "content": "first"},
    {"role": "user", "content": "the\n last"},
    {"role": "assistant", "content": "reply"},
]


@pytest.mark.parametrize(
    ("value", "as_input", "as_output"),
    [
        ({"messages": CHAT}, "the last", "reply"),
        ({"messages": [["human", "pair"], ["ai", "back"]]}, "pair", "back"),
        ({"role": "assistant", "content": [{"type": "text", "text": "block"}]}, None, "block"),
        ({"question": "why? " * 100}, "why? " * 40, "why? " * 40),
        ({"a": 1, "b": "二"}, '{"a":1,"b":"二"}', '{"a":1,"b":"二"}'),
        ({"output": None}, "", ""),
    ],
)
def test_previews(store, value, as_input, as_output):
    trace = one_by_one(store, opened(1, inputs=value), run(1, outputs=value)).trace
    assert trace.output_preview == as_output
    assert as_input in (None, trace.input_preview)
