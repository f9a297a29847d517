"""Deleting and pruning, on every engine."""

from runtree import Filter
from tests.store.samples import failed, hour, keep, numbers, opinion, piece, run, trace_id


def test_a_deleted_trace_takes_all_with_it_and_refuses_late_runs(store):
    for trace, user in enumerate(["ann", "bob", "ann"], 1):
        keep(store, run(1, trace=trace, metadata={"user_id": user}, inputs={"q": "shared word"}))
        keep(store, opinion(f"{trace}", 1, trace), piece(1, 0, "x", 2, trace))
    keep(store, opinion("waiting", 5, trace_id=trace_id(1)))
    done = []
    assert (store.delete(Filter(user="ann"), progress=done.append), done[-1]) == (2, 2)
    refusals = store.write([run(2, 1), opinion("late", trace_id=trace_id(1)), run(1, trace=4)])
    assert [(refusal.index, refusal.reason) for refusal in refusals] == [
        (index, "its trace was deleted") for index in range(2)
    ]
    assert numbers(store.traces()) == [4, 2]
    assert numbers(store.traces(Filter(q="shared"))) == [2]
    assert [feedback.id for feedback in store.feedback().items] == ["2"]
    assert (store.tree(trace_id(1)), store.bodies(trace_id(1)), store.texts(trace_id(1))) == (None, [], {})
    assert store.delete(Filter(user="ann")) == 0


def test_prune_by_age_can_keep_failures(store):
    keep(store, *(run(1, trace=trace) for trace in range(1, 5)), failed(2, 1, 2))
    assert store.prune() == 0
    assert store.prune(before=hour(4), keep_failed=True) == 2
    assert numbers(store.traces()) == [4, 2]
    assert store.prune(before=hour(4)) == 1


def test_prune_by_size_takes_the_oldest(store):
    keep(store, *(run(1, trace=trace) for trace in range(1, 4)), failed(2, 1, 1))
    assert store.prune(most_bytes=10**9) == 0
    assert store.prune(most_bytes=0, keep_failed=True) == 2
    assert numbers(store.traces()) == [1]
