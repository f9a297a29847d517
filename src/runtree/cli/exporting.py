"""`runtree export`: writes traces as JSON Lines, or one trace as a page."""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
lazy import gzip
lazy from compression import zstd

from runtree.cli import finding, options, output, progress
from runtree.model import wording
from runtree.store.base import Store
from runtree.store.filters import Filter
from runtree.store.transfer import export_traces
lazy from runtree.server.viewer_page import saved_page

_SQLITE_START = b"SQLite format 3\0"


def add_command(commands: Any) -> None:
    details = "Without ids or filters, it writes every trace. `runtree import` reads the file back whole."
    parser = options.add_parser(commands, "export", "[ID ...] [-o FILE] [options]", _execute, details=details)
    parser.add_argument("ids", metavar="ID", nargs="*", type=options.filled, help="a trace's, or its start")
    parser.add_argument(
        "--output",
        "-o",
        type=options.filled,
        default="-",
        metavar="FILE",
        help="compressed if it ends in .gz or .zst (default: standard output)",
    )
    parser.add_argument("--html", action="store_true", help="write one trace as a page that opens offline")
    options.add_filters(parser)


def _execute(arguments: argparse.Namespace) -> None:
    where, target = options.filter_of(arguments), arguments.output
    if arguments.html and len(arguments.ids) != 1:
        raise ValueError("--html takes one trace; write `runtree export --html ID -o trace.html`")
    for word in arguments.ids:
        if "." in word or os.sep in word:
            raise ValueError(f"{word!r} is no id; to name the file, write `runtree export -o {word}`")
    with finding.existing_store(arguments.db) as store:
        named = [finding.locate(store, prefix).trace_id for prefix in arguments.ids]
        where = where.but(trace_id=(*where.trace_id, *named))
        with _opened(target) as file:
            counts = (
                _write_page(store, named[0], file) if arguments.html else _write_lines(store, where, file)
            )
        if not counts["traces"]:
            finding.explain_nothing(store, arguments.db, "traces", where)
    if arguments.json and target != "-":
        output.print_json(dict(counts))
    elif target != "-":
        what = f"{wording.counted(counts['traces'], 'trace')} with {wording.counted(counts['runs'], 'run')}"
        output.screen().write([wording.printable(f"Exported {what} to {target}.")])


def _write_lines(store: Store, where: Filter, file: IO[bytes]) -> dict[str, int]:
    if file.isatty():
        raise ValueError("this would fill the terminal; name a file with -o, or use a pipe")
    with progress.bar("Exporting", lambda: finding.count(store, where)) as advance:
        return export_traces(store, file, where, progress=advance)


def _write_page(store: Store, trace_id: str, file: IO[bytes]) -> dict[str, int]:
    if file.isatty():
        raise ValueError("a page is for a browser; name a file with -o")
    tree = finding.tree_of(store, trace_id)
    file.write(saved_page(store, tree))
    return {"traces": 1, "runs": len(tree.runs), "feedback": len(tree.feedback)}


@contextmanager
def _opened(target: str) -> Iterator[Any]:
    """A file is private, as the store is, and takes its name only once it is whole."""
    path = Path(target).expanduser()
    if target == "-" or (path.exists() and not path.is_file()):
        with open(sys.stdout.fileno() if target == "-" else path, "wb", closefd=target != "-") as stream:
            yield stream
        return
    if not path.parent.is_dir():
        raise ValueError(f"there is no folder {path.parent}")
    if path.exists():
        with path.open("rb") as existing:
            if existing.read(len(_SQLITE_START)) == _SQLITE_START:
                raise ValueError(f"{path} is a database; export to another file")
    suffix, path = path.suffix.lower(), path.resolve()
    with tempfile.NamedTemporaryFile(
        dir=path.parent, prefix=f".{path.name}.", delete_on_close=False
    ) as draft:
        if suffix in (".gz", ".zst"):
            with gzip.open(draft, "wb", 6) if suffix == ".gz" else zstd.open(draft, "wb") as packed:
                yield packed
        else:
            yield draft
        draft.close()
        os.replace(draft.name, path)
