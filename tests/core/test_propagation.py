import http.client
import itertools
import json
import uuid
from datetime import UTC, datetime
from urllib.parse import quote, unquote

import pytest
import starlette.datastructures
import werkzeug.datastructures
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.runnables import RunnableLambda

import runtree
from runtree import span, tracing
from runtree.model.sampling import keeps
from tests.core.recording import leaf
from tests.export.langsmith_mock import check_run
from tests.support import run_program, shapes

TRACE, SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
TRACEPARENT = f"00-{TRACE}-{SPAN}-01"
RUN_ID = "0198c0de-1234-7abc-8def-0123456789ab"
ORDER = f"20260102T030405000006Z{RUN_ID}"
KEY = "sk-proj-" + "a1B2c3D4" * 6


def served(headers, **options):
    """The run of a service that got these headers, and the headers that it would send on."""
    with tracing(handlers=[runtree.RunCollector()], parent=headers, **options), span("served") as run:
        return run, runtree.headers()


def is_new_trace(run):
    ids = run.trace_id, run.parent_run_id, run.parent_span_id
    return ids == (run.id, None, None) and "." not in run.dotted_order


def test_a_run_continues_its_callers_trace(collector):
    with span("root") as root, span("caller") as caller:
        headers = runtree.headers()
    assert headers == {
        "traceparent": f"00-{uuid.UUID(root.id).hex}-{uuid.UUID(caller.id).bytes[8:].hex()}-01",
        "langsmith-trace": caller.dotted_order,
    }
    with tracing(parent=headers), span("served") as run, span("inner") as inner:
        assert run.record().parent_span_id == caller.span_id
    assert (run.trace_id, run.parent_run_id, inner.trace_id) == (root.id, caller.id, root.id)
    assert inner.dotted_order.split(".")[:3] == [*caller.dotted_order.split("."), run.dotted_order[-58:]]
    assert shapes(collector) == [("root", ["caller"]), ("served", ["inner"])]


def test_a_parent_known_only_by_its_span_and_the_hop_after_it():
    run, headers = served({"traceparent": TRACEPARENT, "tracestate": "vendor=1"})
    assert (run.trace_id, run.parent_span_id, run.parent_run_id) == (str(uuid.UUID(TRACE)), SPAN, None)
    assert "." not in run.dotted_order
    third, _ = served(headers)
    assert (third.trace_id, third.parent_run_id) == (run.trace_id, run.id)
    assert third.dotted_order.startswith(run.dotted_order + ".")
    assert headers["tracestate"] == "vendor=1"


def test_headers_that_name_different_parents():
    behind_proxy, _ = served(
        {"traceparent": f"00-{uuid.UUID(RUN_ID).hex}-{SPAN}-01", "langsmith-trace": ORDER}
    )
    assert (behind_proxy.trace_id, behind_proxy.parent_span_id) == (RUN_ID, "8def0123456789ab")
    in_both, _ = served({"traceparent": TRACEPARENT, "langsmith-trace": ORDER})
    assert (uuid.UUID(in_both.trace_id).hex, in_both.parent_span_id) == (TRACE, SPAN)
    assert behind_proxy.parent_run_id == in_both.parent_run_id == RUN_ID


def as_message(name, value):
    message = http.client.HTTPMessage()
    message[name] = value
    return message


@pytest.mark.parametrize(("name", "value"), [("TraceParent", TRACEPARENT), ("Langsmith-Trace", ORDER)])
@pytest.mark.parametrize(
    "carry",
    [
        lambda name, value: {name: f" {value}\t", 3: None},
        lambda name, value: [(name.encode(), value.encode())],
        lambda name, value: {"HTTP_" + name.upper().replace("-", "_"): value},
        lambda name, value: {name.upper().replace("-", "_"): value},
        lambda name, value: starlette.datastructures.Headers({name: value}),
        lambda name, value: werkzeug.datastructures.Headers({name: value}),
        lambda name, value: value,
        as_message,
    ],
    ids=["dict", "asgi", "wsgi", "variables", "starlette", "werkzeug", "value", "http.client"],
)
def test_every_kind_of_carrier(carry, name, value):
    assert served(carry(name, value))[0].parent_span_id in (SPAN, "8def0123456789ab")


