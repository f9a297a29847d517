"""A trace's page while its program runs."""

import pytest
from playwright.sync_api import expect

from tests.server.serving import eventually, serving
from tests.viewer.pages import write
from tests.viewer.trees import Trace, names, panel, row, section

PROGRAM = """
    import runtree

    @runtree.trace(run_type="chat_model")
    def model(messages):
        while word := input():
            yield word + " "

    @runtree.trace(run_type="tool")
    def look_up():
        input()

    @runtree.trace
    def agent():
        input()
        answer = "".join(model([{"role": "user", "content": "Go on"}]))
        look_up()
        return answer.upper()

    agent()
"""


def follow(page, server, project):
    [trace] = eventually(lambda: server.get("/api/traces", project=project)["traces"])
    page.goto(f"{server.url}/traces/{trace['trace_id']}")
    expect(names(page)).to_have_text(["agent"])


@pytest.mark.parametrize("way", ["db", "url"])
def test_the_tree_grows_and_words_appear(page, server, project, start_program, way):
    program = start_program(PROGRAM, getattr(server, way))
    follow(page, server, project)
    program.stdin.write("\nOne 🌳\n")
    expect(section(page, "Output")).to_contain_text("One 🌳")
    program.stdin.write("two\n")
    expect(row(page, "model")).to_contain_text("One 🌳 two")
    program.stdin.write("\n")
    expect(names(page)).to_have_text(["agent", "model", "look_up"])
    program.stdin.write("\n")
    expect(section(page, "Output")).to_contain_text("ONE 🌳 TWO")
    expect(page.locator(".status-running")).to_have_count(0)


def test_it_catches_up_after_the_server_restarts(page, tmp_path, project, start_program):
    db = tmp_path / "traces.db"
    with serving(db) as first:
        program = start_program(PROGRAM, db)
        follow(page, first, project)
        program.stdin.write("\nbefore\n")
        row(page, "model").click()
        expect(section(page, "Output")).to_contain_text("before")
        first.kill()
    program.stdin.write("during\n")
    expect(panel(page)).to_contain_text("Go on")
    with serving(db, port=first.port):
        expect(section(page, "Output").locator(".markdown")).to_have_text("before during")
        program.stdin.write("after\n\n\n")
        expect(names(page)).to_have_text(["agent", "model", "look_up"])
        expect(page.locator(".status-running")).to_have_count(0)
        expect(section(page, "Output").locator(".markdown")).to_have_text("before during after")
        page.goto("about:blank")


def test_a_large_tree_is_followed_by_its_changed_blocks(page, server, project):
    trace = Trace(project, end_us=None, status="running")
    for _ in range(3000):
        trace.add("step")
    with page.expect_response("**/blocks*"):
        trace.open(page, server)
    expect(page.locator(".tree-head .row-cost")).to_be_hidden()
    usage = {"input_tokens": 4, "output_tokens": 1, "total_tokens": 5, "cost": 0.25}
    late = trace.add("late", "llm", start_us=trace.root.start_us + 1, usage=usage)
    with page.expect_response(lambda reply: "/blocks?" in reply.url and '"late"' in reply.text()) as update:
        write(server, [late])
    expect(row(page, "late")).to_have_attribute("aria-setsize", "3001")
    expect(page.locator(".tree-head .row-cost")).to_be_visible()
    assert sum("runs" in block for block in update.value.json()["blocks"]) <= 2
