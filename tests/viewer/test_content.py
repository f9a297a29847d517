"""A run's values: conversations, documents, data, and text that is hostile or huge."""

from pathlib import Path

from playwright.sync_api import expect

from tests.viewer.pages import accessibility_faults
from tests.viewer.trees import Trace, button, panel, row, said, section

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def test_a_conversation_sets_new_messages_apart_and_results_beside_their_calls(page, server, project):
    calls = [{"id": city, "name": "weather", "arguments": {"city": city}} for city in ("Oslo", "Rome")]
    opening = [said("system", "Be brief."), said("user", "Where is it warm?")]
    asking = said("assistant", tool_calls=calls, parts=[{"type": "reasoning", "content": "Look up both."}])
    results = [said("tool", "30 C", tool_call_id="Rome"), said("tool", "2 C", tool_call_id="Oslo")]
    answer = said("assistant", "In **Rome**.\n\n| City | C |\n|---|--:|\n| Rome | 30 |\n\n```\nx < 1\n```")
    trace = Trace(project)
    first = trace.add("first", "chat_model", inputs={"messages": opening}, outputs=asking)
    trace.add("model", "chat_model", inputs={"messages": [*opening, asking, *results]}, outputs=answer)
    trace.add("critic", "chat_model", inputs={"messages": [said("user", "Another agent's call")]})
    trimmed = [said("system", "Be kind."), opening[1], answer]
    last = trace.add("model", "chat_model", inputs={"messages": trimmed})
    trace.open(page, server, first)
    told, reply = section(page, "Input"), section(page, "Output")
    expect(told.locator(".message .role")).to_have_text(["system", "user"])
    expect(reply).to_contain_text("Look up both.")
    expect(reply.locator(".call")).to_contain_text(["city:OsloResult2 C", "city:RomeResult30 C"])

    row(page, "model").first.click()
    expect(told.locator(".repeated .role")).to_have_text(["system", "user"])
    expect(told.locator(".fresh .call")).to_have_count(2)
    expect(reply.locator("strong, td, pre")).to_have_text(["Rome", "Rome", "30", "x < 1"])
    assert accessibility_faults(page) == []
    page.get_by_role("checkbox", name="Markdown").uncheck()
    expect(reply).to_contain_text("In **Rome**.")

    page.locator(f"#row-{last.span_id}").click()
    expect(told.locator(".fresh .role")).to_have_text(["system", "assistant"])
    expect(told.locator(".repeated")).to_contain_text("Where is it warm?")


def test_documents_data_and_events(page, server, project):
    documents = [
        {"page_content": "Tents ship free.", "metadata": {"source": "faq.md", "score": 0.875}},
        "Bare",
    ]
    inputs = {"id": 2**63 - 1, "filter": '{"owner": 12345678901234567890}', "none": None, "empty": []}
    events = [{"name": "progress", "time": "2026-01-01T00:00:00+00:00", "data": {"done": 3}}]
    trace = Trace(
        project, inputs=inputs, outputs={"documents": documents}, events=events, metadata={"k": "v1"}
    )
    trace.open(page, server)
    expect(page.locator(".document")).to_contain_text(["faq.mdscore 0.875Tents ship free.", "Bare"])
    literals = ["12345678901234567890", str(2**63 - 1), "null", "[]"]
    assert sorted(section(page, "Input").locator(".json-literal").all_inner_texts()) == sorted(literals)
    expect(section(page, "Events")).to_contain_text("done:3")
    button(page, "Details").click()
    expect(section(page, "Metadata")).to_contain_text("k:v1")
    button(page, "JSON").click()
    expect(panel(page)).to_contain_text(f'"id": {2**63 - 1}')


def test_a_text_that_reads_as_a_number_has_quotes(page, server, project):
    Trace(project, inputs={"card": "17"}, outputs={"card": 17, "shelf": "17b"}).open(page, server)
    expect(section(page, "Input")).to_contain_text('card:"17"')
    expect(section(page, "Output")).to_contain_text("card:17shelf:17b")


def test_text_stays_text_and_only_inline_images_are_shown(page, server, project):
    address = f"{server.url}/named-by-the-trace"
    markup = f'<script>alert(1)</script><img src="{address}">'
    texts = [markup, f"![x]({address})", "[go](javascript:alert(1))", "[here](/api/traces)", "\x1b[31m=cmd()"]
    parts = [
        {"type": "image_url", "image_url": {"url": address}},
        {"type": "image", "source": {"type": "base64", "media_type": "text/html", "data": PIXEL}},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}},
        {"type": "image", "base64": PIXEL, "mime_type": "image/png"},
    ]
    messages = [said("user", "\n\n".join(texts), parts=parts), said("constructor", "odd", tool_calls=[{}, 1])]
    trace = Trace(project)
    error = dict.fromkeys(["type", "message", "traceback"], markup)
    fields = {"inputs": {"messages": messages, "__proto__": markup}, "error": error, "model": markup}
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    trace.open(page, server, trace.add(markup, "chat_model", **fields))
    expect(page.locator(".markdown").first.locator("p")).to_have_text(texts)
    expect(panel(page).get_by_role("heading", level=2)).to_have_text(markup)
    images = page.locator("main img")
    assert (
        images.evaluate_all("all => Promise.all(all.map(i => i.decode().then(() => i.naturalWidth)))")
        == [1] * 3
    )
    expect(panel(page).locator("a, script")).to_have_count(0)
    assert not [url for url in requested if "named-by-the-trace" in url]


def test_huge_values_are_shown_a_stretch_at_a_time(page, server, project):
    text = "a *long* line of output\n" * 420_000
    inputs = {"messages": [said("user", f"turn {n}") for n in range(3000)], "grid": [[0] * 200] * 200}
    Trace(project, inputs=inputs, outputs={"output": text}).open(page, server)
    expect(section(page, "Input")).to_contain_text("turn 2999")
    assert page.locator("main *").count() < 5000
    output = section(page, "Output")
    before = len(output.text_content())
    button(output, "Show more").click()
    assert before < len(output.text_content()) < 100_000
    with page.expect_download() as download:
        button(output, "Download all").click()
    assert Path(download.value.path()).read_text() == text
    button(page, "JSON").click()
    expect(panel(page)).to_contain_text("more characters")
