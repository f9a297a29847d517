from contextlib import ExitStack, closing
from functools import cache

import pytest
from playwright.sync_api import sync_playwright

from tests.sse.frames import PATIENCE
from tests.sse.servers import COMMANDS, Client, program, serving

_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Starts a server behind nginx when it is first asked for, and gives nginx's port and the log."""
    with ExitStack() as stack:

        @cache
        def start(name):
            folder = tmp_path_factory.mktemp(name)
            return stack.enter_context(serving(name, folder)), folder / "server.log"

        yield start


@pytest.fixture(params=COMMANDS)
def client(request, server):
    port, log = server(request.param)
    logged = len(log.read_text())
    with closing(Client(port)) as client:
        client.log = lambda: log.read_text()[logged:]
        yield client
    assert client.log() == "" or client.log().startswith("runtree: the stream of run")


def launch_chromium(playwright):
    return playwright.chromium.launch(executable_path=program("chromium"), args=_QUIET)


# Playwright keeps an event loop running on this thread, which no async test may meet.
@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        browser = launch_chromium(playwright)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    with browser.new_page() as page:
        page.set_default_timeout(PATIENCE * 1000)
        yield page
