"""A tree of runs as indented text, and as HTML for a notebook."""

from itertools import islice
from typing import TYPE_CHECKING
lazy from html import escape

from runtree.model import wording

if TYPE_CHECKING:
    from runtree.model.run import Run, RunFields

ORIGIN_MARK = "<- began here"

_MOST_HTML_RUNS = 500
_MOST_HTML_LINES = 200
_COLOURS = {"error": "#e5484d", "cancelled": "#b58900", "interrupted": "#b58900"}


def as_text(root: Run) -> str:
    return "\n".join("  " * depth + "  ".join([title(run), *outcome(run)]) for depth, run in root.walk())


def title(run: RunFields) -> str:
    return f"{wording.shorten(run.name, 120)} [{run.run_type}]"


def outcome(run: RunFields, columns: int = 200) -> list[str]:
    """Time, tokens, cost, and the status where it is not `ok`."""
    parts = [] if run.duration_ms is None else [wording.duration(run.duration_ms)]
    usage = run.total_usage
    parts += [wording.tokens(usage), wording.cost(usage)]
    if (error := run.error) and error["origin"]:
        text = ": ".join(filter(None, ["error", error["type"], error["message"]]))
        parts += [wording.shorten(text, columns), ORIGIN_MARK]
    elif run.status != "ok":
        parts.append(run.status)
    return [part for part in parts if part]


def as_html(root: Run) -> str:
    """Each run is one row, which unfolds to show its data. It needs no script or style sheet."""
    runs = root.walk()
    rows = [_row(depth, run) for depth, run in islice(runs, _MOST_HTML_RUNS)]
    if left_out := sum(1 for _ in runs):
        rows.append(f"<div>... and {wording.counted(left_out, 'more run')}</div>")
    return f'<div style="font: 13px/1.7 ui-monospace, monospace">{"".join(rows)}</div>'


def _row(depth: int, run: Run) -> str:
    sections = {"inputs": _json(run.inputs), "outputs": _json(run.outputs)}
    if error := run.error:
        sections["error"] = "\n".join(map(wording.printable, error["traceback"][-20_000:].split("\n")))
    body = "".join(
        f'<div style="opacity: .6">{label}</div>'
        f'<pre style="margin: 0 0 .5em; white-space: pre-wrap">{escape(text)}</pre>'
        for label, text in sections.items()
    )
    style = f"color: {_COLOURS[run.status]}" if run.status in _COLOURS else "opacity: .6"
    return (
        f'<details style="margin-left: {1.5 * depth}em"><summary style="cursor: pointer; display: list-item">'
        f"<b>{escape(title(run))}</b> "
        f'<span style="{style}">{escape(" · ".join(outcome(run)))}</span></summary>'
        f'<div style="margin-left: 1.5em">{body}</div></details>'
    )


def _json(data: object) -> str:
    lines = list(islice(wording.json_lines(data, 2000), _MOST_HTML_LINES + 1))
    if len(lines) > _MOST_HTML_LINES:
        lines[-1] = 0, "..."
    return "\n".join("  " * depth + wording.shorten(line, 2000) for depth, line in lines)
