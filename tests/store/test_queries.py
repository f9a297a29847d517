"""Filters, search, paging and statistics, on every engine."""

from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runtree import Filter
from runtree.store.results import Located, Match, Project
from tests.store.samples import (
    all_pages,
    call,
    failed,
    hour,
    keep,
    numbers,
    opened,
    opinion,
    run,
    run_id,
    span_id,
    start_us,
    trace_id,
)

HISTORY = [{"role": "user", "content": "Where is my Überweisung? " + "Please look. " * 20}]
HOSTILE = '" OR 1; --\\ <b>*'


@pytest.fixture(scope="module")
def filled(new_store):
    chat = {"thread_id": "t", "user_id": "ann"}
    with new_store() as store:
        keep(store, run(1, name="chat", project="shop", metadata=chat | {"tier": 1}, inputs={"q": "older"}))
        keep(store, call(2, 1, cost=0.5, inputs={"messages": HISTORY}, first_token_us=start_us(1, 3)))
        keep(store, call(3, 1, cost=0.25, inputs={"messages": HISTORY}, outputs={"content": "今天天气很好"}))
        keep(
            store,
            run(1, trace=2, seconds=9, name="chat", project="shop", metadata=chat, inputs={"q": "newer"}),
            failed(2, 1, 2, run_type="tool", tags=["web", HOSTILE], error={"message": "order #48151623"}),
            call(3, 1, 2, tokens=(100, 50), model="large", tags=["web"], metadata={"a.b": True}),
            failed(1, trace=3, seconds=3, name="job", inputs={"image": "QUJD" * 500, "id": 31337}),
            opened(1, trace=4, name="job", metadata={"thread_id": "t"}),
            opinion("a", 2, score=1),
            opinion("b", 1, 2, score=0),
        )
        yield store


@pytest.mark.parametrize(
    ("conditions", "traces", "runs"),
    [
        ({"project": "default"}, [4, 3], [(4, 1), (3, 1)]),
        ({"since": hour(3), "until": hour(4)}, [3], [(3, 1)]),
        ({"status": "error,running"}, [4, 3], [(4, 1), (3, 1), (2, 2)]),
        ({"status": "error"}, [3], [(3, 1), (2, 2)]),
        ({"has_error": True}, [3, 2], [(3, 1), (2, 2)]),
        ({"has_error": False, "is_root": True}, [4, 1], [(4, 1), (2, 1), (1, 1)]),
        ({"name": "run 3"}, [2, 1], [(2, 3), (1, 3)]),
        ({"run_type": "tool"}, [2], [(2, 2)]),
        ({"tag": ["web", HOSTILE]}, [2], [(2, 2)]),
        ({"tag": HOSTILE, "model": "large"}, [], []),
        ({"metadata": {"tier": 1}}, [1], [(1, 1)]),
        ({"metadata": "a.b=true"}, [2], [(2, 3)]),
        ({"metadata": {HOSTILE: HOSTILE}}, [], []),
        ({"model": "large"}, [2], [(2, 3)]),
        ({"thread": "t", "project": "shop", "is_root": False}, [2, 1], [(2, 3), (2, 2), (1, 3), (1, 2)]),
        ({"user": "ann", "min_duration_ms": "9s"}, [2], [(2, 1)]),
        ({"min_duration_ms": 2000, "max_duration_ms": 3000}, [3], [(3, 1)]),
        ({"min_tokens": 20, "max_tokens": 30}, [1], []),
        ({"min_cost": 0.5}, [1], [(1, 2)]),
        ({"max_cost": 0.3}, [], [(1, 3)]),
        ({"feedback": "helpful"}, [2, 1], [(2, 1), (1, 2)]),
        ({"max_score": 0}, [2], [(2, 1)]),
        ({"trace_id": [trace_id(3), trace_id(9)]}, [3], [(3, 1)]),
        ({"q": "ÜBERWEIS"}, [1], [(1, 3), (1, 2)]),
        ({"q": "天气"}, [1], [(1, 3)]),
        ({"q": "好 look."}, [1], [(1, 3)]),
        ({"q": "older 天"}, [1], []),
        ({"q": "older newer"}, [], []),
        ({"q": "#4815"}, [2], [(2, 2)]),
        ({"q": "1337"}, [3], [(3, 1)]),
        ({"q": HOSTILE}, [2], [(2, 2)]),
        ({"q": "jo", "status": "running"}, [4], [(4, 1)]),
        *(({"q": hidden}, [], []) for hidden in ("content", "user", "qujd", "%", "look_")),
    ],
)
def test_conditions(filled, conditions, traces, runs):
    where = Filter(**conditions)
    assert (numbers(filled.traces(where)), numbers(filled.runs(where))) == (traces, runs)
    assert sum(group.count for group in filled.stats(where).items) == len(traces)
    assert sum(group.count for group in filled.stats(where, by=["name"], of="runs").items) == len(runs)


