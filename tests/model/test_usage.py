import contextvars

import pytest
from hypothesis import given
from hypothesis import strategies as st

import runtree
from tests.model.helpers import assert_valid_json, run_of, streamed


def counts(inputs, outputs, **more):
    return {"input_tokens": inputs, "output_tokens": outputs, "total_tokens": inputs + outputs} | more


def usage_of(*usages):
    return streamed([{"content": "a", "usage": usage} for usage in usages], run_type="chat_model").usage


@pytest.mark.parametrize(
    ("chunks", "total"),
    [
        ([(10, 1), (10, 2), (10, 3), (10, 4), (10, 5)], (10, 5)),
        ([(0, 0), (10, 1), (0, 0), (10, 5), (0, 0)], (10, 5)),
        ([(10, 0), (10, 5), (10, 5)], (10, 5)),
        ([(10, 1), (0, 1), (0, 1)], (10, 3)),
        ([(0, 1), (0, 1), (0, 1)], (0, 3)),
        ([(10, 3), (10, 1), (10, 4)], (30, 8)),
        ([(10, 5)], (10, 5)),
        ([(0, 0)], (0, 0)),
    ],
)
def test_running_totals_keep_the_last_and_deltas_add_up(chunks, total):
    assert usage_of(*(counts(*chunk) for chunk in chunks)) == counts(*total)


def test_running_totals_keep_early_details_and_a_cost_that_comes_alone():
    details = {"input_token_details": {"cache_read": 8}}
    assert usage_of(counts(10, 1, **details), counts(10, 5), {"cost": 0.5}) == counts(
        10, 5, cost=0.5, **details
    )


def test_details_of_deltas_add_up():
    def chunk(reasoning):
        return counts(0, reasoning, output_token_details={"reasoning": reasoning})

    assert usage_of(chunk(1), chunk(2)) == chunk(3)


def test_a_stream_with_no_usage_has_none():
    run = streamed(["a", "b"], run_type="chat_model")
    assert (run.usage, run.total_usage) == (None, None)


@pytest.mark.parametrize(
    ("reported", "usage"),
    [
        ({"prompt_tokens": 3, "completion_tokens": 4, "tier": "free"}, counts(3, 4)),
        (
            {"input_tokens": 3, "output_tokens": 4, "total_tokens": {"a": 1}, "cost": float("nan")},
            counts(3, 4),
        ),
        ({"input_tokens": "3", "output_tokens": True}, None),
        ("many", None),
    ],
)
def test_a_models_result_gives_its_usage(reported, usage):
    run = run_of(runtree.trace(run_type="llm")(lambda: {"text": "a", "usage": reported}))
    assert run.usage == usage
    assert ("7 tokens" in run.tree()) == bool(usage)
    assert_valid_json(run)


def test_each_model_call_counts_once_with_its_cost(collector):
    with runtree.span("root") as root:
        with runtree.span("wrapper") as wrapper:
            wrapper.set_usage(input_tokens=999, cost=9.0)
            with runtree.span("model") as model:
                model.set_usage(input_tokens=10, output_tokens=1, cost=0.1)
        with runtree.span("model") as model:
            model.set_usage(input_tokens=20, output_tokens=2, cost=0.2)
    assert (root.usage, root.total_usage) == (None, counts(30, 3, cost=0.3))
    assert (wrapper.usage["input_tokens"], wrapper.total_usage) == (999, counts(10, 1, cost=0.1))


def test_set_usage_again_replaces_what_it_names(collector):
    with runtree.span("root") as root, runtree.span("model") as model:
        model.set_usage(input_tokens=100, output_tokens=1, input_token_details={"cache_read": 80}, model="m")
        model.set_usage(output_tokens=5)
    assert model.usage == root.total_usage == counts(100, 5, input_token_details={"cache_read": 80})
    assert model.model == "m"


def test_a_child_that_outlives_its_parent_is_counted():
    @runtree.trace
    def late():
        runtree.current_run().set_usage(input_tokens=1, output_tokens=2)

    collector = runtree.RunCollector(example_id="example")
    with runtree.tracing(handlers=[collector]), runtree.span("root") as root:
        context = contextvars.copy_context()
    record = root.record()
    context.run(late)
    assert root.total_usage == collector.traced_runs[0].total_usage == counts(1, 2)
    assert record.total_usage is None


def test_totals_need_no_kept_children():
    with runtree.tracing(handlers=[runtree.CallbackHandler()]), runtree.span("root") as root:
        for _ in range(3):
            with runtree.span("model") as model:
                model.set_usage(input_tokens=1, output_tokens=2)
    assert (root.child_runs, root.total_usage) == ([], counts(3, 6))


@pytest.mark.parametrize(
    "wrong",
    [{"input_tokens": -1}, {"output_tokens": "5"}, {"cost": float("nan")}, {"input_token_details": 80}],
    ids=str,
)
def test_a_wrong_count_raises_and_names_itself(wrong):
    ((option, value),) = wrong.items()
    with (
        runtree.span("model") as run,
        pytest.raises((TypeError, ValueError), match=f"{option}={value!r}.*pass"),
    ):
        run.set_usage(**wrong)


trees = st.recursive(st.just([]), lambda inner: st.lists(inner, max_size=3), max_leaves=8)
updates = st.tuples(
    st.integers(0, 99), st.sampled_from(["input_tokens", "output_tokens", "cost"]), st.integers(0, 50)
)


@given(trees, st.lists(updates, max_size=12))
def test_totals_match_their_definition_in_any_order(tree, changes):
    def grow(children):
        with runtree.span("run"):
            for child in children:
                grow(child)

    def counted(run):
        below = [usage for child in run.child_runs for usage in counted(child)]
        return below or ([run.usage] if run.usage else [])

    runs = [run for _, run in run_of(grow, tree).walk()]
    for index, option, number in changes:
        runs[index % len(runs)].set_usage(**{option: number})
    for run in runs:
        usages = counted(run)
        expected = {key: sum(usage.get(key, 0) for usage in usages) for key in set().union(*usages)}
        if "cost" in expected and (unpriced := sum("cost" not in usage for usage in usages)):
            expected["unpriced_calls"] = unpriced
        assert run.total_usage == run.record().total_usage == (expected or None)
