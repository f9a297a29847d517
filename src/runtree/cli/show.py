"""`runtree show`: one trace, or one run with all below it."""

import argparse
import sys
from collections.abc import Iterator
from typing import Any

from runtree.cli import columns, finding, options, output
from runtree.cli.branches import guides
from runtree.cli.tables import Column, Table
from runtree.model import wording
from runtree.model.display import ORIGIN_MARK
from runtree.model.entries import RunEntry
from runtree.model.usage import UNPRICED
from runtree.store.base import Store
from runtree.store.markdown import as_markdown
from runtree.store.nesting import bodies_of, nested
from runtree.store.passages import Passage, Reader, error_passage, feedback_text
from runtree.store.results import RunRow, Tree

_MOST_LINES = 12  # of one value
_MOST_LINE_CHARACTERS = 1000
_MOST_ERRORS = 3

type _Branch = tuple[str, RunRow]


def add_command(commands: Any) -> None:
    usage = "ID [--full | --json | --markdown] [--db DB]"
    parser = options.add_parser(commands, "show", usage, _execute)
    parser.add_argument("id", metavar="ID", type=options.filled, help="a trace's or a run's, or its start")
    parser.add_argument("--markdown", action="store_true", help="print Markdown, with every run's data")
    parser.add_argument("--full", action="store_true", help="print every run's data, uncut")


def _execute(arguments: argparse.Namespace) -> None:
    if arguments.json and arguments.markdown:
        raise ValueError("give --json or --markdown, not both")
    with finding.existing_store(arguments.db) as store:
        tree = finding.tree_of(store, arguments.id)
        if arguments.json:
            output.print_json(nested(tree, bodies_of(store, tree.runs)))
        elif arguments.markdown:
            output.print_bytes(as_markdown(tree, bodies_of(store, tree.runs)).encode())
        else:
            output.screen().write([*_heading(tree), ""])
            _print_tree(tree.runs)
            _print_data(store, tree, is_full=arguments.full)
            if len(tree.runs) > 1 and not arguments.full and sys.stdout.isatty():
                output.screen().write([""])
                output.note("`runtree show RUN` prints one run's data, and --full every run's.")


def _heading(tree: Tree) -> Iterator[str]:
    trace, paint = tree.trace, output.screen().paint
    status = paint(trace.status, columns.STATUS_STYLES[trace.status])
    yield f"{paint(wording.shorten(trace.name, 120), 'bold')}  {status}  {paint(trace.trace_id, 'dim')}"
    labelled = {"project": trace.project, "thread": trace.thread_id, "user": trace.user_id}
    parts = [trace.start_time.astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")]
    parts += [f"{label} {wording.shorten(text, 80)}" for label, text in labelled.items() if text]
    yield "  ".join(parts)
    for feedback in tree.feedback:
        yield f"feedback {wording.shorten(feedback_text(feedback), 200)}"


def _print_tree(rows: list[RunRow]) -> None:
    mark = ORIGIN_MARK if output.columns() >= 100 else "<- here"

    def usage(branch: _Branch) -> dict[str, Any]:
        return branch[1].total_usage or branch[1].usage or {}

    def outcome(branch: _Branch) -> str:
        row = branch[1]
        return f"error {mark}" if row.is_error_origin else row.status * (row.status != "ok")

    table = Table[_Branch](
        [
            Column("RUN", lambda b: b[1].span_id[: columns.SHORT_SPAN_ID], "dim"),
            Column("NAME", lambda b: b[0] + b[1].name, least=30, most=120),
            Column("TYPE", lambda b: b[1].run_type, "dim", rank=6),
            Column("MODEL", lambda b: b[1].model, "dim", rank=5, least=20, most=40),
            Column("TIME", lambda b: columns.duration(b[1].duration_ms), is_number=True, rank=2),
            Column("TOKENS", lambda b: columns.number(usage(b).get("total_tokens")), is_number=True, rank=4),
            Column(
                "COST",
                lambda b: columns.cost(usage(b).get("cost"), usage(b).get(UNPRICED, 0)),
                rank=3,
            ),
            Column("STATUS", outcome, lambda b: columns.STATUS_STYLES[b[1].status], rank=1),
        ]
    )
    table.print(list(zip(guides([row.depth - rows[0].depth for row in rows]), rows, strict=True)))


def _print_data(store: Store, tree: Tree, *, is_full: bool) -> None:
    """The top run's, or every run's. Then where errors began, and what open model calls have said."""
    screen, reader = output.screen(), Reader()
    rows = tree.runs if is_full else tree.runs[:1]
    origins = [row for row in tree.runs[len(rows) :] if row.is_error_origin]
    bodies = bodies_of(store, rows + origins[:_MOST_ERRORS])
    sections = [
        (f"{title} of {_name(row)}", passages)
        for row in rows
        for title, passages in _sections(reader, row, bodies[row.span_id], is_top=row is rows[0])
    ]
    for row in origins[:_MOST_ERRORS]:
        sections.append((f"Error of {_name(row)}", [error_passage(bodies[row.span_id].error or {})]))
    open_rows = [row for row in tree.runs if row.duration_ms is None]
    texts = store.texts(tree.trace.trace_id) if open_rows else {}
    for row in open_rows:
        if text := texts.get(row.span_id):
            sections.append((f"Output so far of {_name(row)}", [Passage("assistant", text)]))
    for title, passages in sections:
        lines = [line for passage in passages for line in _lines(passage, is_full=is_full)]
        screen.write(["", screen.paint(title, "red" if title.startswith("Error") else "bold"), *lines])
    if len(origins) > _MOST_ERRORS:
        screen.write(
            ["", f"... and {wording.counted(len(origins) - _MOST_ERRORS, 'more error')}; see --full"]
        )


def _sections(
    reader: Reader, row: RunRow, body: RunEntry, *, is_top: bool
) -> Iterator[tuple[str, list[Passage]]]:
    yield from reader.sections(row, body)
    if is_top:  # the others mostly inherit them
        ids = ("thread_id", "user_id")
        metadata = {key: value for key, value in (body.metadata or {}).items() if key not in ids}
        passages = [Passage(key, wording.one_line(value, 200)) for key, value in metadata.items()]
        if passages := passages + [Passage("tags", ", ".join(row.tags))] * bool(row.tags):
            yield "Metadata", passages


def _name(row: RunRow) -> str:
    return f"{wording.shorten(row.name, 60)} ({row.span_id[: columns.SHORT_SPAN_ID]})"


def _lines(passage: Passage, *, is_full: bool) -> list[str]:
    paint = output.screen().paint
    label = paint(wording.shorten(passage.label, 120), "cyan")
    if not passage.text:
        return [f"  {label}"]
    lines = wording.printable_lines(passage.text)
    if not is_full:
        if len(lines) > _MOST_LINES + 1:  # a traceback's point is at its end
            half, cut = _MOST_LINES // 2, len(lines) - _MOST_LINES
            lines[half:-half] = [paint(f"... {cut:,} more lines; see --full", "dim")]
        lines = [
            line if len(line) <= _MOST_LINE_CHARACTERS else line[:_MOST_LINE_CHARACTERS] + "... see --full"
            for line in lines
        ]
    if len(lines) == 1 and wording.width(passage.label + lines[0]) + 4 <= output.columns():
        return [f"  {label}: {lines[0]}"]
    return [f"  {label}:", *(f"    {part}".rstrip() for line in lines for part in output.wrapped(line, 4))]
