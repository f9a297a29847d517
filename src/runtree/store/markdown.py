"""A trace as Markdown, for a bug report or a model. All that the trace says is code, so it stays text."""

import re

from runtree.model import wording
from runtree.model.display import ORIGIN_MARK
from runtree.store.nesting import Bodies, totals_of
from runtree.store.passages import Passage, Reader, facts, feedback_text
from runtree.store.results import RunRow, Tree

_MOST_LEVELS = 24


def as_markdown(tree: Tree, bodies: Bodies) -> str:
    """A summary, an outline, and then each run's inputs, outputs and error."""
    blocks = [f"# {_code(tree.trace.name)}", _summary(tree), _fenced(_outline(tree.runs), "text")]
    reader = Reader()
    for number, row in enumerate(tree.runs, 1):
        blocks.append(f"## {number}. {_code(row.name)}")
        blocks.append(" · ".join([row.run_type, row.status, *map(_code, facts(row))]))
        for title, passages in reader.sections(row, bodies[row.span_id]):
            blocks += [f"### {title}", *map(_passage, passages)]
    return "\n\n".join(blocks) + "\n"


def _summary(tree: Tree) -> str:
    trace, totals = tree.trace, totals_of(tree.trace)
    fields = [
        ("Trace", _code(trace.trace_id)),
        ("Status", trace.status),
        ("Started", trace.start_time.isoformat(timespec="seconds")),
        ("Duration", trace.duration_ms is not None and wording.duration(trace.duration_ms)),
        ("Usage", ", ".join(filter(None, [wording.tokens(totals), wording.cost(totals)]))),
        ("Project", _code(trace.project)),
        ("Thread", trace.thread_id and _code(trace.thread_id)),
        ("User", trace.user_id and _code(trace.user_id)),
        *(("Feedback", _code(feedback_text(item))) for item in tree.feedback),
    ]
    return "\n".join(f"- {label}: {text}" for label, text in fields if text)


def _outline(rows: list[RunRow]) -> str:
    lines = []
    for number, row in enumerate(rows, 1):
        parts = [f"{number}. {row.name} [{row.run_type}]", *facts(row)]
        if row.is_error_origin:
            parts += [f"error: {row.error}", ORIGIN_MARK]
        elif row.status != "ok":
            parts.append(row.status)
        lines.append(
            "  " * min(row.depth - rows[0].depth, _MOST_LEVELS) + wording.printable("  ".join(parts))
        )
    return "\n".join(lines)


def _passage(passage: Passage) -> str:
    if not passage.text:
        return _code(passage.label)
    return f"{_code(passage.label)}\n\n{_fenced(passage.text, 'json' if passage.is_json else 'text')}"


def _code(text: str) -> str:
    ticks = _ticks(text, 1)
    padding = " " if "`" in text or not text else ""
    return f"{ticks}{padding}{wording.printable(text)}{padding}{ticks}"


def _fenced(text: str, language: str) -> str:
    ticks = _ticks(text, 3)
    return "\n".join([ticks + language, *wording.printable_lines(text), ticks])


def _ticks(text: str, least: int) -> str:
    """More backticks than the text has in a row, so that it cannot close its own fence."""
    return "`" * max([least, *(len(found) + 1 for found in re.findall("`+", text))])
