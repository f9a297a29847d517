"""Feedback, copying and deleting."""

import json
import re

from playwright.sync_api import expect

from tests.viewer.trees import Trace, button, row, section


def test_feedback_goes_to_the_selected_run(page, server, project):
    trace = Trace(project)
    tool = trace.add("search", "tool")
    trace.open(page, server, tool)
    page.keyboard.press("f")
    expect(button(page, "Save")).to_be_disabled()
    page.get_by_role("textbox", name="Note").fill("Wrong <b>city</b>")
    button(page, "Bad").click()
    page.route("**/api/feedback", lambda route: route.fulfill(status=503, json={"error": "full"}), times=1)
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_have_text("The feedback was not saved. full")
    button(page, "Save").click()
    expect(section(page, "Feedback")).to_contain_text("Wrong <b>city</b>")
    expect(row(page, "search").get_by_label("Has feedback")).to_be_visible()
    [saved] = server.get("/api/feedback", project=project)["feedback"]
    assert [saved[name] for name in ("run_id", "key", "score")] == [tool.id, "quality", 0]


def test_copying_gives_the_whole_trace(page, server, project):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    trace = Trace(project)
    trace.add("search", "tool", outputs={"output": "three tents"})
    trace.open(page, server)

    def copy(label):
        button(page, "Export").click()
        button(page, label).click()
        expect(page.locator(".action-report")).to_have_text("Copied")
        return page.evaluate("navigator.clipboard.readText()")

    assert json.loads(copy("Copy as JSON"))["child_runs"][0]["outputs"] == {"output": "three tents"}
    assert re.search(r"(?s)^# `agent`.*three tents", copy("Copy as Markdown"))


def test_deleting_asks_first_and_other_pages_hear_of_it(page, server, project):
    trace = Trace(project)
    trace.open(page, server)
    other = page.context.new_page()
    with other.expect_response("**/api/live?*"):
        trace.open(other, server)
    button(page, "Delete").click()
    button(page, "Cancel").click()
    assert server.get(f"/api/traces/{trace.id}")["runs"]
    button(page, "Delete").click()
    button(page, "Delete trace").click()
    expect(page).to_have_url(f"{server.url}/?project={project}")
    expect(other.get_by_role("alert")).to_contain_text("No such trace")
