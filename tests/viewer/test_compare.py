"""Two traces, step by step."""

import uuid

import pytest
from playwright.sync_api import expect

from tests.viewer.pages import write
from tests.viewer.trees import Trace, button, names, row, said, section, selected

RULES = "Follow the shop's rules. " * 100


def attempt(project, tone, tool, tokens):
    trace = Trace(project, inputs={"question": f"Asked {tone}"})
    trace.add("prepare", outputs={"output": "ready"})
    messages = [said("system", f"{RULES}Answer {tone} and stop.")]
    usage = {"input_tokens": tokens, "output_tokens": 0, "total_tokens": tokens, "cost": tokens / 1000}
    trace.add(
        "model", "chat_model", trace.add("RunnableSequence"), inputs={"messages": messages}, usage=usage
    )
    trace.add(tool, "tool", outputs={"output": f"from {tool}"})
    return trace


@pytest.fixture
def pair(server, project):
    a, b = attempt(project, "briefly", "search", 100), attempt(project, "kindly", "browse", 150)
    write(server, a.runs + b.runs)
    return a, b


def test_steps_are_aligned_with_their_differences(page, server, pair):
    page.goto(f"{server.url}/traces/{pair[0].id}")
    page.get_by_role("link", name="Compare").click()
    page.get_by_role("link", name="Asked kindly").click()
    expect(names(page)).to_have_text(["agent", "prepare", "model", "search", "browse"])
    notes = page.get_by_role("treeitem").locator(".row-note")
    expect(notes).to_have_text(["inputs", "", "inputs", "Only in A", "Only in B"])

    row(page, "model").click()
    page.reload()
    step = section(page, "Selected step")
    expect(step.locator("del, ins")).to_have_text(["briefly", "kindly"])
    costs = step.get_by_role("row", name="Cost").get_by_role("cell")
    expect(costs).to_have_text(["$0.1000", "$0.1500", "+$0.0500 (+50%)"])
    expect(step).not_to_contain_text(RULES)
    step.get_by_role("button", name="characters in both").first.click()
    expect(step).to_contain_text(RULES)

    button(page, "Differences only").click()
    expect(names(page)).to_have_text(["agent", "model", "search", "browse"])
    row(page, "browse").click()
    expect(step).to_contain_text("from browse")
    page.get_by_role("link", name="Open in B").click()
    expect(section(page, "Selected run")).to_be_visible()
    expect(selected(page)).to_have_text("browse")


def test_an_unknown_trace_gets_a_message_and_an_id_picks_one(page, server, pair):
    page.goto(f"{server.url}/compare?a={pair[0].id}&b={(unknown := uuid.uuid4())}")
    expect(page.get_by_role("alert")).to_contain_text(str(unknown))
    page.goto(f"{server.url}/compare")
    page.get_by_role("searchbox").fill(f" {pair[1].id.upper()} ")
    expect(page.locator(".picker li")).to_have_count(1)
    expect(page.locator(".picker li")).to_contain_text("Asked kindly")


def test_values_come_only_for_one_pair_of_runs(server, pair):
    a, b = pair
    ids = {"a": a.id, "b": b.id}
    assert server.get("/api/compare", **ids)["steps"][0]["differences"] == [{"path": "inputs.question"}]
    spans = {"a_span_id": a.root.span_id, "b_span_id": b.root.span_id}
    assert server.get("/api/compare/runs", **ids, **spans)["differences"] == [
        {"path": "inputs.question", "a": "Asked briefly", "b": "Asked kindly"}
    ]
    assert server.http.get("/api/compare/runs", params=ids | spans | {"b_span_id": "0"}).status_code == 404
    assert server.http.get("/api/compare", params={"a": a.id}).status_code == 400
