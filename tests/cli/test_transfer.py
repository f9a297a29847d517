"""`export` and `import`."""

import json
import subprocess
import uuid

import langsmith.schemas
import pytest
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks import agent_requests, agent_traces
from runtree.model.entries import FeedbackEntry, TextEntry
from tests.cli.commands import START_US, command_line, run, run_id

KEY = "sk-proj-" + "a1B2c3D4" * 6


def shape(root):
    return [root["name"], *map(shape, root["child_runs"])]


def only_tree(cli):
    [trace] = cli("ls", "--json").json()
    return cli("show", trace["trace_id"], "--json").json()


@pytest.mark.parametrize("name", ["all.jsonl", "all.jsonl.gz", "ALL.ZST"])
def test_a_store_round_trips_whole(cli, tmp_path, name):
    speaking, large = run(5, run_type="chat_model", end_us=None), agent_traces.large_trace(150)
    cli.write(
        *large,
        speaking,
        TextEntry(speaking.trace_id, speaking.span_id, 0, 0, "Once upon"),
        FeedbackEntry(run_id(9, 2), run_id(1, 1), "fix", START_US + 1, value={"a": 1}, correction="Bergen"),
        FeedbackEntry(run_id(9, 3), run_id(8), "early", START_US),
    )
    path, copy = tmp_path / name, tmp_path / "copy.db"
    assert cli("export", "-o", path, "--json").json() == {"traces": 5, "runs": 158, "feedback": 3}
    assert path.stat().st_mode & 0o777 == 0o600
    for _ in range(2):
        assert cli("import", path, db=copy).out == "Imported 158 runs and 3 pieces of feedback.\n"
    for words in (["export"], ["ls", "--json"], ["show", run_id(5)], ["show", large[0].trace_id, "--json"]):
        assert cli(*words, db=copy) == cli(*words)


def test_some_traces_go_through_a_pipe_into_another_project(cli, tmp_path):
    exported, copy = cli("export", "00000001", run_id(2), "--user", "ann").out, tmp_path / "copy.db"
    assert exported.startswith('{"kind":"runtree","version":1}\n')
    subprocess.run(
        command_line("import", "--db", copy, "-p", "kept"),
        input=exported.encode(),
        check=True,
        capture_output=True,
    )
    assert (
        cli.names("--project", "kept", "--feedback", "helpful", db=copy) == cli.names(db=copy) == ["answer"]
    )


def test_what_show_prints_can_be_imported(cli, tmp_path):
    shown = cli("show", run_id(1), "--json")
    (path := tmp_path / "shown.json").write_text(shown.out)
    cli("import", path, db=tmp_path / "copy.db")
    assert cli("show", run_id(1), "--json", db=tmp_path / "copy.db") == shown


def test_export_harms_no_other_file(cli, tmp_path):
    assert cli("export", "-o", cli.db).error().endswith("is a database; export to another file")
    assert cli("export", "all.jsonl").error().endswith("write `runtree export -o all.jsonl`")
    assert cli("export", "-o", tmp_path / "no/all.jsonl").error() == f"there is no folder {tmp_path / 'no'}"
    assert len(cli.names()) == 3


def test_a_bad_record_is_named_and_the_rest_are_kept(cli, tmp_path):
    lines = cli("export", "--project", "china").out.splitlines()
    lines[2:2] = [
        lines[1][:60],
        '{"kind":"run","trace_id":7}',
        '{"hello": 1}',
        '{"id": "x", "run_type": "llm"}',
    ]
    lines.append('{"kind":"run","trace_id":"nonsense","span_id":"0000000000000001"}')
    (path := tmp_path / "bad.jsonl").write_text("\n".join(lines))
    result = cli("import", path, db=tmp_path / "copy.db")
    assert result[:2] == (1, "Imported 2 runs; refused 5 records.\n")
    causes = ["3: it is no JSON", "4: Expected `str`", "5: it is no runtree", "6: id='x' is no UUID", "8: "]
    for printed, cause in zip(result.err.splitlines(), causes, strict=True):
        assert printed.startswith(f"{path}: line {cause}")


def test_a_file_from_a_newer_version_is_refused(cli, tmp_path):
    (path := tmp_path / "new.jsonl").write_text(cli("export").out.replace('"version":1', '"version":2'))
    result = cli("import", path, db=tmp_path / "copy.db")
    assert (
        result.err == f"{path}: line 1: the file has version 2, and this runtree reads 1; upgrade runtree\n"
    )
    assert (result.code, cli.names(db=tmp_path / "copy.db")) == (1, [])


def test_a_missing_file_makes_no_store(bare, tmp_path):
    assert (
        bare("import", tmp_path / "no.json").error() == f"{tmp_path / 'no.json'}: No such file or directory"
    )
    assert not bare.db.exists()


