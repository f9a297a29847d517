"""What commands print: results on standard output, and remarks on standard error."""

import sys
from collections.abc import Iterable

import msgspec
lazy from rich.console import Console
lazy from rich.text import Text

from runtree.model import wording
from runtree.tracers.terminal import Terminal


def screen() -> Terminal:
    return Terminal(sys.stdout)


def columns() -> int:
    """A pipe has no edge, so nothing is left out to fit it."""
    return screen().columns if sys.stdout.isatty() else 1000


def note(text: str) -> None:
    terminal = Terminal()
    terminal.write([terminal.paint(wording.printable(text), "dim")])


def print_bytes(data: bytes) -> None:
    """As UTF-8, whatever the locale."""
    with open(sys.stdout.fileno(), "wb", closefd=False) as file:  # under `python -u`, stdout writes in part
        file.write(data)


def print_json(value: object, *, one_line: bool = False) -> None:
    print_bytes(_json(value, one_line=one_line) + b"\n")


def print_json_array(batches: Iterable[list[object]]) -> None:
    """Holds one batch in memory at a time."""
    opening = b"[\n"
    for batch in filter(None, batches):
        print_bytes(opening + b",\n".join(map(_json, batch)))
        opening = b",\n"
    print_bytes(b"\n]\n" if opening == b",\n" else b"[]\n")


def _json(value: object, *, one_line: bool = False) -> bytes:
    encoded = msgspec.json.encode(value)
    if not sys.stdout.isatty():
        return encoded
    # JSON lets some control characters through, which a terminal would obey.
    text = (encoded if one_line else msgspec.json.format(encoded)).decode()
    return "\n".join(wording.printable_lines(text)).encode()


def wrapped(line: str, indent: int) -> list[str]:
    """Broken between words, to fit a terminal after this indent. A pipe gets it whole."""
    room = columns() - indent
    if not sys.stdout.isatty() or wording.width(line) <= room:
        return [line]
    text = Text(line)
    return [part.plain for part in text.wrap(Console(), room)]
