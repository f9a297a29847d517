"""`ConsoleTracer`: a line for the start and end of each run, with its data."""

from itertools import islice
from typing import Any, TextIO

from runtree.model import wording
from runtree.model.run import Run
from runtree.tracers.base import BaseTracer, family_of
from runtree.tracers.terminal import Style, Terminal

_MOST_LINES = 20
_MOST_LEVELS = 24


class ConsoleTracer(BaseTracer):
    """Prints to `file`, or to standard error. It keeps nothing of finished runs."""

    keeps_tree = False

    def __init__(self, file: TextIO | None = None) -> None:
        self._terminal = Terminal(file)

    def persist_run(self, run: Run) -> None:
        pass

    def on_start(self, run: Run) -> None:
        super().on_start(run)
        self._print(run, "start", "green", f"Entering {_label(run)} run with input:", run.inputs)

    def on_end(self, run: Run) -> None:
        super().on_end(run)
        label, elapsed = _label(run), f"[{wording.duration(run.duration_ms or 0)}]"
        if error := run.error:
            summary = {"type": error["type"], "message": error["message"]}
            self._print(run, "error", "red", f"{elapsed} {label} run errored with error:", summary)
        elif run.status == "ok":
            self._print(run, "end", "cyan", f"{elapsed} Exiting {label} run with output:", run.outputs)
        else:
            self._print(
                run,
                "end",
                "yellow",
                f"{elapsed} Exiting {label} run ({run.status}) with output:",
                run.outputs,
            )

    def _print(self, run: Run, phase: str, style: Style, sentence: str, payload: Any) -> None:
        terminal, lineage = self._terminal, run.lineage()
        crumbs = [
            f"{order}:{'llm' if run_type == 'chat_model' else run_type}:{wording.shorten(name, 120)}"
            for order, run_type, name in lineage
        ]
        if len(crumbs) > _MOST_LEVELS:
            crumbs[1 : 2 - _MOST_LEVELS] = ["..."]
        if run.run_type == "tool" and payload and payload.keys() in ({"input"}, {"output"}):
            [value] = payload.values()
            payload = value.strip() if type(value) is str else payload
        indent = "  " * min(len(lineage) - 1, _MOST_LEVELS)
        lines = _payload_lines(payload, max(40, terminal.columns - len(indent)))
        marker = terminal.paint(f"[{family_of(run.run_type)}/{phase}]", style)
        head = f"{marker} [{terminal.paint(' > '.join(crumbs), 'dim')}] {sentence}"
        terminal.write([indent + line for line in (head, *lines)])


def _label(run: Run) -> str:
    return "LLM" if family_of(run.run_type) == "llm" else run.run_type.capitalize()


def _payload_lines(payload: Any, columns: int) -> list[str]:
    lines = list(islice(wording.json_lines(payload, columns), _MOST_LINES + 1))
    if len(lines) > _MOST_LINES:
        lines[-2:] = [(lines[-2][0], "..."), (0, "}")]
    return [wording.shorten("  " * depth + line, columns) for depth, line in lines]
