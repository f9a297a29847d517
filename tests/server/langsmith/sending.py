"""Runs and requests in LangSmith's format."""

import json
import uuid

from runtree.model import ids

START_US = ids.now_us() - 3_600_000_000


def run(name, parent=None, *, at=0, seconds=1, **fields):
    """It starts `at` seconds after START_US, and is still open where `seconds` is None."""
    run_id, start_us = str(uuid.uuid4()), START_US + round(at * 1e6)
    segment = ids.dotted_segment(start_us, run_id)
    return {
        "id": run_id,
        "trace_id": parent["trace_id"] if parent else run_id,
        "parent_run_id": parent and parent["id"],
        "dotted_order": f"{parent['dotted_order']}.{segment}" if parent else segment,
        "session_name": parent and parent["session_name"],
        "name": name,
        "run_type": "chain",
        "start_time": ids.to_iso(start_us),
        "end_time": seconds and ids.to_iso(start_us + round(seconds * 1e6)),
        "inputs": {},
    } | fields


def without(fields, *names):
    return {name: value for name, value in fields.items() if name not in names}


def multipart(*parts):
    """Arguments for a request. A part is a name, and bytes or what to send as JSON."""
    body = b"".join(
        b'--edge\r\nContent-Disposition: form-data; name="%b"\r\n\r\n%b\r\n'
        % (name.encode(), value if isinstance(value, bytes) else json.dumps(value).encode())
        for name, value in parts
    )
    return {
        "content": body + b"--edge--\r\n",
        "headers": {"Content-Type": "multipart/form-data; boundary=edge"},
    }


def stored(server, trace_id):
    """The tree's rows, each with its body's fields."""
    rows = server.get(f"/api/traces/{trace_id}")["runs"]
    bodies = server.get(f"/api/traces/{trace_id}/bodies", span_id=[row["span_id"] for row in rows])["runs"]
    by_span = {body["span_id"]: body for body in bodies}
    return [row | by_span[row["span_id"]] | {"status": row["status"]} for row in rows]


def outline(runs):
    return ["  " * run.get("depth", 0) + run["name"] for run in runs]


def traces_of(server, project):
    return {trace["name"]: trace for trace in server.get("/api/traces", project=project)["traces"]}
