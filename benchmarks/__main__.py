import argparse
import os
import platform
from functools import partial

from benchmarks import (
    browser,
    calls,
    cluster,
    exports,
    langchain_runs,
    operations,
    pages,
    scaling,
    sdks,
    servers,
    startup,
    store_scale,
    tokens,
    traced_calls,
)
from benchmarks.measure import Row, amount, in_new_process

ROWS = [
    *tokens.ROWS,
    *langchain_runs.ROWS,
    *calls.ROWS,
    *sdks.ROWS,
    *startup.ROWS,
    *exports.ROWS,
    *traced_calls.ROWS,
    *browser.ROWS,
]
MEMORY = scaling.STALLS | browser.MEMORY


_samples = {}


def measured(side: partial, round_number: int, figure: str | None) -> float:
    """Rows that share a side share its process."""
    key = side.func, repr(side.args), repr(side.keywords), round_number
    if key not in _samples:
        _samples[key] = in_new_process(side)
    return _samples[key] if figure is None else _samples[key][figure]


def compare(row: Row, rounds: int) -> str:
    """The sides take turns, so that a slow spell of the machine falls on all of them."""
    sides = {"ours": row.ours, **row.peers} | ({"untraced": row.untraced} if row.untraced else {})
    samples = [{name: measured(side, n, row.figure) for name, side in sides.items()} for n in range(rounds)]
    best = {name: min(sample[name] for sample in samples) for name in sides}
    untraced = best.get("untraced", 0)
    peer = min(row.peers, key=best.get)
    ours, theirs = best["ours"] - untraced, best[peer] - untraced
    verdict = f"{row.target:g}" + ("" if theirs / ours >= row.target else ", missed")
    shown = "{:,.0f} B".format if row.in_bytes else amount
    return f"| {row.title} | {shown(ours)} | {peer} | {shown(theirs)} | {theirs / ours:.1f} | {verdict} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description="Print CPU times and their ratios.")
    parser.add_argument("words", nargs="*", help="run only the rows whose title has one of these")
    parser.add_argument("--rounds", type=int, default=3, help="processes for each side (default: 3)")
    arguments = parser.parse_args()

    def wanted(title: str) -> bool:
        return not arguments.words or any(word.lower() in title.lower() for word in arguments.words)

    say = partial(print, flush=True)
    say(f"Python {platform.python_version()}, {platform.machine()}, {os.process_cpu_count()} cores")
    if rows := [row for row in ROWS if wanted(row.title)]:
        say("\n| work | runtree | cheapest peer | its cost | ratio | target |\n|---|--:|---|--:|--:|--:|")
        for row in rows:
            say(compare(row, arguments.rounds))
    if sizes := [title for title in scaling.TIMES if wanted(title)]:
        say("\n| a token of | at 20,000 tokens | at 200,000 |\n|---|--:|--:|")
        for title in sizes:
            times = [amount(in_new_process(partial(scaling.TIMES[title], count))) for count in scaling.COUNTS]
            say(f"| {title} | {' | '.join(times)} |")
    if stalls := [title for title in MEMORY if wanted(title)]:
        say("\n| memory held by | peak |\n|---|--:|")
        for title in stalls:
            say(f"| {title} | {in_new_process(MEMORY[title]) / 1e6:.1f} MB |")
    for module in (traced_calls, operations, store_scale, servers, pages, cluster):
        if wanted(module.TITLE):
            say("")
            for line in module.table():
                say(line)


main()
