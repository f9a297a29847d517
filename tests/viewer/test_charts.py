"""Charts, and the way from a point to its traces."""

import re
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.viewer.pages import root_run, rows_of, write

START_US = int(datetime(2026, 3, 2, 10, tzinfo=UTC).timestamp()) * 1_000_000
HOUR = "since=2026-03-02T10:00:00Z&until=2026-03-02T11:00:00Z"
COUNTS = """async (chart) => {
    const counts = [];
    while (counts.length <= chart.ariaValueMax) {
        counts.push(Number(chart.ariaValueText.split(" ").at(-1)));
        chart.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight" }));
        await new Promise((resolve) => setTimeout(resolve));
    }
    return counts;
}"""


def call(project, name, minute, seconds, model, **fields):
    start_us = START_US + minute * 60_000_000 + 5
    times = {"start_us": start_us, "end_us": start_us + seconds * 1_000_000}
    usage = {"input_tokens": 1000, "output_tokens": 200, "cost": 0.5}
    return root_run(name, project, run_type="chat_model", model=model, usage=usage, **times, **fields)


@pytest.fixture
def charts(server, project):
    write(
        server,
        [
            call(project, "early", 0, 1, "small"),
            call(project, "quick", 30, 2, "small"),
            call(project, "slow", 30, 4, "large"),
            call(project, "broken", 59, 3, "small", error={"type": "ValueError", "message": "no"}),
            call(project, "too late", 60, 9, "small"),
        ],
    )
    return f"{server.url}/charts?project={project}&{HOUR}"


def test_the_figures_of_a_period(page, charts):
    page.goto(charts)
    expect(page.locator(".card-figure")).to_have_text(
        ["4", "1 25% of traces", "$2.00", "2.50 s median, and 3.85 s p95", "–", "4.8K 4K in, 800 out"]  # noqa: RUF001
    )


def test_a_click_on_a_models_bar_lists_its_traces(page, server, project, charts):
    write(server, [root_run("no model", project, start_us=START_US, end_us=START_US)])
    page.goto(charts)
    page.get_by_role("button", name="Model").click()
    expect(page.get_by_role("table", name="By model").get_by_role("rowheader")).to_have_text(
        ["small", "large"]
    )
    card = page.get_by_role("region", name="Model calls")
    expect(card.locator(".card-figure")).to_have_text("4")
    card.locator("g[opacity] rect").last.click()
    expect(rows_of(page).get_by_role("link")).to_have_text(["slow"])


def test_smaller_names_are_added_up(page, server, project):
    write(server, [call(project, name, 0, 1, "small") for name in "aabbccddeeffghi"])
    page.goto(f"{server.url}/charts?project={project}&by=name&{HOUR}")
    chart = page.get_by_role("slider", name="Traces over time")
    chart.press("Home")
    expect(chart).to_have_attribute("aria-valuetext", re.compile(": a 2, b 2, c 2, d 2, e 2, f 2, Others 3$"))


def test_the_keyboard_reads_each_point_and_opens_it(page, charts):
    page.goto(charts)
    chart = page.get_by_role("slider", name="Errors")
    chart.press("Home")
    expect(chart).to_have_attribute("aria-valuetext", re.compile(r"Mar 2.*10:00.*10:01.*: Errors 0"))
    chart.press("End")
    expect(chart).to_have_attribute("aria-valuetext", re.compile(r"Mar 2.*10:59.*11:00.*: Errors 1"))
    chart.press("Enter")
    expect(rows_of(page).get_by_role("link")).to_have_text(["broken"])


def test_without_a_period_the_bars_hold_every_trace(page, server):
    page.goto(f"{server.url}/charts?project=tutor")
    chart = page.get_by_role("slider", name="Traces over time")
    chart.press("Home")
    expect(chart).to_have_attribute("aria-valuenow", "0")
    counts = chart.evaluate(COUNTS)
    assert sum(counts) == server.get("/api/stats", project="tutor")["groups"][0]["count"]
    assert counts[0] > 0
