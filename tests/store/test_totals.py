"""Totals that are carried up change by change, against a count from nothing and against the tree."""

import random

import pytest

from runtree.store.facts import facts_of
from runtree.store.totals import NOT_ARRIVED, NOTHING, TOP, link_of, recount
from runtree.store.trees import tree_rows
from tests.store.samples import call, run, trace_id


def some_run(chance):
    number, parent = chance.randint(1, 8), chance.choice([None, *range(1, 10)])
    usage = chance.choice([{"tokens": None}, {}, {"cost": 0.1}, {"tokens": (number, 1), "cost": 0.7}])
    return facts_of(call(number, parent, **usage) if chance.random() < 0.7 else run(number, parent), {}.get)


@pytest.mark.parametrize("seed", range(3))
def test_runs_that_change_their_parents_and_usage(seed):
    chance, runs, links, below = random.Random(seed), {}, {}, {}

    def held(span_id):
        return links.get(span_id, NOT_ARRIVED), below.get(span_id, NOTHING)

    for _ in range(500):
        runs |= (
            new := {facts.span_id: facts for facts in [some_run(chance) for _ in range(chance.randint(1, 3))]}
        )
        changed = {span_id: link_of(facts) for span_id, facts in new.items()}
        below |= recount(changed, held)
        links |= changed
        afresh = recount(links, lambda span_id: (NOT_ARRIVED, NOTHING))
        assert {
            span_id: sums for span_id, sums in below.items() if sums != NOTHING or span_id == TOP
        } == afresh

        rows = tree_rows(list(runs.values()), trace_id(1), "default", set())
        tops = [row.total_usage or {} for row in rows if row.depth == 0]
        assert below[TOP].input_tokens == sum(usage.get("input_tokens", 0) for usage in tops)
        for row in rows:
            if (sums := below.get(row.span_id, NOTHING)).priced_calls:
                assert (row.total_usage["cost"], row.total_usage.get("unpriced_calls", 0)) == (
                    sums.cost,
                    sums.unpriced_calls,
                )
