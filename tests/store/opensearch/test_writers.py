"""Several servers change one trace at once, or die halfway."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import batched, count
from unittest import mock

import pytest

from runtree import Filter, open_store
from runtree.model.entries import Heartbeat
from runtree.store.errors import StoreError
from runtree.store.results import Located, Token
from tests.store.samples import call, hour, keep, opened, opinion, piece, run, span_id, trace_id


@contextmanager
def before_write(store, number, act):
    """Acts just before the store's bulk request of that number. Gives a list that says whether it did."""
    request, numbers, acted = store._indices.request, count(), []

    def intercepted(method, path, *arguments, **options):
        if path == "/_bulk" and next(numbers) == number:
            acted.append(True)
            act()
        return request(method, path, *arguments, **options)

    with mock.patch.object(store._indices, "request", intercepted):
        yield acted


def answers(store, trace=1):
    where = Filter(trace_id=trace_id(trace))
    return [
        *(read(trace_id(trace)) for read in (store.tree, store.bodies, store.texts)),
        store.runs(where.but(user="ann", feedback="helpful"), limit=1000),
        store.runs(where.but(project="p"), limit=1000),
        store.feedback(where=where.but(project="p")),
        [(group.count, group.input_tokens, group.cost) for group in store.stats(where, of="runs").items],
    ]


@pytest.fixture
def file(tmp_path):
    with open_store(tmp_path / "traces.db") as file:
        yield file


def batches(trace):
    """Each changes what the others' runs count for, or whose they are."""
    first = [call(2, 1, trace, cost=9.0), opened(4, 1, trace)]
    ours = [call(3, 2, trace, cost=0.5), opinion(f"a{trace}", 5, trace, score=1), piece(1, 0, "x", 4, trace)]
    theirs = [
        run(1, None, trace, project="p", metadata={"user_id": "ann"}),
        run(5, 1, trace),
        opened(3, 2, trace, inputs={"q": 1}),
        piece(2, 1, "y", 4, trace),
    ]
    return first, ours, theirs


@pytest.mark.parametrize("step", [1, -1])
def test_another_server_may_write_at_any_moment(store, other, file, step):
    for trace in count(1):
        first, *rest = batches(trace)
        ours, theirs = rest[::step]
        keep(store, *first)
        with before_write(store, trace - 1, lambda theirs=theirs: keep(other, *theirs)) as acted:
            keep(store, *ours)
        if not acted:
            break
        keep(file, *first, *ours, *theirs)
        assert answers(store, trace) == answers(file, trace)
    assert trace > 4


def test_sending_again_repairs_a_write_that_died_at_any_moment(store, other, file):
    for trace in count(1):
        first, ours, theirs = batches(trace)
        keep(store, *first)
        cursor = other.changes().cursor
        with before_write(store, trace - 1, mock.Mock(side_effect=StoreError("killed"))) as acted:
            try:
                store.write(ours + theirs)
            except StoreError:
                keep(other, *ours, *theirs)
        keep(file, *first, *ours, *theirs)
        assert answers(store, trace) == answers(file, trace)
        assert [changed.trace_id for changed in other.changes(cursor).traces] == [trace_id(trace)]
        if not acted:
            break
    assert trace > 4


def test_a_deletion_that_crosses_a_write_leaves_nothing(store, other, ask):
    for trace in count(1):
        first, ours, theirs = batches(trace)
        keep(store, *first)
        ours[1].trace_id = trace_id(trace)
        with before_write(store, trace - 1, lambda: other.delete(Filter())) as acted:
            store.write(ours + theirs)
        if not acted:
            break
        assert (store.runs().items, store.feedback().items, store.texts(trace_id(trace))) == ([], [], {})
        assert ask("GET", f"/{store._indices.partitions}/_count")["count"] == 0
    assert trace > 4


def test_the_next_deletion_finishes_an_interrupted_one(store, other):
    keep(store, run(1), run(2, 1), opinion("a"))
    with (
        mock.patch("runtree.store.opensearch.erasing.clear", side_effect=StoreError("killed")),
        pytest.raises(StoreError),
    ):
        store.delete(Filter())
    other.prune()
    assert (store.runs().items, store.feedback().items) == ([], [])


def test_four_servers_write_one_trace_at_once(store, file):
    chance = random.Random(7)
    entries = [run(1, project="p", metadata={"user_id": "ann"})]
    for number in range(2, 60):
        parent = chance.randrange(1, number)
        entries += [opened(number, parent, inputs={"q": number}), call(number, parent, cost=0.25)]
    entries += [opinion(str(number), number, score=number) for number in range(1, 6)]
    entries += [piece(number, number, "x", run=99) for number in range(10)]
    sent = entries + chance.sample(entries, 40)
    chance.shuffle(sent)
    with ExitStack() as held, ThreadPoolExecutor(4) as pool:
        servers = [held.enter_context(open_store(store.address)) for _ in range(4)]
        work = enumerate(batched(sent, 8, strict=False))
        list(pool.map(lambda item: keep(servers[item[0] % 4], *item[1]), work))
    keep(file, *entries)
    assert answers(store) == answers(file)


def test_one_server_sees_at_once_what_another_was_told(store, other):
    cursor, token = store.changes().cursor, Token(name="a", digest="d", created=hour(1))
    keep(other, opened(1, writer="w"), piece(1, 0, "so far"), run(1, trace=2), Heartbeat("w"))
    other.set_token("a", token)
    other.delete(Filter(trace_id=trace_id(2)))
    changes = store.changes(cursor)
    assert [(trace.trace_id, trace.status) for trace in changes.traces] == [(trace_id(1), "running")]
    assert changes.deleted == [Located(trace_id(2), None, "default")]
    assert changes.speaking == [Located(trace_id(1), span_id(1), "default")]
    assert other.changes(changes.cursor).cursor == changes.cursor
    assert (store.texts(trace_id(1)), store.tokens()) == ({span_id(1): "so far"}, [token])
    assert store.write([run(2, 1, 2)])[0].reason == "its trace was deleted"


def test_changes_miss_no_write_of_several_servers(store, other):
    cursor, seen = store.changes().cursor, set()
    with ThreadPoolExecutor(4) as pool:
        writes = [pool.submit(keep, other, run(1, trace=trace)) for trace in range(30)]
        is_done = False
        while not is_done:
            is_done = all(write.done() for write in writes)
            changes = store.changes(cursor)
            cursor = changes.cursor
            seen |= {trace.trace_id for trace in changes.traces}
    assert seen == set(map(trace_id, range(30)))


def test_a_write_that_died_just_before_it_was_logged_reaches_the_live_feed(store, other):
    cursor = other.changes().cursor
    with (
        mock.patch("runtree.store.opensearch.changes.log", side_effect=StoreError("killed")),
        pytest.raises(StoreError),
    ):
        store.write([run(1)])
    keep(other, run(1))
    assert [changed.trace_id for changed in other.changes(cursor).traces] == [trace_id(1)]
