"""The tree that `runtree run` prints: one short line as each run starts, and one as it ends."""

import os
import threading
from typing import Any

from runtree.core.handlers import CallbackHandler
from runtree.core.span import INTERRUPT
from runtree.model import display, wording
from runtree.model.fields import Message
from runtree.model.forks import after_fork
from runtree.model.run import Run
from runtree.tracers.terminal import Style, Terminal

type _Part = tuple[str, Style | None]

# Each mark, what stands for it where the encoding lacks it, and its colour.
_MARKS: dict[str, tuple[str, str, Style]] = {
    "running": ("▸", ">", "cyan"),
    "ok": ("✓", "+", "green"),
    "error": ("✗", "x", "red"),
    "cancelled": ("■", "-", "yellow"),
    "interrupted": ("‖", "=", "yellow"),
    "event": ("•", "*", "cyan"),
    "again": ("⋮", ":", "dim"),
}
_MOST_LEVELS = 24


class LiveTree(CallbackHandler):
    """Lines are only ever added, so they mix with the program's own and survive in a log.

    Where concurrent branches take turns, the ancestors of a line are named again above it. So
    every line stands under its true parent.
    """

    def __init__(self, terminal: Terminal, main_pid: int) -> None:
        self._terminal = terminal
        self._main_pid = main_pid
        self._reset()
        after_fork(self._reset)

    def on_start(self, run: Run) -> None:
        self._print(run, "running", [(display.title(run), "bold")], run.inputs)

    def on_event(self, run: Run, event: dict[str, Any]) -> None:
        if event["name"] == INTERRUPT:
            self._print(
                run, "interrupted", [("waiting for input", "yellow")], event["data"]["value"], inside=True
            )
        else:
            self._print(
                run, "event", [(wording.shorten(event["name"], 120), None)], event["data"], inside=True
            )

    def on_end(self, run: Run) -> None:
        style = None if run.status == "ok" else _MARKS[run.status][2]
        outcome = "  ".join(display.outcome(run, max(40, self._terminal.columns - 60)))
        self._print(run, run.status, [(wording.shorten(run.name, 120), None), (outcome, style)], run.outputs)

    def _reset(self) -> None:
        self._lock = threading.RLock()
        self._shown: list[tuple[str, int]] = []  # the runs that the last line stands under

    def _print(self, run: Run, mark: str, parts: list[_Part], data: Any, *, inside: bool = False) -> None:
        lineage = run.lineage()
        path = [(run.trace_id, order) for order, _, _ in lineage]
        depth = len(path) if inside else len(path) - 1
        with self._lock:
            known = next(
                (level for level in range(depth) if self._shown[level : level + 1] != [path[level]]), depth
            )
            lines = [
                self._line(level, "again", [(wording.shorten(lineage[level][2], 120), "dim")], None)
                for level in range(max(known, depth - _MOST_LEVELS), depth)
            ]
            self._terminal.write([*lines, self._line(depth, mark, parts, data)])
            self._shown = path if mark == "running" else path[:depth]

    def _line(self, depth: int, mark: str, parts: list[_Part], data: Any) -> str:
        terminal = self._terminal
        glyph, plain, colour = _MARKS[mark]
        bar = "│ " if terminal.showable("│") == "│" else "| "
        process = "" if os.getpid() == self._main_pid else f"[pid {os.getpid()}] "
        margin = process + bar * min(depth, _MOST_LEVELS)
        room = terminal.columns - len(margin) - 3 - sum(wording.width(text) + 2 for text, _ in parts)
        if data not in (None, {}, {"output": None}) and room > 10:
            parts = [*parts, (wording.one_line(_gist(data), room), "dim")]
        text = "  ".join(terminal.paint(text, style) if style else text for text, style in parts)
        glyph = glyph if terminal.showable(glyph) == glyph else plain
        return f"{terminal.paint(margin, 'dim')}{terminal.paint(glyph, colour)} {text}"


def _gist(data: Any) -> Any:
    """What one line has room for: the value without its wrapper, and of a conversation its last turn."""
    if isinstance(data, dict) and data.keys() in ({"input"}, {"output"}):
        [data] = data.values()
    is_conversation = isinstance(data, dict) and data.keys() - {"tools"} == {"messages"}
    if is_conversation and type(data["messages"]) is list and data["messages"]:
        data = data["messages"][-1]
    if type(data) is Message and data.tool_calls and not data.content:
        return [{str(call.get("name")): call.get("arguments")} for call in data.tool_calls]
    return data["content"] if isinstance(data, dict) and data.keys() >= {"role", "content"} else data
