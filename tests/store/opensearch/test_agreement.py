"""OpenSearch answers as SQLite does."""

import random
from itertools import batched

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs, to_builtins

from runtree import Filter, open_store
from tests.store.opensearch import node
from tests.store.samples import all_pages, call, keep, numbers, run, start_us, trace_id
from tests.store.test_any_order import FEEDBACK, RUNS, TEXTS, answers

FILTERS = Filter(), Filter(q="pea a", name="a"), Filter(project="p", min_score=2)


def in_trace(entry, trace):
    """The runs of trace 1 have the ids that feedback names."""
    return entry if trace == 1 else structs.replace(entry, trace_id=trace_id(trace), id=None)


def with_leeway(value, name=""):
    if isinstance(value, dict):
        return {key: with_leeway(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [with_leeway(item) for item in value]
    return pytest.approx(value, rel=0.05) if name.endswith(("p50_ms", "p95_ms")) and value else value


def some_answers(store):
    return [
        *(read(trace_id(1)) for read in (store.tree, store.bodies, store.texts)),
        *(query(where) for where in FILTERS for query in (store.traces, store.runs)),
        store.stats(by=["user", "project"], of="runs"),
        store.feedback(),
        store.threads(),
    ]


def all_answers(store):
    paged = [all_pages(query, limit=2) for query in (store.traces, store.runs, store.threads)]
    return [*some_answers(store), *answers(store), *paged]


@pytest.mark.parametrize(
    ("examples", "answers_of"), [(12, some_answers), pytest.param(100, all_answers, marks=pytest.mark.slow)]
)
def test_both_engines_give_the_same_answers(tmp_path_factory, examples, answers_of):
    @settings(max_examples=examples)
    @given(
        st.lists(st.builds(in_trace, RUNS, st.sampled_from([1, 1, 2, 3])), min_size=6, max_size=14),
        st.lists(FEEDBACK | TEXTS, max_size=4),
        st.integers(3, 6),
        st.randoms(use_true_random=False),
    )
    def check(runs, others, batch_size, chance):
        entries = runs + others
        shuffled = entries + chance.choices(entries, k=4)
        chance.shuffle(shuffled)
        path = tmp_path_factory.mktemp("store") / "traces.db"
        with open_store(path) as file, node.EmptiedStore(node.address()) as cluster:
            keep(file, *entries)
            for batch in batched(shuffled, batch_size, strict=False):
                keep(cluster, *batch)
            assert to_builtins(answers_of(cluster)) == with_leeway(to_builtins(answers_of(file)))

    check()


def test_percentiles_and_many_groups_agree(store, tmp_path):
    chance = random.Random(7)
    entries = [
        call(number, model=f"model {int(chance.paretovariate(0.4))}", cost=chance.random())
        for number in range(1, 900)
    ]
    for entry in entries:
        entry.end_us = entry.start_us + int(chance.choice([1e3, 1e6]) * chance.lognormvariate(0, 1))
        entry.first_token_us = chance.choice([None, entry.start_us + chance.randrange(10**6)])
    with open_store(tmp_path / "traces.db") as file:
        groups = []
        for each in (store, file):
            keep(each, *entries)
            groups.append(to_builtins(each.stats(by=["model"], limit=1000).items))
    for group in groups[1]:
        group["cost"] = pytest.approx(group["cost"])
    assert len(groups[0]) > 100
    assert groups[0] == with_leeway(groups[1])


def test_threads_that_interleave_are_each_on_one_page(store, tmp_path):
    chance = random.Random(7)
    entries = [
        run(1, trace=n, start_us=start_us(n // 5), metadata={"thread_id": int(chance.expovariate(0.3))})
        for n in range(60)
    ]
    with open_store(tmp_path / "traces.db") as file:
        for each in (store, file):
            keep(each, *entries)
        assert all_pages(store.threads, limit=2) == file.threads().items


def test_no_character_is_syntax_and_no_word_is_too_long(store):
    words = ["😀", "a😀b😀", "*", "a?c", "\\", "q" * 20 + "z." * 3000]
    keep(store, *(run(1, trace=n, name="", inputs={"text": word}) for n, word in enumerate(words)))
    keep(store, run(1, trace=9, name="abc"))
    found = [numbers(store.traces(Filter(q=word))) for word in words]
    assert found == [[1, 0], [1], [2], [3], [4], [5]]


def test_a_search_pages_alike_for_rare_common_and_old_words(store, tmp_path, monkeypatch):
    monkeypatch.setattr("runtree.store.opensearch.listing._FEW_RUNS", 5)
    words = {"all": range(40), "old": range(12), "rare": (3, 30, 31), "even": range(0, 40, 2)}
    entries = [
        run(number, trace=trace, start_us=start_us(0, trace**3), name=word)
        for number, (word, traces) in enumerate(words.items(), 1)
        for trace in traces
    ]
    with open_store(tmp_path / "traces.db") as file:
        for each in (store, file):
            keep(each, *entries)
        for q, limit in ((None, 9), ("all", 4), ("old", 3), ("rare", 2), ("even rare", 1), ("old even", 2)):
            assert all_pages(store.traces, Filter(q=q), limit=limit) == file.traces(Filter(q=q)).items
