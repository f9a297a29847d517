"""One trace's tree: selection, keys, folding, search, errors and size."""

import re
import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing

import pytest
from playwright.sync_api import expect

from benchmarks import agent_traces
from tests.server.serving import eventually
from tests.support import ROOT
from tests.viewer.pages import accessibility_faults, write
from tests.viewer.trees import Trace, button, names, panel, row, said, section, selected

ERROR = {"type": "TimeoutError", "message": "no answer", "traceback": '  File "tools.py", line 4\n    get()'}
NAMES = ["agent", "plan", "model", "retry", "act", "fetch"]


@pytest.fixture
def trace(project):
    trace = Trace(project, error=ERROR | {"origin": False})
    plan = trace.add("plan")
    usage = {"input_tokens": 90, "output_tokens": 10, "total_tokens": 100, "cost": 0.25}
    usage["input_token_details"] = {"cache_read": 64}
    inputs = {"messages": [said("user", "Is Zanzibar warm?")]}
    model = trace.add("model", "chat_model", plan, inputs=inputs, usage=usage, model="small")
    model.first_token_us = model.start_us + 300
    trace.add("retry", "tool", plan, error={"type": "KeyError", "message": "caught", "origin": True})
    act = trace.add("act", error=ERROR | {"origin": False})
    trace.add(
        "fetch", "tool", act, inputs={"place": "zanzibar"}, tags=["islands"], error=ERROR | {"origin": True}
    )
    return trace


def test_three_clicks_find_what_broke_what_the_model_was_told_and_its_cost(page, server, trace):
    trace.open(page, server)
    expect(selected(page)).to_have_text("agent")
    button(page, "It began in fetch").click()
    expect(panel(page)).to_contain_text('File "tools.py", line 4')
    expect(page.get_by_role("tree")).to_be_focused()
    button(page, "The model call before it").click()
    facts = ["0.5 ms", "0.3 ms", "90", "64 cached", "10", "$0.2500", "small"]
    expect(panel(page).get_by_role("definition")).to_have_text(facts)

    page.reload()
    expect(selected(page)).to_have_text("model")
    expect(section(page, "Input")).to_contain_text("Is Zanzibar warm?")
    for origin in ["retry", "fetch", "retry"]:
        page.keyboard.press("e")
        expect(selected(page)).to_have_text(origin)


def test_a_long_traceback_does_not_hide_the_way_on(page, server, trace):
    trace.runs[-1].error["traceback"] *= 100
    trace.open(page, server, trace.runs[-1])
    expect(section(page, "Output")).to_contain_text("No output")
    expect(button(page, "The model call before it")).to_be_in_viewport()


def test_the_keys_of_a_tree(page, server, trace):
    trace.open(page, server)
    tree = page.get_by_role("tree")
    tree.focus()
    folded = ["agent", "plan", "act", "fetch"]
    for key, name, shown in [
        ("ArrowDown", "plan", NAMES),
        ("ArrowRight", "model", NAMES),
        ("ArrowLeft", "plan", NAMES),
        ("ArrowLeft", "plan", folded),
        ("j", "act", folded),
        ("End", "fetch", folded),
        ("Home", "agent", folded),
        ("e", "retry", NAMES),
    ]:
        page.keyboard.press(key)
        expect(selected(page)).to_have_text(name)
        expect(names(page)).to_have_text(shown)
    retry = row(page, "retry")
    expect(tree).to_have_attribute("aria-activedescendant", retry.get_attribute("id"))
    assert [retry.get_attribute(f"aria-{name}") for name in ("level", "posinset", "setsize")] == [*"322"]
    expect(page).to_have_url(re.compile(f"run={trace.runs[3].span_id}$"))

    button(page, "Fold all").click()
    expect(names(page)).to_have_text(["agent", "plan", "act"])
    row(page, "act").locator(".row-arrow").click()
    expect(row(page, "act")).to_have_attribute("aria-expanded", "true")
    expect(panel(page).get_by_role("heading", level=2)).to_have_text("retry")