def test_a_later_version_of_traceparent_is_read():
    assert served({"traceparent": f"cc-{TRACE}-{SPAN}-09-more"})[0].parent_span_id == SPAN


@pytest.mark.parametrize(
    "headers",
    [
        {"traceparent": ""},
        {"traceparent": None},
        {"traceparent": TRACEPARENT.upper()},
        {"traceparent": TRACEPARENT + "-more"},
        {"traceparent": TRACEPARENT + "\n"},
        {"traceparent": "ff" + TRACEPARENT[2:]},
        {"traceparent": f"00-{'0' * 32}-{SPAN}-01"},
        {"traceparent": f"00-{TRACE}-{'0' * 16}-01"},
        {"traceparent": f"01-{TRACE}-{SPAN}-01-" + "x" * 10**6},
        [("traceparent", TRACEPARENT)] * 2,
        {b"langsmith-trace": b"\xff\x00"},
        {"langsmith-trace": RUN_ID},
        {"langsmith-trace": ORDER + "."},
        {"langsmith-trace": ORDER.replace("0102T", "1332T") + "." + ORDER},
        {"langsmith-trace": ORDER.replace("2026", "9999")},
        {"langsmith-trace": ORDER.replace("2026", "2\u0660\u0662\u0666")},
        {"langsmith-trace": ORDER.replace(RUN_ID, str(uuid.NIL))},
        {"langsmith-trace": ".".join([ORDER] * 10_000)},
    ],
    ids=itertools.count(),
)
def test_a_malformed_or_huge_header_starts_a_new_trace(headers, collector, caplog):
    with span("outer"):
        assert is_new_trace(served(headers, trust=True)[0])
    assert caplog.messages == []


def test_without_trace_headers_nothing_changes(collector):
    with span("outer"), tracing(parent={"baggage": "langsmith-project=theirs"}, trust=True):
        leaf()
    assert shapes(collector) == [("outer", ["leaf"])]
    assert collector.find()[1].project is None


def damaged(text):
    return st.builds(
        lambda at, cut, junk: text[:at] + junk + text[at + cut :],
        st.integers(0, len(text)),
        st.integers(0, 3),
        st.text(max_size=3) | st.text("0123456789abcdef-.%,=", max_size=3),
    )


@given(
    st.fixed_dictionaries(
        {},
        optional={
            "traceparent": damaged(TRACEPARENT),
            "tracestate": st.text(),
            "langsmith-trace": damaged(ORDER),
            "baggage": damaged(
                "langsmith-metadata=%7B%22k%22%3A%5B1%5D%7D,langsmith-tags=a,langsmith-project=p"
            ),
        },
    )
)
def test_any_headers_give_a_valid_run_and_valid_headers(headers):
    run, sent = served(headers, trust=True)
    json.loads(run.to_json())
    check_run("patch", run.to_dict() | {"trace_id": run.dotted_order[22:58]})
    assert all(value.isascii() and value.isprintable() for value in sent.values())
    assert served(sent)[0].parent_run_id == run.id


def test_a_caller_whose_clock_is_ahead():
    with (
        tracing(handlers=[runtree.RunCollector()], parent=ORDER.replace("2026", "2999")),
        span("served"),
        span("inner") as inner,
    ):
        check_run("patch", inner.to_dict())
    assert inner.start_time <= inner.end_time <= datetime.now(UTC)


def test_only_named_metadata_is_sent_and_it_is_masked(collector):
    metadata = {"tenant": "açme, inc", "note": f"key {KEY}", "api_key": "hunter2", "other": 1}
    with tracing(metadata=metadata, project="p", tags=["t"], redact=str.upper), span("root") as run:
        run.add_metadata({"late": 2})
        assert "baggage" not in runtree.headers()
        baggage = runtree.headers(metadata=["tenant", "note", "api_key", "late", "absent"])["baggage"]
    assert json.loads(unquote(baggage.removeprefix("langsmith-metadata="))) == {
        "tenant": "AÇME, INC",
        "note": "KEY [REDACTED]",
        "api_key": "[REDACTED]",
        "late": 2,
    }