@pytest.mark.parametrize("indent", [None, 2])
def test_otlp_json(bare, tmp_path, indent):
    [trace] = agent_traces.traces(1)
    [(_, _, body)] = agent_requests.otlp([trace], "tutor")
    text = MessageToJson(ExportTraceServiceRequest.FromString(body), indent=indent)
    (path := tmp_path / "otlp.json").write_text(text)
    assert bare("import", path, "--json").json() == {"runs": len(trace), "feedback": 0, "refused": 0}
    root = only_tree(bare)
    tokens = sum(entry.usage["total_tokens"] for entry in trace if entry.usage)
    assert (root["name"], root["project"], root["total_usage"]["total_tokens"]) == ("tutor", "tutor", tokens)


def test_a_bad_span_is_named_by_its_line(bare, tmp_path):
    good = {
        "traceId": "ab" * 16,
        "spanId": "cd" * 8,
        "name": "good",
        "startTimeUnixNano": str(START_US * 1000),
    }
    request = {"resourceSpans": [{"scopeSpans": [{"spans": [good | {"spanId": "xyz"}, good]}]}]}
    (path := tmp_path / "otlp.json").write_text(json.dumps(request, indent=2))
    assert bare("import", path).err.startswith(f"{path}: line 7: a span is refused: its span id is 'xyz'")
    assert bare.names() == ["good"]


def langsmith_runs():
    """As the SDK's own classes write them, children first."""
    root, step, call = (uuid.UUID(run_id(1, number)) for number in range(3))
    shared = {"trace_id": root, "start_time": "2026-05-01T10:00:00", "end_time": "2026-05-01T10:00:02"}
    reply = {"choices": [{"message": {"role": "assistant", "content": "Oslo"}}]}
    question = {"messages": [{"role": "user", "content": "Where?"}]}
    usage = {"prompt_tokens": 5, "completion_tokens": 2}
    runs = [
        {"id": call, "parent_run_id": step, "name": "chat", "run_type": "llm", "inputs": question}
        | {"outputs": reply, **usage},
        {"id": step, "parent_run_id": root, "name": "step", "run_type": "chain", "inputs": {}},
        {"id": root, "name": "answer", "run_type": "chain", "inputs": {"note": KEY}, **usage},
    ]
    return [json.loads(langsmith.schemas.Run(**shared, **fields).model_dump_json()) for fields in runs]


@pytest.mark.parametrize(
    "write",
    [
        lambda runs: "\n".join(map(json.dumps, runs)),
        lambda runs: json.dumps(runs, indent=2),
        lambda runs: json.dumps({"runs": runs, "cursors": {}}),
        lambda runs: json.dumps(runs[2] | {"child_runs": [runs[1] | {"child_runs": runs[:1]}]}),
        lambda runs: json.dumps([fields | {"trace_id": None} for fields in runs]),
        lambda runs: json.dumps([fields | {"trace_id": None} for fields in runs[::-1]]),
    ],
    ids=["lines", "array", "page", "nested", "no trace ids", "no trace ids, parents first"],
)
def test_langsmith_runs(bare, tmp_path, write):
    (path := tmp_path / "runs.json").write_text(write(langsmith_runs()))
    (scores := tmp_path / "feedback.json").write_text(
        json.dumps({"run_id": run_id(1), "key": "ok", "score": 1})
    )
    assert bare("import", path, scores).out == "Imported 3 runs and 1 piece of feedback.\n"
    root = only_tree(bare)
    assert shape(root) == ["answer", ["step", ["chat"]]]
    assert (root["inputs"], root["total_usage"]["total_tokens"]) == ({"note": "[REDACTED]"}, 7)


@pytest.mark.parametrize("spell", [float, str])
def test_token_counts_as_a_data_frame_writes_them(bare, tmp_path, spell):
    call = langsmith_runs()[0] | {"prompt_tokens": spell(5), "completion_tokens": spell(2)}
    (path := tmp_path / "run.json").write_text(json.dumps(call))
    bare("import", path)
    assert (
        json.dumps(only_tree(bare)["usage"]) == '{"input_tokens": 5, "output_tokens": 2, "total_tokens": 7}'
    )


def test_one_trace_as_a_page(cli, tmp_path):
    assert cli("export", "--html", "00000001", "-o", tmp_path / "trace.html").code == 0
    page = (tmp_path / "trace.html").read_text()
    assert (page[:15], "Where is my parcel?" in page, "上海" in page) == ("<!doctype html>", True, False)
    assert cli("export", "--html").error().startswith("--html takes one trace")


def test_an_erased_trace_is_named_once_with_the_way_to_restore_it(cli, tmp_path):
    cli("export", "-o", path := tmp_path / "all.jsonl")
    cli("rm", "00000001")
    result = cli("import", path, "--json")
    [line] = result.err.splitlines()
    assert f"the trace {run_id(1)} was erased" in line
    assert line.endswith("import into another with --db")
    assert (result.code, json.loads(result.out)["refused"] > 1) == (1, True)
