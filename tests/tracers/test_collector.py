import contextlib
import uuid

import pytest

from runtree import RunCollector, span, tracing
from tests.support import shapes


def agent():
    with span("agent"):
        with span("search", run_type="tool"):
            pass
        with contextlib.suppress(ValueError), span("search", run_type="tool"):
            raise ValueError


def test_it_keeps_roots_and_failed_ones_too(collector):
    agent()
    with contextlib.suppress(ValueError), span("failed"):
        raise ValueError
    assert shapes(collector) == [("agent", ["search", "search"]), "failed"]


def test_find_matches_all_that_is_given_at_any_depth(collector):
    agent()
    root, good, bad = collector.find()
    assert collector.find(name="search") == collector.find(run_type="tool") == [good, bad]
    assert collector.find(status="ok") == [root, good]
    assert collector.find("search", status="error") == [bad]
    assert collector.find("agent", run_type="tool") == []


def test_the_example_id_is_seen_by_this_collector_alone(collector):
    example = uuid.uuid4()
    stamping = RunCollector(example_id=example)
    with tracing(handlers=[stamping]):
        agent()
    [stamped], [plain] = stamping.traced_runs, collector.traced_runs
    assert stamped.to_dict() == plain.to_dict() | {"reference_example_id": str(example)}
    assert plain.reference_example_id is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: RunCollector(example_id=[1]), r"example_id=\[1\].*a UUID"),
        (lambda: RunCollector().find(status="failed"), "status='failed'.*use one of.*error"),
        (lambda: RunCollector().find(run_type="model"), "run_type='model'.*use one of.*llm"),
    ],
)
def test_a_wrong_option_names_the_value_and_the_remedy(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
