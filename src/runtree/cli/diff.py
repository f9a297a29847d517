"""`runtree diff`: two traces side by side, and what differs in their steps."""

import argparse
from collections.abc import Callable, Iterator
from difflib import unified_diff
from itertools import takewhile
from typing import Any

import msgspec
from msgspec import UNSET

from runtree.cli import columns, finding, options, output
from runtree.cli.branches import guides
from runtree.cli.tables import Column, Table
from runtree.model import wording
from runtree.store.comparing import Difference, Step, compare
from runtree.store.nesting import bodies_of
from runtree.store.results import RunRow, Tree
from runtree.tracers.terminal import Style

_MARKS: dict[str, tuple[str, Style | None]] = {
    "same": (" ", None),
    "changed": ("~", "yellow"),
    "removed": ("-", "red"),
    "added": ("+", "green"),
}
_MOST_DIFFERENCES = 6  # of one step
_CONTEXT_CHARACTERS = 20

type _Branch = tuple[str, Step]


def add_command(commands: Any) -> None:
    parser = options.add_parser(commands, "diff", "A B [--full | --json] [--db DB]", _execute)
    for side in "ab":
        parser.add_argument(
            side, metavar=side.upper(), type=options.filled, help="a trace's or a run's id, or its start"
        )
    parser.add_argument("--full", action="store_true", help="print every difference, line by line")


def _execute(arguments: argparse.Namespace) -> None:
    with finding.existing_store(arguments.db) as store:
        a, b = finding.tree_of(store, arguments.a), finding.tree_of(store, arguments.b)
        steps = compare(a, bodies_of(store, a.runs), b, bodies_of(store, b.runs))
    if arguments.json:
        output.print_json({"a": a.trace, "b": b.trace, "steps": steps})
        return
    screen = output.screen()
    screen.write([screen.paint(_heading("-", a), "red"), screen.paint(_heading("+", b), "green"), ""])
    _print_steps(steps)
    if all(step.change == "same" for step in steps):
        screen.write(["", "The steps, inputs and outputs are the same."])
    shown: set[bytes] = set()
    for step in steps:
        if lines := list(_new_differences(step, shown, is_full=arguments.full)):
            screen.write(["", screen.paint(_title(step), "bold"), *lines])


def _heading(mark: str, tree: Tree) -> str:
    trace = tree.trace
    return f"{mark} {trace.trace_id}  {columns.time(trace.start_time)}  {wording.shorten(trace.name, 60)}"


def _title(step: Step) -> str:
    rows = list(filter(None, [step.a, step.b]))
    span_ids = " -> ".join(row.span_id[: columns.SHORT_SPAN_ID] for row in rows)
    return f"{wording.shorten(rows[-1].name, 60)} ({span_ids})"


def _print_steps(steps: list[Step]) -> None:
    def both(read: Callable[[RunRow], str]) -> Callable[[_Branch], str]:
        def text(branch: _Branch) -> str:
            sides = [read(row) for row in (branch[1].a, branch[1].b) if row]
            return sides[0] if sides[0] == sides[-1] else " -> ".join(side or "none" for side in sides)

        return text

    def usage(row: RunRow) -> dict[str, Any]:
        return row.total_usage or row.usage or {}

    def name(branch: _Branch) -> str:
        guide, step = branch
        return f"{_MARKS[step.change][0]} {guide}{next(filter(None, [step.b, step.a])).name}"

    def status(branch: _Branch) -> str:
        text = both(lambda row: row.status)(branch)
        return "" if text == "ok" else text

    table = Table[_Branch](
        [
            Column("  STEP", name, lambda b: _MARKS[b[1].change][1], least=24, most=120),
            Column("TIME", both(lambda r: columns.duration(r.duration_ms)), is_number=True, rank=2),
            Column(
                "TOKENS", both(lambda r: columns.number(usage(r).get("total_tokens"))), is_number=True, rank=4
            ),
            Column("COST", both(lambda r: columns.cost(usage(r).get("cost"))), is_number=True, rank=3),
            Column("STATUS", status, rank=1),
        ]
    )
    table.print(list(zip(guides([step.depth for step in steps]), steps, strict=True)))


def _new_differences(step: Step, shown: set[bytes], *, is_full: bool) -> Iterator[str]:
    """A changed prompt is passed on from step to step, so each difference is told only once."""
    paint, new = output.screen().paint, []
    for difference in step.differences:
        if is_full or (key := msgspec.json.encode(Difference("", difference.a, difference.b))) not in shown:
            new.append(difference)
            shown.add(b"" if is_full else key)
    for difference in new if is_full else new[:_MOST_DIFFERENCES]:
        yield f"  {paint(wording.shorten(difference.path, 120), 'cyan')}"
        for line in (_whole if is_full else _brief)(_text(difference.a), _text(difference.b)):
            yield "    " + paint(line, "red" if line[0] == "-" else "green" if line[0] == "+" else "dim")
    if not is_full and len(new) > _MOST_DIFFERENCES:
        yield paint(f"  ... and {len(new) - _MOST_DIFFERENCES:,} more; see --full", "dim")


def _text(value: object) -> str | None:
    return None if value is UNSET else msgspec.json.encode(value).decode()


def _brief(a: str | None, b: str | None) -> Iterator[str]:
    """From just before the first character that differs."""
    equal = takewhile(bool, map(str.__eq__, a or "", b or "", strict=False))
    start = sum(equal) - _CONTEXT_CHARACTERS
    for mark, text in (("-", a), ("+", b)):
        if text is not None:
            part = f"...{text[start:]}" if start > 3 else text
            yield f"{mark} {wording.shorten(part, min(output.columns(), 200) - 6)}"


def _whole(a: str | None, b: str | None) -> Iterator[str]:
    for line in list(unified_diff(_lines(a), _lines(b), n=2, lineterm=""))[3:] or [
        wording.printable(f"-{a}"),
        wording.printable(f"+{b}"),
    ]:
        yield "..." if line.startswith("@@") else f"{line[0]} {line[1:]}"


def _lines(encoded: str | None) -> list[str]:
    if encoded is None:
        return []
    is_text = encoded.startswith('"')
    return wording.printable_lines(msgspec.json.decode(encoded) if is_text else msgspec.json.format(encoded))
