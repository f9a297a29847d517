"""Writes lines for people: coloured only on a terminal, and in whatever its encoding can show."""

import io
import os
import sys
from contextlib import suppress
from typing import Literal, TextIO

from runtree.model.options import shown

type Style = Literal["bold", "dim", "red", "green", "yellow", "cyan"]

_CODES: dict[Style, int] = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_DEFAULT_COLUMNS = 120


class Terminal:
    """With no file it follows `sys.stderr`, so that the program's own output stays as it is."""

    def __init__(self, file: TextIO | None = None) -> None:
        is_binary = isinstance(file, io.RawIOBase | io.BufferedIOBase)
        if is_binary or (file is not None and not callable(getattr(file, "write", None))):
            raise TypeError(f"file={shown(file)} takes no text; pass an open text file, such as sys.stdout")
        self._file = file

    @property
    def file(self) -> TextIO:
        return sys.stderr if self._file is None else self._file

    @property
    def columns(self) -> int:
        with suppress(AttributeError, ValueError, OSError):
            return max(40, os.get_terminal_size(self.file.fileno()).columns or _DEFAULT_COLUMNS)
        return _DEFAULT_COLUMNS

    def paint(self, text: str, style: Style) -> str:
        is_terminal = getattr(self.file, "isatty", bool)()
        coloured = is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if text and coloured else text

    def showable(self, text: str) -> str:
        """`text`, with a question mark for each character that the file's encoding lacks."""
        encoding = getattr(self.file, "encoding", None) or "utf-8"
        return text.encode(encoding, "replace").decode(encoding)

    def write(self, lines: list[str]) -> None:
        """One write for all the lines, so that those of other threads do not come between them."""
        file = self.file
        file.write(self.showable("\n".join(lines) + "\n"))
        getattr(file, "flush", bool)()
