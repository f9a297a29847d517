"""Where documents go, and what happens when part of a request fails."""

from datetime import timedelta
from unittest import mock

import pytest

from runtree import Filter, open_store
from runtree.model import ids
from runtree.store.errors import StoreBusyError, StoreError
from runtree.store.opensearch.layout import DAY_US
from tests.store.opensearch import node
from tests.store.samples import MIDNIGHT, failed, hour, keep, numbers, opinion, part, run, trace_id


@pytest.fixture
def own(monkeypatch):
    """A store with two shards, which a test may damage. It is the fifth day of the samples."""
    monkeypatch.setattr(ids, "now_us", lambda: MIDNIGHT + 4 * DAY_US)
    with open_store(node.new_address("?shards=2")) as own:
        yield own
        own._indices.request("DELETE", f"/{own._indices.target.prefix}.*")


def partitions(store):
    return sorted(
        name.rpartition(".")[2] for name in store._indices.request("GET", f"/{store._indices.partitions}")
    )


def test_all_of_a_trace_is_in_one_shard_of_one_partition_whenever_it_comes(own, ask):
    keep(own, part(1, start_us=MIDNIGHT + 5), *(run(1, trace=trace) for trace in range(2, 20)))
    late_us = MIDNIGHT + 3 * DAY_US
    keep(own, part(1, end_us=late_us), run(2, 1, start_us=late_us), opinion("a", 2, time_us=late_us))
    indices = own._indices
    indices.refresh(indices.partitions)
    hits = indices.hits(indices.partitions, {"match_all": {}}, size=100, explain=True)
    homes = [hit["_shard"] for hit in hits if hit["_routing"] == trace_id(1)]
    assert (len(homes), len(set(homes)), len({hit["_shard"] for hit in hits})) == (4, 1, 2)
    assert partitions(own) == ["2027-01-01"]

    with mock.patch.object(indices, "request", wraps=indices.request) as spy:
        assert own.tree(trace_id(1)).trace.run_count == 2
    assert [len(call.args[2]["docs"]) for call in spy.call_args_list] == [1, 1]


def test_wrong_clocks_make_few_partitions(own):
    starts_us = [1, 10**15, MIDNIGHT - 100 * DAY_US, MIDNIGHT - 101 * DAY_US, 10**16, 10**17]
    keep(own, *(run(1, trace=trace, start_us=start_us) for trace, start_us in enumerate(starts_us)))
    assert partitions(own) == ["2025-01", "2026-09", "2027-01-05"]
    assert numbers(own.traces()) == [5, 4, 2, 3, 1, 0]


def test_prune_drops_whole_partitions_where_it_can(own, ask):
    keep(own, *(run(1, trace=trace) for trace in (1, 2, 25, 49, 60)), failed(1, trace=26), opinion("a"))
    assert own.prune(before=hour(50), keep_failed=True) == 4
    assert (partitions(own), numbers(own.traces())) == (["2027-01-02", "2027-01-03"], [60, 26])
    assert (own.tree(trace_id(1)), own.feedback().items) == (None, [])
    assert ask("GET", f"/{own._indices.catalog}/_count", q="kind:place or kind:feedback_id")["count"] == 2
    own.delete(Filter(trace_id=trace_id(26)))
    assert (own.prune(before=hour(24) + timedelta(days=1)), partitions(own)) == (0, ["2027-01-03"])


def test_prune_by_size_keeps_about_that_share(store):
    keep(store, *(run(1, trace=trace, start_us=MIDNIGHT + trace) for trace in range(20)))
    with mock.patch("runtree.store.opensearch.erasing.Eraser._bytes_used", return_value=1000):
        assert store.prune(most_bytes=250) == 15
    assert numbers(store.traces()) == [19, 18, 17, 16, 15]


def test_users_keys_do_not_grow_the_mapping(store, ask):
    keep(store, run(1))
    before = ask("GET", f"/{store._indices.partitions}/_mapping")
    keys = {f"key.{number}": number for number in range(1500)}
    keep(store, run(2, 1, metadata=keys, usage=keys), opinion("x" * 40_000, key="k" * 70_000, value=keys))
    assert ask("GET", f"/{store._indices.partitions}/_mapping") == before
    assert numbers(store.traces(Filter(metadata={"key.1499": 1499}, feedback="k" * 70_000))) == [1]
    assert store.traces().items == [store.tree(trace_id(1)).trace]


def test_a_batch_takes_six_requests_whatever_its_size(store):
    with mock.patch.object(store._indices, "request", wraps=store._indices.request) as spy:
        keep(store, *(run(n, n - 1 or None, trace) for n in range(1, 6) for trace in range(20)))
    assert spy.call_count == 6


def test_one_refused_item_fails_the_write_and_sending_again_completes_it(own, ask):
    keep(own, run(1))
    first = f"/{own._indices.partitions[:-1]}2027-01-01"
    entries = [run(1, trace=25), run(2, 1)]
    for block, error in (("write", StoreError), ("read_only_allow_delete", StoreBusyError)):
        ask("PUT", f"{first}/_settings", {f"index.blocks.{block}": True})
        with pytest.raises(error, match="cluster_block_exception"):
            own.write(entries)
        ask("PUT", f"{first}/_settings", {f"index.blocks.{block}": None})
    keep(own, *entries)
    assert [trace.run_count for trace in own.traces().items] == [1, 2]


def test_a_search_that_would_miss_a_shard_fails(own, ask, monkeypatch):
    monkeypatch.setattr("runtree.store.opensearch.cluster._SHARD_WAITS", [0])
    keep(own, run(1))
    lost = f"/{own._indices.partitions[:-1]}2027-01-02"
    ask("PUT", lost, {"settings": {"routing.allocation.require._name": "nobody"}}, wait_for_active_shards=0)
    for query in (own.traces, own.runs, own.stats, own.threads, own.projects, own.feedback):
        with pytest.raises(StoreError, match=r"shard"):
            query()
    with pytest.raises(StoreError, match=r"shard"):
        own.delete(Filter())
    assert own.tree(trace_id(1)).trace.run_count == 1
    ask("DELETE", lost)
    ask("POST", f"/{own._indices.partitions}/_close")
    for query in (own.traces, lambda: own.tree(trace_id(1))):
        with pytest.raises(StoreError, match="closed"):
            query()


def test_deleted_indices_come_back_and_a_newer_format_is_refused(own, ask):
    prefix, address = own._indices.target.prefix, str(own._indices.target)
    ask("DELETE", f"/{prefix}.*")
    with open_store(address) as again:
        keep(again, run(1))
        assert numbers(again.traces()) == [1]
    for meta, cause in (({"runtree_format": 2}, "upgrade runtree"), ({}, "give another prefix")):
        ask("PUT", f"/_index_template/{prefix}.runs", {"index_patterns": [f"{prefix}.runs.*"], "_meta": meta})
        with pytest.raises(StoreError, match=cause):
            open_store(address)
