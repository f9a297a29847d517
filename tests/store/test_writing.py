"""What every engine keeps of the entries that it is given."""

import copy
from itertools import permutations

import pytest
from msgspec import structs

from runtree import Filter, open_store
from runtree.model import ids
from runtree.model.entries import FeedbackEntry, Heartbeat, RunEntry
from runtree.store.results import Located, Token
from runtree.store.transfer import entries_of_trace
from tests.store.samples import (
    MIDNIGHT,
    SECOND,
    call,
    hour,
    keep,
    numbers,
    opened,
    opinion,
    part,
    piece,
    run,
    run_id,
    span_id,
    start_us,
    trace_id,
)

TRACE = trace_id(1)


def nested(depth):
    value = "bottom"
    for _ in range(depth):
        value = [value]
    return value


def test_a_run_comes_back_whole_and_the_given_entry_is_untouched(store):
    message = {"role": "user", "content": "long " * 100}
    entry = call(
        1,
        status="ok",
        inputs={"messages": [message, message], "nul": ["\0", "\0" + "a" * 16], "big": 10**30},
        outputs={"state": {"rows": list(range(900)), "same": '{"a":1}' * 40}, "deep": nested(190)},
        events=[{"name": "progress", "time": "2027-01-01T00:00:00+00:00", "data": "x" * 300}],
        metadata={"notes": "n" * 2000, "nested": {"a": None}},
        tags=["a", "中文"],
        name="<script>\0" + "n" * 2000,
    )
    given = copy.deepcopy(entry)
    keep(store, entry)
    assert store.bodies(TRACE) == [given] == [entry]
    assert numbers(store.traces(Filter(name=entry.name, metadata={"notes": "n" * 2000}))) == [1]


def test_bodies_on_demand(store):
    large = run(2, 1, outputs={"output": "ten megabytes " * 750_000})
    keep(store, run(1), large, run(3, 1))
    assert store.bodies(TRACE.upper(), [span_id(2), span_id(9)]) == [large]
    assert store.bodies(TRACE, []) == store.bodies(trace_id(2)) == []
    assert store.tree(trace_id(2)) is store.tree("no id") is None


def test_ended_beats_open_and_then_the_later_wins(store):
    for trace, order in enumerate(permutations(range(3)), 1):
        entries = [
            opened(1, trace=trace, status="running", inputs={"q": 1}, tags=["open"], written_us=99),
            part(1, trace, end_us=start_us(trace, 3), outputs={"a": 1}, tags=["ended"], written_us=5),
            part(1, trace, end_us=start_us(trace, 4), outputs={"a": 2}, written_us=6),
        ]
        for index in order:
            keep(store, entries[index])
        [body], [row] = store.bodies(trace_id(trace)), store.tree(trace_id(trace)).runs
        assert (body.inputs, body.outputs, body.tags, body.status) == ({"q": 1}, {"a": 2}, ["ended"], "ok")
        assert (row.name, row.status, row.duration_ms) == ("run 1", "ok", 3000)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (RunEntry("7", span_id(2)), "trace_id='7' is no UUID"),
        (RunEntry(TRACE, "ABC"), "span_id='ABC'"),
        (part(2, id=run_id(3)), "last eight bytes"),
        (part(2, start_us=10**20), "start_us"),
        (part(2, end_us=-1), "end_us"),
        (part(2, run_type="agent"), "run_type"),
        (part(2, inputs=[1]), "inputs"),
        (part(2, inputs={"a": object()}), "object"),
        (part(2, name="\ud800"), "surrogate"),
        (part(2, inputs={"a": nested(300)}), "nested more than 200"),
        (opinion("a", value=nested(300)), "nested more than 200"),
        (FeedbackEntry("a", "nobody", "k", 1), "run_id"),
        (opinion("a", key=""), "a key"),
        (piece(1, -1, "x"), "offset"),
        ({"kind": "mystery"}, "kind"),
    ],
)
def test_a_bad_entry_is_reported_and_the_others_are_kept(store, entry, cause):
    [refusal] = store.write([run(1), entry, run(3, 1)])
    assert refusal.index == 1
    assert cause in refusal.reason
    assert store.tree(TRACE).trace.run_count == 2


def test_absurd_usage_spares_the_batch(store):
    absurd = {"input_tokens": 1e308, "output_tokens": 1e308, "cost": "much", "other": 1, "unpriced_calls": 7}
    keep(store, run(1), *(call(number, 1, usage=absurd) for number in range(2, 9)))
    assert (store.tree(TRACE).trace.total_tokens, store.tree(TRACE).trace.unpriced_calls) == (0, 7)
    assert "unpriced_calls" not in store.bodies(TRACE, [span_id(2)])[0].usage
    assert store.stats(by=["model"]).items[0].count == 7


def test_a_confined_write_stays_in_its_project(store):
    keep(store, opened(1, project="theirs"), opinion("theirs"), opinion("waits", 7, project="theirs"))
    refused = [run(2, 1), piece(1, 0, "x"), opinion("a"), opinion("waits", 1, 2, time_us=MIDNIGHT + 1)]
    refusals = store.write([*refused, run(1, trace=2, project="theirs"), opinion("early", 5)], project="ours")
    assert [(refusal.index, refusal.reason) for refusal in refusals] == [
        (index, "it belongs to another project") for index in range(4)
    ]
    keep(store, run(5, 1))
    assert [feedback.id for feedback in store.tree(TRACE).feedback] == ["theirs"]
    assert numbers(store.traces(Filter(project="ours"))) == [2]
    assert store.locate(TRACE, project="ours") == []


