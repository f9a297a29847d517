"""Shuffled, repeated and differently batched writes give the same answers."""

from itertools import batched

from hypothesis import given, settings
from hypothesis import strategies as st

from runtree import Filter
from runtree.model.entries import RunEntry
from tests.store.samples import MIDNIGHT, keep, opinion, piece, run_id, span_id, trace_id

NUMBERS = st.integers(1, 5)
TIMES = st.integers(MIDNIGHT, MIDNIGHT + 3)
WORDS = ["apple", "pear", "梨子"]
MESSAGES = [{"role": "user", "content": f"{word} " * size} for word in WORDS for size in (1, 20, 100)]
VALUES = st.fixed_dictionaries({"messages": st.lists(st.sampled_from(MESSAGES), max_size=2)})
FIELDS = {
    "parent_span_id": st.integers(1, 6).map(span_id),  # also itself, in a cycle, or never arriving
    "name": st.sampled_from(["a", "b"]),
    "run_type": st.sampled_from(["chain", "llm"]),
    "status": st.sampled_from(["running", "ok", "error", "cancelled"]),
    **dict.fromkeys(["start_us", "end_us", "first_token_us", "written_us"], TIMES),
    **dict.fromkeys(["inputs", "outputs"], VALUES),
    "project": st.sampled_from(["p", "q"]),
    "error": st.just({"type": "KeyError", "message": "pear"}),
    "metadata": st.dictionaries(st.sampled_from(["thread_id", "user_id"]), st.sampled_from(["x", "y"])),
    "usage": st.fixed_dictionaries(
        {}, optional={"input_tokens": NUMBERS, "cost": st.sampled_from([0.1, 0.7])}
    ),
}
RUNS = st.builds(
    lambda number, fields: RunEntry(trace_id(1), span_id(number), id=run_id(number), **fields),
    NUMBERS,
    st.fixed_dictionaries({name: st.none() | values for name, values in FIELDS.items()}),
)
FEEDBACK = st.builds(opinion, st.sampled_from("ab"), NUMBERS, time_us=TIMES, score=NUMBERS)
TEXTS = st.builds(piece, NUMBERS, st.integers(0, 4), st.sampled_from(WORDS), NUMBERS)


def answers(store):
    filters = [*(Filter(q=word) for word in WORDS), Filter(metadata={"user_id": "x"}), Filter(min_score=3)]
    return [
        *(read(trace_id(1)) for read in (store.tree, store.bodies, store.texts)),
        *(query(where) for where in filters for query in (store.traces, store.runs)),
        *(store.stats(by=["name", "metadata.user_id"], of=of) for of in ("traces", "runs")),
        store.feedback(),
        store.threads(),
        store.projects(),
    ]


@settings(max_examples=40)
@given(
    st.lists(RUNS, min_size=3, max_size=12),
    st.lists(FEEDBACK | TEXTS, max_size=4),
    st.integers(1, 3),
    st.randoms(use_true_random=False),
)
def test_any_order_and_any_number_of_times(new_store, runs, others, batch_size, chance):
    entries = runs + others
    shuffled = entries + chance.choices(entries, k=4)
    chance.shuffle(shuffled)
    with new_store() as at_once, new_store() as in_parts:
        keep(at_once, *entries)
        for batch in batched(shuffled, batch_size, strict=False):
            keep(in_parts, *batch)
        assert answers(in_parts) == answers(at_once)
        tree = in_parts.tree(trace_id(1))
    tops = [row.total_usage or {} for row in tree.runs if row.depth == 0]
    assert tree.trace.run_count == len(tree.runs) == len({run.span_id for run in runs})
    assert tree.trace.error_count == sum(row.status == "error" for row in tree.runs)
    assert (tree.trace.input_tokens or 0) == sum(usage.get("input_tokens", 0) for usage in tops)
    assert (tree.trace.cost or 0) == round(sum(usage.get("cost", 0) for usage in tops), 9)
