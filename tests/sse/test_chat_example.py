"""examples/chat, started with its one command and used through Chromium."""

import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.mock_apis import Answer, MockApis
from tests.sse.frames import PATIENCE
from tests.sse.servers import behind_nginx, free_port, running, unreliable_network

MARKUP = '<img src=x onerror="window.ran = true"><b>bold</b> &amp;'

expect.set_options(timeout=PATIENCE * 1000)


@contextmanager
def chat_app(folder, *arguments):
    port = free_port()
    command = [sys.executable, "examples/chat/app.py", "--port", str(port), *arguments]
    with running(command, port, folder / "app.log", env={"OPENAI_BASE_URL": "", "OPENAI_API_KEY": ""}):
        yield port


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chat")
    with chat_app(folder) as port, behind_nginx(port, folder) as proxy:
        yield proxy
    assert (folder / "app.log").read_text() == f"Open http://127.0.0.1:{port}\n"


@pytest.fixture(scope="module")
def hosted(tmp_path_factory):
    with (
        MockApis() as api,
        chat_app(tmp_path_factory.mktemp("chat"), "--base-url", api.url, "--model", "gpt-4o-mini") as port,
    ):
        yield api, port


def ask(page, text):
    expect(page.get_by_role("button", name="Send")).to_be_visible()
    page.get_by_label("Your message").fill(text)
    page.keyboard.press("Enter")


@pytest.mark.parametrize(
    ("button", "reply", "status"),
    [
        ("Approve", "$40 is on its way back to the card that paid.", "It is refunded."),
        ("Decline", "The refund was declined, so nothing has changed.", "reported broken."),
    ],
)
def test_a_refund_waits_for_the_person(page, scripted, button, reply, status):
    page.goto(f"http://127.0.0.1:{scripted}")
    page.get_by_role("button", name="Please refund order 17.").click()
    expect(page.locator(".approval p")).to_have_text("Refund $40 for order 17, a blue teapot?")
    expect(page.locator(".tool")).to_have_text(["find_order", "refund"])
    page.get_by_role("button", name=button).click()
    expect(page.locator(".assistant").last).to_have_text(reply)
    expect(page.locator(".note")).to_contain_text("tokens in")
    ask(page, "And order 17 now?")
    expect(page.locator(".assistant").last).to_contain_text(status)


def test_stop_cancels_the_pause_and_the_chat_goes_on(page, scripted):
    page.goto(f"http://127.0.0.1:{scripted}")
    ask(page, "refund 17")
    expect(page.get_by_role("button", name="Approve")).to_be_visible()
    page.get_by_role("button", name="Stop").click()
    expect(page.locator(".approval strong")).to_have_text("Not answered")
    ask(page, "Where is order 23?")
    expect(page.locator(".assistant").last).to_contain_text("due on Friday")


def test_a_reply_survives_a_broken_connection(page, scripted):
    with unreliable_network(scripted, b"/reply", budgets := [2000]) as port:
        page.goto(f"http://127.0.0.1:{port}")
        ask(page, "Where is order 23?")
        expect(page.locator(".note")).to_be_visible()
    assert budgets == []
    assert page.locator(".assistant").all_text_contents() == [
        "Let me look that up.",
        "Order 23 is a tin of jasmine tea for $12. It is on its way, due on Friday.",
    ]


def test_another_server_with_a_model_that_errs_and_writes_markup(page, hosted):
    api, port = hosted
    calls = [("a", "find_order", {"number": 23}), ("b", "refund", {"order": "?"}), ("c", "x", {"number": 1})]
    api.answers = [Answer([], tool_calls=calls), Answer([MARKUP[:9], MARKUP[9:]])]
    page.goto(f"http://127.0.0.1:{port}")
    ask(page, MARKUP)
    expect(page.locator(".note")).to_have_text("20 tokens in, 10 out · $0.00001")

    assert page.locator(".user, .assistant").all_text_contents() == [MARKUP, MARKUP]
    assert page.locator("main img, main b").count() == 0
    assert [message["content"][:19] for message in api.requests[-1]["messages"][-3:]] == [
        "Order 23 is a tin o",
        "The arguments must ",
        "There is no tool x.",
    ]


def test_a_servers_failure_is_shown_by_its_type(page, hosted):
    api, port = hosted
    api.answers = [Answer(status=401)]
    page.goto(f"http://127.0.0.1:{port}")
    ask(page, "Hello")
    expect(page.locator(".failure")).to_contain_text("The agent failed with AuthenticationError.")
    expect(page.get_by_role("button", name="Send")).to_be_visible()


def test_stopping_the_server_during_a_pause_ends_the_reply_quietly(page, tmp_path):
    with chat_app(tmp_path) as port:
        page.goto(f"http://127.0.0.1:{port}")
        ask(page, "refund 17")
        expect(page.get_by_role("button", name="Approve")).to_be_visible()
    assert (tmp_path / "app.log").read_text() == f"Open http://127.0.0.1:{port}\n"
    expect(page.locator(".note")).to_have_text("Stopped.")