def test_a_match_shows_the_run_and_the_text_around_the_word(filled, store):
    [trace] = filled.traces(Filter(q="48151623")).items
    assert trace.match.span_id == span_id(2)
    assert "order #48151623" in trace.match.text
    keep(store, run(1, inputs={"q": "ß" * 500 + " Needle " + "z" * 500}))
    assert store.runs(Filter(q="needle")).items[0].match == Match(
        span_id(1), "run 1", f"…{'ß' * 59} Needle {'z' * 119}…"
    )


def test_a_match_keeps_to_one_value_and_usage_is_not_searched(store):
    reply = {"role": "assistant", "content": "A needle.", "usage": {"input_tokens": 8675309}}
    keep(store, run(1, inputs={"q": "before"}, outputs=reply, tags=["after"]))
    assert store.runs(Filter(q="needle")).items[0].match.text == "A needle."
    assert numbers(store.traces(Filter(q="8675309"))) == []


def test_a_replaced_value_is_no_longer_found(store):
    keep(store, opened(1, outputs={"a": "draft " * 100, "b": "sketch"}))
    keep(store, run(1, outputs={"a": "final"}))
    assert [numbers(store.traces(Filter(q=q))) for q in ("draft", "sketch", "final")] == [[], [], [1]]


def test_search_finds_just_what_a_scan_would(store):
    letters, traces = st.text('abß İé天气"\\\n-_1\0', min_size=1, max_size=12), count(1)

    @settings(max_examples=100)
    @given(letters, letters, st.integers(0, 11), st.integers(1, 8), st.sampled_from([1, 40]))
    def check(text, other, start, length, repeats):
        trace, text = next(traces), f"{text} " * repeats
        keep(store, run(1, trace=trace, name="", inputs={"text": text}))
        for query in (text[start : start + length].upper(), other):
            expected = all(word in text.casefold() for word in query.casefold().replace("\0", " ").split())
            assert numbers(store.traces(Filter(q=query, since=hour(trace)))) == [trace] * expected

    check()


def test_a_word_is_found_in_every_run_that_repeats_it_in_a_long_trace(store):
    text = "a rare quokka " * 20
    repeated = {5: {"a": text}, 20: {"b": [{"role": "tool", "content": text}]}, 30: {"c": "quokka"}}
    repeated[35] = repeated[20]
    for number in range(1, 41):
        keep(store, run(number, inputs=repeated.get(number, {"q": "other"})))
    assert numbers(store.runs(Filter(q="quokka"))) == [(1, 35), (1, 30), (1, 20), (1, 5)]
    assert store.traces(Filter(q="quokka other")).items[0].match.span_id == span_id(5)
    assert store.traces(Filter(q="quokka wombat")).items == []


def test_a_common_word_is_found_behind_many_newer_traces(store):
    keep(store, *(run(1, trace=n, inputs={"q": "zq common" if n < 600 else "other"}) for n in range(800)))
    for query in ("common", "zq"):
        assert numbers(store.traces(Filter(q=query), limit=2)) == [599, 598]
        assert len(all_pages(store.runs, Filter(q=query), limit=250)) == 600


