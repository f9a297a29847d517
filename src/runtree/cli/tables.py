"""Tables that fit a terminal's width, with Chinese text too."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from runtree.cli import output
from runtree.model import wording
from runtree.tracers.terminal import Style

_GAP = "  "


class Column[T](NamedTuple):
    title: str
    text: Callable[[T], str | None]
    style: Callable[[T], Style | None] | Style | None = None
    is_number: bool = False
    rank: int = 0  # where room is short, the highest goes first, and 0 never
    least: int | None = None  # how far it may be cut; with None, not at all
    most: int = 80
    usual: int = 0  # the room to keep for rows that are yet to come


class Table[T]:
    """Its first rows decide the layout. A column that is empty in all of them is left out."""

    def __init__(self, columns: Sequence[Column[T]], *, more_to_come: bool = False) -> None:
        self._columns = columns
        self._more_to_come = more_to_come
        self._layout: list[tuple[Column[T], int]] = []

    def print(self, rows: Sequence[T]) -> None:
        lines = []
        if not self._layout:
            self._layout = self._fit(rows)
            lines.append(self._line([(column.title, "bold") for column, _ in self._layout]))
        for row in rows:
            lines.append(self._line([(c.text(row) or "", _style(c, row)) for c, _ in self._layout]))
        if lines:
            output.screen().write(lines)

    def _fit(self, rows: Sequence[T]) -> list[tuple[Column[T], int]]:
        widths = {}
        for column in self._columns:
            texts = (wording.shorten(text or "", column.most) for text in set(map(column.text, rows)))
            widest = max([column.usual * self._more_to_come, *map(wording.width, texts)])
            if widest or not column.rank:
                widths[column] = max(widest, wording.width(column.title))
        least = {column: min(column.least or width, width) for column, width in widths.items()}
        room = output.columns() + len(_GAP)
        for column in sorted(widths, key=lambda column: -column.rank):
            if column.rank and sum(least.values()) + len(_GAP) * len(least) > room:
                del widths[column], least[column]
        for _ in range(sum(widths.values()) + len(_GAP) * len(widths) - room):
            widest_column = max(widths, key=lambda column: widths[column] - least[column])
            widths[widest_column] -= widths[widest_column] > least[widest_column]
        return list(widths.items())

    def _line(self, cells: list[tuple[str, Style | None]]) -> str:
        screen, parts = output.screen(), []
        while cells and not cells[-1][0]:
            cells.pop()
        for (text, style), (column, width), following in zip(
            cells, self._layout, [*cells[1:], None], strict=False
        ):
            text = screen.showable(wording.shorten(text, width if column.least else column.most))
            padding = " " * (width - wording.width(text))
            text = screen.paint(text, style) if style else text
            parts.append(padding + text if column.is_number else text + padding * bool(following))
        return _GAP.join(parts)


def _style[T](column: Column[T], row: T) -> Style | None:
    return column.style(row) if callable(column.style) else column.style