@given(st.dictionaries(st.text("abc é,;=%", min_size=1, max_size=5), st.text(max_size=8) | st.booleans()))
def test_metadata_survives_a_hop(metadata):
    with tracing(handlers=[runtree.RunCollector()], metadata=metadata), span("caller") as caller:
        headers = runtree.headers(metadata=list(metadata))
    assert served(headers, trust=True)[0].metadata == caller.metadata


def test_long_headers_are_left_out(collector, caplog):
    @runtree.trace(metadata={"big": "x " * 3000})
    def descend(levels):
        return descend(levels - 1) if levels > 1 else runtree.headers(metadata=["big"])

    assert list(descend(69)) == ["traceparent", "langsmith-trace"]
    assert list(descend(70)) == ["traceparent"]
    assert [message for message in caplog.messages if "was left out" in message] == caplog.messages[:1] != []


def test_what_the_caller_says_counts_only_with_trust():
    runtree.configure(sample_rate=1)
    metadata = quote(json.dumps({"tenant": "theirs", "kept": "theirs", "password": "hunter2"}))
    headers = [
        ("traceparent", TRACEPARENT[:-1] + "0"),
        ("baggage", f"other=1, langsmith-metadata={metadata};property"),
        ("baggage", "langsmith-project=their%20project,langsmith-tags=a%2Cb"),
    ]
    run, sent = served(headers)
    assert (run.project, run.tags, run.metadata, sent["traceparent"][-2:]) == (None, [], {}, "01")
    run, sent = served(headers, trust=True, metadata={"kept": "ours"})
    assert (run.project, run.tags, sent["traceparent"][-2:]) == ("their project", ["a", "b"], "00")
    assert run.metadata == {"tenant": "theirs", "kept": "ours", "password": "[REDACTED]"}
    assert served(headers, trust=True, project="ours")[0].project == "ours"


@pytest.mark.parametrize(
    "metadata", ["{", "[1]", "[" * 2500, "%FF", '{"k":"' + "x" * 10_000 + '"}'], ids=itertools.count()
)
def test_bad_baggage_costs_only_itself(metadata):
    run, _ = served({"traceparent": TRACEPARENT, "baggage": f"langsmith-metadata={metadata}"}, trust=True)
    assert (run.parent_span_id, run.metadata) == (SPAN, {})


def test_sampling_is_by_whole_traces_and_spares_other_handlers(collector):
    runtree.configure(sample_rate=0.5)
    for _ in range(50):
        with span("root") as root, span("inner"):
            headers = runtree.headers()
        flags = "01" if keeps(root.id, 0.5) else "00"
        assert headers["traceparent"][-2:] == served(headers)[1]["traceparent"][-2:] == flags
    assert len(collector.find(name="inner")) == 50


def test_a_trusted_decision_beats_the_local_rate():
    runtree.configure(sample_rate=0)
    assert [served(TRACEPARENT, trust=trust)[1]["traceparent"][-2:] for trust in (True, False)] == [
        "01",
        "00",
    ]


def test_a_service_that_records_nothing_passes_the_trace_on():
    assert runtree.headers() == {}
    with tracing(parent={"traceparent": TRACEPARENT, "langsmith-trace": ORDER}), span("inert"):
        assert runtree.headers() == {"traceparent": TRACEPARENT, "langsmith-trace": ORDER}
        with tracing(enabled=False):
            assert runtree.headers() == {}


def test_a_request_that_stays_in_the_process_stays_in_the_tree(collector):
    with span("root"), tracing(parent=runtree.headers()):
        leaf()
    assert shapes(collector) == [("root", ["leaf"])]


