"""A trace's page while its program runs."""

import pytest
from playwright.sync_api import expect

from tests.server.serving import eventually, serving
from tests.viewer.trees import names, panel, row, section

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
