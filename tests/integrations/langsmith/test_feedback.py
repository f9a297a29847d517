import uuid
from datetime import timedelta

import langsmith
import numpy as np
import pytest

import runtree
from tests.export.langsmith_mock import project_id
from tests.support import run_program


def finished_run():
    with runtree.span("answer") as run:
        return run.id


@pytest.mark.filterwarnings("ignore:Creating feedback for a run without session_id")
def test_it_follows_its_run_and_matches_the_sdks(server, tracer, make_client):
    given = {"score": 2 / 3, "value": "good", "comment": "", "correction": {"output": "晴"}}
    with runtree.span("open") as run:
        runtree.feedback(uuid.UUID(run.id), "helpful", **given)
    assert runtree.flush()
    make_client().create_feedback(run.id, "helpful", **given)
    varying = dict.fromkeys(("id", "created_at", "modified_at", "extend_trace_retention"))
    ours, theirs = server.feedback
    assert ours | varying == theirs | varying
    assert [request.status for request in server.writes if request.status != 202] == []


def test_from_another_process(server, tracer, tmp_path):
    run_id = finished_run()
    assert runtree.flush()
    run_program(tmp_path, f"import runtree; runtree.feedback({run_id!r}, 'helpful', score=1)", env=server.env)
    assert [(sent["run_id"], sent["score"]) for sent in server.feedback] == [(run_id, 1)]


def test_it_is_masked_and_sent_once_even_where_runs_are_off(server, tracer):
    run_id, twin = finished_run(), runtree.LangSmithTracer(endpoint=server.url, api_key=server.api_key)
    with runtree.tracing(enabled=False, handlers=[twin], redact=lambda text: text.replace("Paris", "*")):
        runtree.feedback(run_id, "k", score=np.float32(0.5), comment="in Paris", value={"password": "x"})
    assert runtree.flush()
    [sent] = server.feedback
    assert (sent["score"], sent["comment"], sent["value"]) == (0.5, "in *", {"password": "[REDACTED]"})


def test_it_goes_where_the_sdks_context_sends_runs(server, other_server, switch_on, make_client):
    switch_on()
    with langsmith.tracing_context(client=make_client(other_server)):
        runtree.feedback(finished_run(), "k", score=True)
    assert runtree.flush()
    assert (server.writes, other_server.feedback[0]["score"]) == ([], True)


@pytest.mark.parametrize(
    ("flags", "named", "expected"),
    [
        ({}, None, None),
        ({}, "my app", project_id("my app")),
        ({"ch_query_enabled": False}, None, project_id("my app")),
    ],
)
def test_the_projects_id_goes_along_where_it_is_named_or_needed(server, tracer, flags, named, expected):
    server.info["instance_flags"] |= flags
    with runtree.tracing(project="my app"):
        runtree.feedback(finished_run(), "k", project=named)
    assert runtree.flush()
    assert server.feedback[0].get("session_id") == expected


def test_it_waits_for_a_run_that_is_not_stored_yet(server, tracer, make_client):
    run = langsmith.RunTree(name="late", client=make_client())
    runtree.feedback(run.id, "k", score=1)
    server.wait_for(lambda: any(request.status == 404 for request in server.writes))
    run.post()
    assert runtree.flush()
    assert len(server.feedback) == 1


def test_after_an_outage_it_still_gives_its_run_a_moment(server, tracer, make_client, monkeypatch):
    monkeypatch.setattr("runtree.export.langsmith.FEEDBACK_PATIENCE", timedelta(0))
    run = langsmith.RunTree(name="late", client=make_client())
    server.answer(503, times=1)
    runtree.feedback(run.id, "k", score=1)
    server.wait_for(lambda: any(request.status == 404 for request in server.writes))
    run.post()
    assert runtree.flush()
    assert len(server.feedback) == 1


@pytest.mark.parametrize("project", [None, "unknown"])
def test_an_unknown_run_costs_a_warning_and_holds_nothing_up(server, tracer, monkeypatch, logged, project):
    monkeypatch.setattr("runtree.export.langsmith.FEEDBACK_PATIENCE", timedelta(0))
    runtree.feedback(run_id := uuid.uuid7(), "k", project=project)
    finished_run()
    assert not runtree.flush()
    [warning] = logged()
    assert (str(run_id) in warning, server.tree(), tracer.counts.dropped) == (True, ["answer"], 1)


def test_it_does_not_wait_for_a_run_that_sampling_left_out(server, switch_on, logged):
    switch_on(LANGSMITH_TRACING_SAMPLING_RATE="0")
    runtree.feedback(finished_run(), "k")
    assert not runtree.flush()
    [warning] = logged()
    assert (len(server.writes), "sampling may have left it out" in warning) == (1, True)


def test_feedback_with_nowhere_to_go_is_not_dropped_in_silence(logged):
    runtree.feedback(uuid.uuid7(), "k")
    runtree.feedback(finished_run(), "k")
    assert logged() == [
        "runtree: feedback is being dropped, because no attached exporter takes feedback",
        "runtree: feedback is being dropped, because its run was not recorded",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"run_id": "7"}, "run_id='7' is no UUID"),
        ({"key": ""}, "key='' is not allowed"),
        ({"score": "good"}, "score='good' is not allowed; pass a finite number, or pass it as value="),
        ({"score": float("nan")}, "score=nan is not allowed"),
        ({"comment": 3}, "comment=3 is not allowed"),
        ({"correction": "x"}, "correction='x' is not allowed"),
    ],
)
def test_bad_arguments_raise(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        runtree.feedback(**{"run_id": uuid.uuid7(), "key": "k"} | options)
