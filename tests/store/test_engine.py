"""What servers need of the store beyond its public interface."""

import pytest

from runtree import Filter, open_store
from tests.server.samples import child, root
from tests.store.conftest import ENGINES
from tests.store.opensearch import node
from tests.store.samples import keep, opinion, run, trace_id


@pytest.fixture(params=["sqlite", "opensearch"])
def engine(request):
    opener = node.EmptiedStore if request.param == "opensearch" else open_store
    with opener(ENGINES[request.param][0](request)) as engine:
        yield engine


def test_known_traces(engine):
    kept, deleted, unwritten = root(), root(), root()
    engine.write([step := child(kept), deleted])
    engine.delete(Filter(trace_id=(deleted.id,)))
    assert engine.known_traces([kept.id, step.id, deleted.id, unwritten.id]) == {kept.id}
    assert engine.known_traces([]) == set()


def test_declared_projects_are_not_listed_with_those_that_have_runs(engine):
    for name in ("shop", "客服" * 20_000, "shop"):
        engine.declare_project(name)
    assert (engine.declared_projects(), engine.projects()) == (["shop", "客服" * 20_000], [])


def test_feedback_is_found_and_deleted_by_its_id(engine):
    keep(engine, run(1, project="shop"), opinion("kept", score=1), opinion("slip", score=0))
    keep(engine, opinion("waiting", trace=2))
    found = engine.find_feedback("slip", project="shop")
    assert (found.score, found.trace_id) == (0, trace_id(1))
    assert engine.find_feedback("slip", project="other") is None
    assert engine.find_feedback("waiting").trace_id is None
    for name in ("slip", "slip", "waiting", "unknown"):
        engine.delete_feedback(name)
        assert engine.find_feedback(name) is None
    keep(engine, run(1, trace=2))
    assert [each.id for each in engine.feedback().items] == ["kept"]
    assert [trace.feedback for trace in engine.traces().items] == [{}, {"helpful": 1}]
