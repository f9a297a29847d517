"""Makes the README's picture: python -m tests.viewer.screenshot FILE"""

import sys
import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.server.serving import serving
from tests.sse.conftest import launch_chromium
from tests.support import ROOT, run_python


def photograph(page, server, file):
    agent = ROOT / "examples/support_agent.py"
    run_python("-m", "runtree", "run", "--db", server.db, agent, env={"RUNTREE_PROJECT": "shop"})
    page.set_viewport_size({"width": 1280, "height": 840})
    page.goto(f"{server.url}/?project=shop")
    page.get_by_role("link", name="support_agent").click()
    page.get_by_role("treeitem").filter(has_text="gpt-4o").nth(2).click()
    expect(page.get_by_role("region", name="Selected run")).to_contain_text("Leeds depot")
    page.mouse.move(0, 0)
    page.screenshot(path=file, animations="disabled")


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(Path(folder, "traces.db")) as server,
        sync_playwright() as playwright,
    ):
        photograph(launch_chromium(playwright).new_page(locale="en-US"), server, sys.argv[1])
