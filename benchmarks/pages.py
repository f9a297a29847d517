"""The viewers in Chromium, each load with an empty cache."""

import shutil
import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

import runtree
from benchmarks import agent_requests, agent_traces
from benchmarks.backends import Runtree, until
from benchmarks.measure import amount

TITLE = "the viewer alone"
LOADS = 5
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# Resolves in the frame after the one in which the page holds some text so many times.
WATCH = """
window.whenShown = (text, times) => new Promise(resolve => {
  const look = () => requestAnimationFrame(
    (document.body?.textContent ?? "").split(text).length > times ? () => resolve(performance.now()) : look
  );
  look();
});
"""
SCROLL = """
async () => {
  const scrollable = [...document.querySelectorAll("*")].sort((a, b) => b.scrollHeight - a.scrollHeight)
    .find(element => /auto|scroll/.test(getComputedStyle(element).overflowY));
  const times = [];
  for (let frame = 0; frame <= 300; frame++) {
    scrollable.scrollTop += 120;
    times.push(await new Promise(requestAnimationFrame));
  }
  return [scrollable.scrollTop, times.slice(1).filter((time, index) => time - times[index] > 25).length];
}
"""


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        yield browser
        browser.close()


@contextmanager
def opened(browser, url, text, times=1):
    """The page, and the seconds from the start of its load until it showed the text."""
    with browser.new_page(viewport={"width": 1440, "height": 900}) as page:
        page.add_init_script(f"{WATCH} window.shown = whenShown({text!r}, {times});")
        page.goto(url, wait_until="commit")
        yield page, page.evaluate("() => window.shown") / 1000


def median_load(browser, url, text, times=1):
    seconds = []
    for _ in range(LOADS):
        with opened(browser, url, text, times) as (_, load):
            seconds.append(load)
    return statistics.median(seconds)


def load_seconds(backend, project, large):
    with chromium() as browser:
        return {
            "list page": median_load(browser, backend.page_of(project), "tutor", 10),
            "trace page": median_load(browser, backend.page_of("large", large[0].trace_id), "find_sections"),
        }


def token_delays(browser, backend):
    """From `emit` in this process, through the server, to the frame that shows it."""
    delays = []
    tracing = runtree.tracing(handlers=[runtree.StoreTracer(backend.url)])
    with tracing, runtree.span("speaker", run_type="chat_model") as run:
        runtree.emit("begin ")
        runtree.flush()
        with opened(browser, backend.page_of(None, run.trace_id), "begin ") as (page, _):
            for number in range(40):
                page.evaluate("text => { window.next = whenShown(text, 1).then(Date.now) }", f"w{number}.")
                time.sleep(number % 7 / 100)
                sent = time.time()
                runtree.emit(f"w{number}. ")
                delays.append(page.evaluate("() => window.next") / 1000 - sent)
    runtree.flush()
    return delays


def table():
    with (
        tempfile.TemporaryDirectory() as folder,
        Runtree(Path(folder)).running() as backend,
        chromium() as browser,
    ):
        yield "| the viewer | figure | target |\n|---|--:|--:|"
        loads = []
        for trace in map(agent_traces.large_trace, (2000, 20_000)):
            for request in agent_requests.otlp([trace], "large"):
                backend.send(*request)
            until(lambda: backend.has(trace))  # noqa: B023
            url = backend.page_of("large", trace[0].trace_id)
            loads.append(median_load(browser, url, "find_sections"))
        ratio = f"{loads[1] / loads[0]:.1f} times ({amount(loads[1])})"
        yield f"| opening 20,000 runs, against 2,000 | {ratio} | at most 3 |"
        with opened(browser, url, "find_sections") as (page, _):
            distance, dropped = page.evaluate(SCROLL)
            assert distance > 30_000, distance
            sizes = "performance.getEntriesByType('resource').filter(each => /\\.js$/.test(each.name))"
            script_bytes = sum(page.evaluate(f"() => {sizes}.map(each => each.encodedBodySize)"))
        yield f"| frames dropped, of 300, in scrolling that tree | {dropped} | 0 |"
        yield f"| compressed script of a trace's page | {script_bytes / 1000:.0f} KB | under 300 KB |"
        delays = token_delays(browser, backend)
        figure = f"{amount(statistics.median(delays))}, at worst {amount(max(delays))}"
        yield f"| a token, from the program to the page | {figure} | 250 ms |"