@pytest.mark.parametrize("is_saved", [False, True])
def test_search_finds_names_and_text(page, server, trace, is_saved, tmp_path):
    trace.open(page, server)
    if is_saved:
        button(page, "Export").click()
        with page.expect_download() as download:
            button(page, "Save as HTML").click()
        download.value.save_as(tmp_path / "trace.html")
        page.goto((tmp_path / "trace.html").as_uri())
    search = page.get_by_role("searchbox", name="Search this trace")
    search.fill("ZANZI")
    expect(names(page)).to_have_text(["agent", "plan", "model", "act", "fetch"])
    expect(page.get_by_role("tree").locator("mark")).to_have_text(["Zanzi", "zanzi"])
    for name in ["model", "fetch", "model"]:
        search.press("Enter")
        expect(selected(page)).to_have_text(name)
    expect(section(page, "Input")).to_contain_text("Zanzibar")
    assert page.evaluate("CSS.highlights.get('found').size") == 1
    search.fill("islands")
    expect(page.get_by_role("tree").locator("mark")).to_have_text(["islands"])
    search.fill('"plan"')
    expect(section(page, "Runs").get_by_role("status")).to_have_text("No match")
    search.fill("retr")
    expect(names(page)).to_have_text(["agent", "plan", "model", "retry"])
    search.fill('" OR 1 (.*')
    expect(section(page, "Runs").get_by_role("status")).to_have_text("No match")


def test_the_waterfall_is_to_scale_and_zooms(page, server, project):
    trace = Trace(project)
    start_us = trace.root.start_us
    trace.root.end_us = start_us + 800
    half = trace.add("half", start_us=start_us + 400, end_us=start_us + 800)
    trace.add("quarter", parent=half, start_us=start_us + 600, end_us=start_us + 800)
    trace.open(page, server, half)

    def bars():
        track = row(page, "agent").locator(".row-track").bounding_box()
        boxes = [bar.bounding_box() for bar in page.locator(".row-bar").all()]
        return [
            [round(x / track["width"], 2) for x in (box["x"] - track["x"], box["width"])] for box in boxes
        ]

    assert bars() == [[0, 1], [0.5, 0.5], [0.75, 0.25]]
    page.keyboard.press("z")
    expect(page).to_have_url(re.compile("zoom="))
    assert bars() == [[0, 1], [0, 1], [0.5, 0.5]]


def test_langgraphs_plumbing_is_folded_and_its_pause_is_no_failure(page, server, project, monkeypatch):
    monkeypatch.setenv("RUNTREE_PROJECT", project)
    command = [sys.executable, "-m", "runtree", "run", "--quiet", "--db", server.db]
    subprocess.run([*command, ROOT / "examples/langgraph_agent.py"], check=True, capture_output=True)
    [paused] = server.get("/api/traces", project=project, status="interrupted")["traces"]
    page.goto(f"{server.url}/traces/{paused['trace_id']}")
    steps = "support agent model tools find_order agent model refund refund_graph approve"
    expect(names(page)).to_have_text(steps.split())
    button(page, "Plumbing").click()
    expect(names(page)).to_have_text(steps.replace("model", "model tools_condition").split())
    button(page, "It paused in approve").click()
    expect(panel(page)).to_contain_text("Refund $40?")
    expect(page.locator(".danger:visible, .status-error, [data-status=error]")).to_have_count(0)


def test_a_cancelled_run_is_no_failure_and_keeps_its_partial_reply(page, server, project):
    trace = Trace(project, status="cancelled")
    model = trace.add("model", "chat_model", status="cancelled", outputs=said("assistant", "Half a"))
    trace.open(page, server, model)
    expect(section(page, "Output")).to_contain_text("Half a")
    expect(panel(page).get_by_role("heading", name="Cancelled")).to_be_visible()
    expect(page.locator(".danger:visible, .status-error, [data-status=error]")).to_have_count(0)


def test_an_open_page_sees_its_runs_abandoned_which_is_no_failure(page, server, project):
    still_open = {"end_us": None, "writer": project}
    trace = Trace(project, **still_open)
    model = trace.add("model", "chat_model", **still_open)
    page.clock.install()
    trace.open(page, server, model)
    expect(row(page, "model").get_by_role("img", name="Running")).to_be_visible()
    with closing(sqlite3.connect(server.db, timeout=30)) as db, db:  # in place of half a minute's silence
        assert db.execute("UPDATE writers SET seen_us = 0 WHERE writer = ?", [project]).rowcount == 1
    page.clock.fast_forward(5000)
    expect(panel(page).get_by_role("heading", name="Abandoned")).to_be_visible()
    expect(page.locator(".status-running, .danger:visible, .status-error")).to_have_count(0)
    page.goto(f"{server.url}/?project={project}")
    expect(page.get_by_role("img", name="Abandoned")).to_be_visible()


