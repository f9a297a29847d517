"""Chromium against real servers. A script error or a breach of the page's policy fails any test."""

import subprocess
import sys
from contextlib import ExitStack
from itertools import chain

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks import agent_traces
from tests.server.serving import serving
from tests.sse.conftest import launch_chromium
from tests.support import write_program
from tests.viewer.pages import SEEDED_TRACES, write

PATIENCE_MS = 30_000
expect.set_options(timeout=PATIENCE_MS)


# Playwright keeps an event loop running on this thread, which no async test may meet.
@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright, launch_chromium(playwright) as browser:
        yield browser


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Shared, and seeded in `tutor` and `tutor-staging`. A test writes to a project of its own."""
    with serving(tmp_path_factory.mktemp("viewer") / "traces.db") as server:
        write(server, chain.from_iterable(agent_traces.traces(SEEDED_TRACES)))
        yield server


@pytest.fixture
def project(request):
    return request.node.name


@pytest.fixture
def page(browser):
    faults = []

    def note(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    options = {"viewport": {"width": 1360, "height": 800}, "locale": "en-US", "timezone_id": "UTC"}
    with browser.new_context(reduced_motion="reduce", **options) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("weberror", lambda error: faults.append(error.error.message))
        context.on("console", note)
        yield context.new_page()
    assert faults == []


@pytest.fixture
def start_program(tmp_path, project, monkeypatch):
    """Runs a script, traced to `db`: a server's `url`, or its `db` file. `input()` in it waits for
    `process.stdin.write("\\n")`."""
    monkeypatch.setenv("RUNTREE_PROJECT", project)
    with ExitStack() as stack:

        def start(source, db):
            command = [sys.executable, "-m", "runtree", "run", "--quiet", "--db", str(db)]
            command.append(write_program(tmp_path, source))
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
            process = stack.enter_context(subprocess.Popen(command, **pipes))
            stack.callback(process.kill)
            return process

        yield start