def test_an_open_run_is_abandoned_while_its_writer_is_silent(store, monkeypatch):
    keep(store, opened(1, writer="dead"), run(2, 1, writer="dead"), opened(1, trace=2, writer="slow"))
    keep(store, opened(1, trace=3))
    assert numbers(store.traces(Filter(status="running"))) == [3, 2, 1]
    later = ids.now_us() + 31 * SECOND
    monkeypatch.setattr(ids, "now_us", lambda: later)
    keep(store, Heartbeat("slow"))
    assert [trace.status for trace in store.traces().items] == ["running", "running", "abandoned"]
    assert [row.status for row in store.tree(TRACE).runs] == ["abandoned", "ok"]
    assert numbers(store.runs(Filter(status="abandoned"))) == [(1, 1)]
    assert numbers(store.traces(Filter(status="running"))) == [3, 2]
    keep(store, Heartbeat("dead"))
    assert store.tree(TRACE).trace.status == "running"


def test_an_abandoned_run_is_still_so_in_a_copy(store, tmp_path, monkeypatch):
    with open_store(tmp_path / "source.db") as source:
        keep(source, opened(1, writer="dead"))
        later = ids.now_us() + 31 * SECOND
        monkeypatch.setattr(ids, "now_us", lambda: later)
        keep(source, opened(2, 1, writer="alive"))
        keep(store, *entries_of_trace(source, source.traces().items[0]))
    assert [row.status for row in store.tree(TRACE).runs] == ["abandoned", "running"]


def test_a_text_grows_by_pieces_and_goes_when_its_run_ends(store):
    keep(store, piece(1, 0, "my key is sk"), piece(3, 20, " 好"), piece(1, 0, "other", run=2))
    assert store.texts(TRACE) == {span_id(1): "my key is sk", span_id(2): "other"}
    keep(store, opened(1), piece(2, 10, "[REDACTED]"), piece(1, 0, "my key is sk"))
    assert store.texts(TRACE)[span_id(1)] == "my key is [REDACTED] 好"
    keep(store, run(1))
    keep(store, piece(4, 0, "late"))
    assert store.texts(TRACE) == {span_id(2): "other"}


def test_feedback_may_come_first_and_the_later_stays(store):
    keep(store, opinion("a", 2, score=1, comment="good", time_us=MIDNIGHT + 5))
    assert [feedback.trace_id for feedback in store.feedback().items] == [None]
    keep(store, run(1, project="p"), run(2, 1), opinion("a", 2, score=0), opinion("b", score=0.5))
    keep(store, opinion("c", key="tone", value={"is": "rude"}))
    tree = store.tree(TRACE)
    assert tree.trace.feedback == {"helpful": 0.75, "tone": None}
    assert [(f.id, f.trace_id, f.comment, f.value) for f in tree.feedback] == [
        ("a", TRACE, "good", None),
        ("c", TRACE, None, {"is": "rude"}),
        ("b", TRACE, None, None),
    ]
    assert [f.id for f in store.feedback([run_id(1)], Filter(project="p", max_score=0.5)).items] == ["b"]
    assert store.feedback(where=Filter(project="default")).items == []


def test_a_run_with_only_a_span_id_has_an_id_that_works(store):
    keep(store, run(1), run(2, 1, id=None))
    made = store.tree(TRACE).runs[1].id
    keep(store, structs.replace(opinion("a"), run_id=made))
    assert made == "00000001-0000-7000-0000-000000000002"
    assert store.locate(made) == [Located(TRACE, span_id(2), "default")]
    assert store.feedback([made]).items[0].trace_id == TRACE


def test_changes_since_a_cursor(store):
    keep(store, run(1), run(1, trace=2), run(1, trace=3), opened(1, trace=5, project="p"))
    first = store.changes()
    assert (first.traces, store.changes(first.cursor)) == ([], first)
    keep(store, run(1), opinion("a", trace=2), run(1, trace=4), piece(1, 0, "x", trace=5), Heartbeat("w"))
    store.delete(Filter(trace_id=trace_id(3)))
    changes = store.changes(first.cursor)
    assert {trace.trace_id for trace in changes.traces} == {trace_id(2), trace_id(4)}
    assert changes.deleted == [Located(trace_id(3), None, "default")]
    assert changes.speaking == [Located(trace_id(5), span_id(1), "p")]
    confined = store.changes(first.cursor, project="p")
    assert (confined.traces, confined.deleted, confined.speaking) == ([], [], changes.speaking)
    assert store.changes(changes.cursor).traces == []


def test_a_flood_of_changes_comes_in_parts_with_none_lost(store):
    cursor, seen = store.changes().cursor, []
    keep(store, *(run(1, trace=trace) for trace in range(1200)))
    while (changes := store.changes(cursor)).traces:
        cursor = changes.cursor
        seen += [trace.trace_id for trace in changes.traces]
    assert sorted(seen) == [trace_id(trace) for trace in range(1200)]


def test_tokens(store):
    reader, writer = (Token(name=name, digest=name * 2, created=hour(1), project="p") for name in "ab")
    for token in (writer, reader, writer := structs.replace(writer, can_read=False)):
        store.set_token(token.name, token)
    assert store.tokens() == [reader, writer]
    store.set_token("a", None)
    store.set_token("a", reader)
    store.set_token("never made", None)
    assert store.tokens() == [writer]


@pytest.mark.parametrize("size", [1, 80, 200, 1024, 40_000])
def test_an_event_of_any_size_comes_back(store, size):
    data = {"text": "x" * size, "steps": [{"said": "y" * size}], "counts": [1] * size}
    events = [{"name": "n" * size, "time": "2027-01-01T00:00:00+00:00", "data": data}] * 2
    keep(store, opened(1, events=events))
    keep(store, run(1))
    assert store.bodies(TRACE)[0].events == events