def test_streams_and_langchain_join_the_caller(collector):
    def consume(headers):
        with tracing(parent=headers):
            step.invoke(1)
            with span("job"):
                step.invoke(1)

    step, stepped = RunnableLambda(lambda value: leaf(), name="step"), ("step", ["leaf"])
    with tracing(parent=TRACEPARENT):
        list(runtree.stream_events(leaf))
        step.invoke(1)
    RunnableLambda(consume).invoke({"traceparent": TRACEPARENT})
    assert shapes(collector) == ["leaf", stepped, stepped, ("job", [stepped]), "consume"]
    assert [root.parent_span_id for root in collector.traced_runs] == [SPAN] * 4 + [None]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tracing(parent=object()), "pass the request's headers"),
        (lambda: tracing(parent={}, trust="false"), "trust='false'"),
        (lambda: runtree.headers(metadata="tenant"), "pass a list"),
        (lambda: runtree.configure(sample_rate=10), "from 0 to 1"),
        (lambda: runtree.configure(sample_rate=float("nan")), "sample_rate=nan"),
    ],
)
def test_bad_options(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


CHILD = """
import json, sys, threading
import runtree

runtree.configure(handlers=[collector := runtree.RunCollector()])
if sys.argv[1:]:
    runtree.configure(redact=str.upper)
thread = threading.Thread(target=runtree.trace(lambda text: text), args=["private"])
thread.start()
thread.join()
print(collector.traced_runs[0].to_json().decode())
"""


def test_a_subprocess_joins_the_run_that_started_it(tmp_path, collector):
    with tracing(project="shop", metadata={"tenant": "acme", "other": 1}), span("root") as root:
        env = runtree.child_env(metadata=["tenant"])
        assert env["TRACEPARENT"] == runtree.headers()["traceparent"]
    run = json.loads(run_program(tmp_path, CHILD, env=env).stdout)
    assert (run["trace_id"], run["parent_run_id"]) == (root.id, root.id)
    assert (run["project"], run["metadata"], run["inputs"]) == (
        "shop",
        {"tenant": "acme"},
        {"text": "private"},
    )


@pytest.mark.parametrize(("sets_own", "text"), [(False, "[REDACTED]"), (True, "PRIVATE")])
def test_a_subprocess_needs_a_redact_function_where_its_parent_has_one(tmp_path, sets_own, text):
    with tracing(redact=str.upper):
        env = runtree.child_env()
    result = run_program(tmp_path, CHILD.replace("sys.argv[1:]", str(sets_own)), env=env)
    assert json.loads(result.stdout)["inputs"] == {"text": text}
    assert sets_own or "did not reach this child process" in result.stderr


def test_a_subprocess_of_a_disabled_block_records_nothing(tmp_path):
    with tracing(enabled=False):
        env = runtree.child_env()
    source = CHILD.replace("[0].to_json().decode()", "")
    assert run_program(tmp_path, source, env=env).stdout == "[]\n"


def test_a_traceparent_variable_alone_is_not_followed(tmp_path):
    env = {"TRACEPARENT": TRACEPARENT, "RUNTREE_PARENT": "%%=&traceparent=x"}
    run = json.loads(run_program(tmp_path, CHILD, env=env).stdout)
    assert run["trace_id"] == run["id"]


@pytest.mark.parametrize(("given", "passed_on"), [("01", "01"), ("02", "02"), ("03", "03"), ("fd", "01")])
def test_the_flag_of_a_random_trace_id_is_passed_on_and_unknown_flags_are_not(given, passed_on):
    _, headers = served({"traceparent": TRACEPARENT[:-2] + given}, trust=True)
    assert served(headers, trust=True)[1]["traceparent"][-2:] == passed_on


def test_a_long_tracestate_loses_whole_members():
    members = [f"vendor{number}={'x' * 94}" for number in range(7)]
    _, headers = served(
        {"traceparent": TRACEPARENT, "tracestate": ", ".join([f"long={'x' * 200}", *members])}
    )
    assert headers["tracestate"] == ",".join(members[:4])