def test_pages_miss_and_repeat_nothing_where_times_are_equal(store):
    for trace in range(1, 8):
        known = {"trace": trace, "start_us": start_us(trace // 4), "metadata": {"thread_id": trace}}
        keep(store, run(1, name=f"word {trace}", **known), run(2, 1, **known), opinion(str(trace), 1, trace))
    for query, arguments, options, size in [
        (store.traces, [], {}, 7),
        (store.traces, [Filter(q="word")], {}, 7),
        (store.runs, [], {}, 14),
        (store.threads, [], {}, 7),
        (store.feedback, [], {}, 7),
        (store.stats, [], {"by": ["name"]}, 7),
    ]:
        whole = query(*arguments, **options).items
        assert len(whole) == size
        assert all_pages(query, *arguments, limit=2, **options) == whole


def test_statistics(filled):
    [everything] = filled.stats().items
    assert (everything.keys, everything.count, everything.errors, everything.error_rate) == ([], 4, 1, 0.25)
    assert (everything.input_tokens, everything.cost, everything.unpriced_calls) == (120, 0.75, 1)
    assert everything.p50_ms == pytest.approx(3000, rel=0.05)
    assert everything.p95_ms == pytest.approx(8400, rel=0.08)
    assert [
        (group.keys, group.count, group.output_tokens, group.cost, group.first_token_p50_ms)
        for group in filled.stats(by=["model"]).items
    ] == [(["small"], 2, 10, 0.75, 1000), (["large"], 1, 50, None, None)]
    assert filled.stats(Filter(project="none")).items == []


@pytest.mark.parametrize(
    ("by", "groups"),
    [
        (["user", "project"], [([None, "default"], 2), (["ann", "shop"], 2)]),
        (["metadata.tier"], [([None], 3), (["1"], 1)]),
        (["time"], [(["2027-01-01T00:00:00+00:00"], 4)]),
        (["Time:2h"], [([hour(0).isoformat()], 1), ([hour(2).isoformat()], 2), ([hour(4).isoformat()], 1)]),
    ],
)
def test_groups(filled, by, groups):
    assert [(group.keys, group.count) for group in filled.stats(by=by).items] == groups


def test_threads_and_projects(filled):
    alone, chat = filled.threads().items
    assert (alone.project, alone.trace_count) == ("default", 1)
    assert (chat.thread_id, chat.user_id, chat.trace_count, chat.error_count) == ("t", "ann", 2, 1)
    assert (chat.total_tokens, chat.cost, chat.input_preview) == (180, 0.75, "newer")
    newest = {trace.project: trace.start_time for trace in reversed(filled.traces().items)}
    assert filled.projects() == [Project(name, 2, newest[name]) for name in ("default", "shop")]
    assert chat.last_time == newest["shop"]


def test_locate(filled):
    assert (
        filled.locate(" 00000003-00") == filled.locate("AAAA0003") == [Located(trace_id(3), None, "default")]
    )
    assert filled.locate(run_id(2).replace("-", "")) == [Located(trace_id(1), span_id(2), "shop")]
    assert {found.trace_id for found in filled.locate(span_id(3))} == {trace_id(1), trace_id(2)}
    assert len(filled.locate("0", limit=3)) == 3
    assert filled.locate("") == filled.locate("%") == []


@pytest.mark.parametrize(
    ("query", "options", "cause"),
    [
        ("traces", {"cursor": "nonsense"}, "cursor"),
        ("runs", {"cursor": "9101"}, "cursor"),
        ("changes", {"cursor": "00"}, "cursor"),
        ("traces", {"limit": 0}, "limit"),
        ("traces", {"where": Filter(q=" ".join(map(str, range(65))))}, "at most 64"),
        ("stats", {"by": ["colour"]}, "colour"),
        ("stats", {"by": ["time:0s"]}, "interval"),
        ("stats", {"by": ["name", "user", "time"]}, "one or two"),
        ("stats", {"by": ["model"], "of": "traces"}, "of=runs"),
        ("delete", {"where": Filter(q=" ")}, "q="),
    ],
)
def test_a_wrong_query_names_its_cause(filled, query, options, cause):
    with pytest.raises(ValueError, match=cause):
        getattr(filled, query)(**options)
