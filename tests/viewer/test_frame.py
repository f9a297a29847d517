"""What holds in every view: tokens, prefixes, lost connections, hostile text, themes and accessibility."""

import re
import sys

import pytest
from playwright.sync_api import expect

from benchmarks.agent_traces import RARE_WORD
from tests.server.serving import serving
from tests.sse.servers import behind_nginx, free_port, running
from tests.support import write_program
from tests.viewer.pages import accessibility_faults, root_run, rows_of, write

MOUNTED = """
    import sys
    import uvicorn
    from starlette.applications import Starlette
    from starlette.routing import Mount
    from runtree.server import create_app

    app = Starlette(routes=[Mount("/tools/traces", create_app(sys.argv[1]))])
    uvicorn.run(app, port=int(sys.argv[2]), timeout_graceful_shutdown=0)
"""
HOSTILE = '<script>alert(1)</script> <img src="/leak"> ![x](http://127.0.0.1:9/leak) \x1b[2J =cmd() " OR 1'
VIEWS = {
    f"/?q={RARE_WORD}&tag=v2": "mark",
    "/?project=nothing": ".recipe",
    "/threads?thread=chat-1": ".turn pre",
    "/charts?project=tutor&by=model": ".chart svg",
}


def test_an_empty_store_with_a_token_through_a_restart(page, tmp_path, project, start_program, monkeypatch):
    with serving(tmp_path / "traces.db", token="open-sesame") as server:
        page.goto(server.url)
        field = page.get_by_label("Token", exact=True)
        expect(field).to_be_focused()
        assert accessibility_faults(page) == []
        field.fill("wrong")
        field.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("did not accept that token")
        field.fill(" open-sesame ")
        field.press("Enter")
        expect(page.get_by_role("heading", name="Send your first trace")).to_be_visible()

        page.reload()
        expect(page.locator(".recipe")).to_have_text(
            f"export RUNTREE_TOKEN=YOUR_TOKEN runtree run --db {server.url} app.py"
        )
        monkeypatch.setenv("RUNTREE_TOKEN", server.token)
        start_program("import runtree\nwith runtree.span('first'): pass", server.url)
        expect(rows_of(page).get_by_role("link")).to_have_text(["first"])

    banner = page.get_by_text("The connection to the server is lost")
    expect(banner).to_be_visible()
    write(server, [root_run("meanwhile", project)])
    with serving(server.db, token=server.token, port=server.port):
        expect(rows_of(page).get_by_role("link")).to_have_text(["meanwhile", "first"])
        expect(banner).to_be_hidden()
        page.get_by_role("button", name="Forget the token").click()
        expect(field).to_be_visible()

    field.fill(server.token)
    field.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("The server cannot be reached")


def browse_under(page, root):
    page.goto(f"{root}/threads?project=tutor")
    page.get_by_role("list", name="Threads").get_by_role("link").first.click()
    page.get_by_role("link", name="Open trace").first.click()
    expect(page).to_have_url(re.compile(f"{root}/traces/"))
    page.reload()
    expect(page.get_by_role("treeitem").first).to_contain_text("tutor")
    page.get_by_role("link", name="Traces", exact=True).click()
    expect(page).to_have_url(f"{root}/")
    expect(rows_of(page)).to_have_count(50)
    page.goto("about:blank")


def test_mounted_in_another_app(page, server, tmp_path):
    port = free_port()
    command = [sys.executable, write_program(tmp_path, MOUNTED), server.db, str(port)]
    with running(command, port, tmp_path / "log"):
        browse_under(page, f"http://127.0.0.1:{port}/tools/traces")


def test_behind_a_proxy_that_strips_a_prefix(page, server, tmp_path):
    with behind_nginx(server.port, tmp_path) as port:
        browse_under(page, f"http://127.0.0.1:{port}/impatient")


def test_hostile_text_stays_text(page, server):
    values = {"inputs": {"question": HOSTILE}, "outputs": {"output": HOSTILE}}
    write(server, [root_run(HOSTILE, HOSTILE, model=HOSTILE, metadata={"thread_id": HOSTILE}, **values)])
    fetched = []
    page.on("request", lambda request: fetched.append(request.url.partition("?")[0]))
    page.goto(server.url)
    page.get_by_label("Project").select_option(HOSTILE)
    page.get_by_role("searchbox").fill("<script>alert(1) =cmd()")
    expect(page.locator(".cell-name mark")).to_have_text(["<script>alert(1)", "=cmd()"])
    page.get_by_role("link", name="Threads").click()
    page.get_by_role("link", name="<script>").click()
    expect(page.locator(".turn-answer")).to_contain_text('<img src="/leak">')
    page.get_by_role("link", name="Charts").click()
    page.get_by_role("button", name="Model").click()
    expect(page.get_by_role("table", name="By model")).to_contain_text('<img src="/leak">')
    assert [url for url in fetched if not re.match(f"{server.url}/($|api/|assets/)", url)] == []


@pytest.mark.parametrize(("theme", "width"), [("light", 1360), ("dark", 360)])
def test_every_view_is_accessible_and_fits(page, server, theme, width):
    page.emulate_media(color_scheme=theme)
    page.set_viewport_size({"width": width, "height": 700})
    overflowing = """() => [...document.querySelectorAll("html, [class$=scroller], .charts")]
        .filter((element) => element.scrollWidth > element.clientWidth).length"""
    for path, sign in VIEWS.items():
        page.goto(server.url + path)
        expect(page.locator(sign).last).to_be_attached()
        assert (path, accessibility_faults(page), page.evaluate(overflowing)) == (path, [], 0)
    page.keyboard.press("f")
    expect(page.get_by_role("dialog")).to_be_visible()
    assert accessibility_faults(page) == []


def test_a_chosen_theme_is_remembered(page, server):
    page.goto(f"{server.url}/?project=nothing")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    page.get_by_role("button", name="Switch to the dark theme").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 18, 22)")
