"""What the viewer's tests share."""

import time
import uuid

from runtree.model.entries import RunEntry
from runtree.store.opening import open_store
from tests.server.serving import eventually
from tests.support import ROOT

SEEDED_TRACES = 150


def write(server, entries):
    """Straight to the server's file, as a traced program does."""
    with open_store(server.db) as store:
        assert store.write(list(entries)) == []


def root_run(name, project, **fields):
    """A whole trace of one run, which has just ended."""
    run_id, now_us = uuid.uuid7(), time.time_ns() // 1000
    usual = {"run_type": "chain", "start_us": now_us - 1000, "end_us": now_us}
    return RunEntry(str(run_id), run_id.hex[16:], str(run_id), name=name, project=project, **usual | fields)


def accessibility_faults(page):
    """What axe finds wrong with the page as it is now."""
    page.evaluate((ROOT / "viewer/node_modules/axe-core/axe.min.js").read_text() + ";0")
    found = page.evaluate("axe.run({preload: false}).then((results) => results.violations)")
    return [(fault["id"], [node["html"][:120] for node in fault["nodes"][:3]]) for fault in found]


def rows_of(page):
    return page.get_by_role("table", name="Traces").locator("tbody tr")


def expect_listed(page, server, **filters):
    """The list shows the store's own answer to these filters, which is returned."""
    traces = server.get("/api/traces", **filters)["traces"]
    assert traces
    listed = """(ids) => ids.join() === [...document.querySelectorAll("tr .row-link")]
        .map((link) => link.pathname.slice(-36)).join()"""
    eventually(lambda: page.evaluate(listed, [trace["trace_id"] for trace in traces]))
    return traces