def test_plumbing_gives_its_place_to_its_children_unless_it_failed(page, server, project):
    trace = Trace(project)
    sequence = trace.add("RunnableSequence")
    trace.add("model", "chat_model", trace.add("RunnableParallel<a,b>", parent=sequence))
    trace.add("secret", parent=sequence, tags=["langsmith:hidden"], outputs={"output": "kumquat"})
    trace.add("RunnableLambda", parent=sequence, error=ERROR)
    trace.open(page, server)
    expect(names(page)).to_have_text(["agent", "model", "RunnableLambda"])
    expect(row(page, "model")).to_have_attribute("aria-level", "2")
    page.get_by_role("searchbox").fill("kumquat")
    expect(names(page)).to_have_text(["agent", "secret"])


def test_a_large_tree_has_few_rows_and_loads_few_bodies(page, server):
    entries = agent_traces.large_trace(1500)
    for entry in entries:
        entry.project = "large"
    write(server, entries)
    runs = server.get(f"/api/traces/{entries[0].trace_id}")["runs"]
    last = runs[-1]
    with page.expect_response(re.compile("/bodies")) as response:
        page.goto(f"{server.url}/traces/{last['trace_id']}?run={last['span_id']}")
    assert len(response.value.json()["runs"]) <= 3
    expect(page.get_by_role("treeitem", selected=True)).to_be_in_viewport()
    page.get_by_role("tree").evaluate("tree => tree.scrollTo(0, 0)")
    expect(row(page, "evaluate")).to_be_in_viewport()
    assert page.get_by_role("treeitem").count() < 60

    page.get_by_role("tree").evaluate("tree => tree.scrollTo(0, 700)")
    expect(row(page, "evaluate")).to_have_count(0)
    order = {f"row-{run['span_id']}": number for number, run in enumerate(runs)}

    def are_in_reading_order():
        ids = page.get_by_role("treeitem").evaluate_all("rows => rows.map((row) => row.id)")
        *shown, active = map(order.get, ids)
        return shown == list(range(shown[0], shown[0] + len(shown))) and active == len(runs) - 1

    eventually(are_in_reading_order)

    held = []
    page.route(re.compile("/api/runs.*cursor="), lambda route: held.append(route))
    with page.expect_request(re.compile("/api/runs.*cursor=")):
        page.get_by_role("searchbox").fill("v2")
    expect(page.get_by_role("tree").locator("mark").first).to_have_text("v2")
    status = section(page, "Runs").get_by_role("status")
    expect(status).to_have_text("Searching…")
    held.pop().continue_()
    expect(status).to_have_text("1,500 of 1,500")


def test_what_is_missing_or_broken_gets_a_message(page, server, trace):
    page.goto(f"{server.url}/traces/{uuid.uuid4()}")
    expect(page.get_by_role("alert")).to_contain_text("No such trace")
    page.goto(f"{server.url}/traces/nonsense")
    expect(page.get_by_role("alert")).to_contain_text("nonsense")

    page.goto(f"{server.url}/traces/{trace.id}?run=feed")
    expect(page.get_by_role("alert")).to_contain_text("No such trace")
    write(server, trace.runs)
    expect(page.get_by_role("alert")).to_contain_text("This trace has no run feed")

    page.route("**/bodies?*", lambda route: route.fulfill(status=503, json={"error": "the disk is gone"}))
    row(page, "fetch").click()
    expect(page.get_by_role("alert")).to_contain_text("the disk is gone")
    page.unroute("**/bodies?*")
    button(page, "Try again").click()
    expect(section(page, "Input")).to_contain_text("zanzibar")


@pytest.mark.parametrize(("theme", "width"), [("light", 1360), ("dark", 380)])
def test_a_trace_and_a_comparison_are_accessible_and_fit(page, server, trace, theme, width):
    page.emulate_media(color_scheme=theme)
    page.set_viewport_size({"width": width, "height": 800})
    trace.open(page, server, trace.runs[-1])
    button(page, "Feedback").click()
    assert accessibility_faults(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") == width
    [other] = server.get("/api/traces", project="tutor", limit=1)["traces"]
    page.goto(f"{server.url}/compare?a={trace.id}&b={other['trace_id']}")
    expect(page.locator(".difference").first).to_be_visible()
    assert accessibility_faults(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") == width
