"""The list of traces: its filters, search, paging and live updates."""

import re
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect

from benchmarks.agent_traces import RARE_WORD
from runtree.store.filters import Filter
from tests.viewer.pages import expect_listed, root_run, rows_of, write

WAITING_AGENT = """
    import runtree

    @runtree.trace
    def agent(question):
        input()
        runtree.current_run().set_usage(input_tokens=1200, output_tokens=34, cost=0.0125)
        return "Take an umbrella."

    agent("Will it rain?")
"""


def query_of(page):
    return parse_qsl(urlsplit(page.url).query)


def test_a_trace_appears_when_it_starts_and_changes_when_it_ends(page, server, project, start_program):
    page.goto(f"{server.url}/?project={project}")
    expect(page.get_by_role("heading", name="No traces in")).to_be_visible()
    program = start_program(WAITING_AGENT, server.url)
    row = rows_of(page)
    expect(row.get_by_role("img", name="Running")).to_be_visible()
    expect(row).to_contain_text("Will it rain?")
    program.stdin.write("\n")
    expect(row.get_by_role("img", name="OK")).to_be_visible()
    for text in ("Take an umbrella.", "1,234", "$0.0125"):
        expect(row).to_contain_text(text)
    [trace] = server.get("/api/traces", project=project)["traces"]
    server.http.delete(f"/api/traces/{trace['trace_id']}")
    expect(row).to_have_count(0)


def test_search_marks_its_words_and_leads_to_the_run(page, server):
    page.goto(f"{server.url}/?project=tutor")
    expect_listed(page, server, project="tutor")
    page.keyboard.press("/")
    page.keyboard.type(RARE_WORD.upper())
    [trace] = expect_listed(page, server, project="tutor", q=RARE_WORD)
    expect(page.locator(".cell-match mark").first).to_have_text(RARE_WORD)
    rows_of(page).locator(".cell-match").click()
    expect(page).to_have_url(f"{server.url}/traces/{trace['trace_id']}?run={trace['match']['span_id']}")
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value(RARE_WORD.upper())
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("")
    expect_listed(page, server, project="tutor")


def test_the_start_of_an_id_leads_to_its_trace(page, server):
    trace_id = server.get("/api/traces", project="tutor")["traces"][0]["trace_id"]
    page.goto(f"{server.url}/?q={trace_id[:23].upper()}")
    page.get_by_role("link", name="Open trace").click()
    expect(page).to_have_url(f"{server.url}/traces/{trace_id}")


def test_the_form_has_every_filter_and_puts_them_in_the_url(page, server):
    page.goto(f"{server.url}/?project=tutor&utm_source=mail")
    page.get_by_role("button", name="Filters").click()
    form = page.get_by_role("dialog")
    names = form.locator("[name]").evaluate_all("(fields) => fields.map((field) => field.name)")
    assert set(Filter.__struct_fields__) - set(names) == {"q", "project", "trace_id", "is_root"}

    form.get_by_label("OK", exact=True).check()
    form.get_by_label("Model", exact=True).fill("gpt-4o ")
    form.get_by_label("Metadata").fill("tenant=school")
    form.get_by_label("Duration ≥").fill("soon")
    page.keyboard.press("Enter")
    expect(form.get_by_role("alert")).to_contain_text("'soon' is not understood")
    form.get_by_label("Duration ≥").fill("2s")
    page.keyboard.press("Enter")
    expect(form).to_be_hidden()
    chosen = {"status": "ok", "min_duration_ms": "2s", "model": "gpt-4o", "metadata": "tenant=school"}
    assert dict(query_of(page)) == chosen | {"project": "tutor", "utm_source": "mail"}
    expect_listed(page, server, project="tutor", **chosen)

    page.reload()
    page.get_by_role("button", name="Remove Model gpt-4o").click()
    expect_listed(page, server, project="tutor", **chosen | {"model": ""})
    page.get_by_role("button", name="Clear all").click()
    expect_listed(page, server, project="tutor")


def test_the_project_period_and_errors_controls(page, server):
    page.goto(server.url)
    page.get_by_label("Project").select_option("tutor")
    page.get_by_label("Period").select_option(label="Last 30 days")
    page.get_by_role("button", name="Errors").click()
    assert query_of(page) == [("project", "tutor"), ("since", "30d"), ("has_error", "true")]
    expect_listed(page, server, project="tutor", has_error="true")
    expect(rows_of(page).filter(has=page.get_by_role("img", name="Error")).first).to_contain_text(
        "TimeoutError"
    )
    page.get_by_role("link", name="Charts").click()
    expect(page).to_have_url(f"{server.url}/charts?project=tutor")


@pytest.mark.parametrize(
    ("query", "message"),
    [("since=last+autumn", "'last autumn' is not understood"), ("q=%22+OR+1+nowhere", "No traces match")],
)
def test_a_query_without_an_answer_says_why(page, server, query, message):
    page.goto(f"{server.url}/?{query}")
    expect(page.get_by_role("main")).to_contain_text(message)


def test_scrolled_rows_stand_still_and_are_there_on_the_way_back(page, server, project):
    write(server, [root_run(f"old {number}", project) for number in range(120)])
    page.goto(f"{server.url}/?project={project}")
    rows = rows_of(page)
    expect(rows).to_have_count(50)
    rows.last.scroll_into_view_if_needed()
    expect(rows).to_have_count(100)

    write(server, [root_run("new", project), root_run("newer", project)])
    expect(page.get_by_role("button", name="2 new")).to_be_visible()
    expect(rows.first).to_contain_text("old 119")
    page.get_by_role("link", name="old 60", exact=True).click()
    expect(page).to_have_url(re.compile("/traces/"))
    page.go_back()
    expect(page.get_by_role("link", name="old 60", exact=True)).to_be_in_viewport()

    page.get_by_role("button", name="2 new").click()
    expect(rows.first).to_contain_text("newer")
    expect(rows.first).to_be_in_viewport()


def test_a_paused_list_only_counts_new_traces(page, server, project):
    write(server, [root_run("before", project)])
    page.goto(f"{server.url}/?project={project}")
    expect(rows_of(page)).to_have_count(1)
    page.get_by_role("button", name="Pause").click()
    write(server, [root_run("after", project)])
    expect(page.get_by_role("button", name="1 new")).to_be_visible()
    expect(rows_of(page)).to_have_count(1)
    page.get_by_role("button", name="Resume").click()
    expect(rows_of(page)).to_have_count(2)


def test_picking_two_traces_and_opening_one_by_keyboard(page, server):
    page.goto(f"{server.url}/?project=tutor")
    first, second, third = (trace["trace_id"] for trace in expect_listed(page, server, project="tutor")[:3])
    for key in ("j", "Shift+Tab", "Space", "j", "ArrowDown", "Shift+Tab", "Space"):
        page.keyboard.press(key)
    expect(page.get_by_role("link", name="Compare")).to_have_attribute(
        "href", f"/compare?a={first}&b={third}"
    )
    page.keyboard.press("k")
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{server.url}/traces/{second}")
