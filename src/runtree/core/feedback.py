"""Hands feedback to the exporters that can take it."""

import math
from collections.abc import Mapping
lazy from numbers import Real
lazy from uuid import UUID

from runtree.core import context
from runtree.core.audience import audience_of
from runtree.model import ids
from runtree.model.faults import warn_once
from runtree.model.feedback import Feedback
from runtree.model.options import check_run_id, check_text, shown
from runtree.model.snapshot import snapshot


def feedback(
    run_id: str | UUID,
    key: str,
    *,
    score: float | None = None,
    value: object = None,
    comment: str | None = None,
    correction: Mapping[str, object] | None = None,
    project: str | None = None,
) -> None:
    """Queue a judgement of a run, from any process and at any later time. `flush` waits for it.

    It is masked as runs are. Name the run's `project` if that is not the exporter's own.
    """
    run_id, key, score = check_run_id(run_id), check_text("key", key), _check_score(score)
    project = None if project is None else check_text("project", project)
    if not isinstance(comment, str | None):
        raise TypeError(f"comment={shown(comment)} is not allowed; pass a string")
    if not isinstance(correction, Mapping | None):
        raise TypeError(f"correction={shown(correction)} is not allowed; pass a dict of the right outputs")
    # A block that records no runs still sends the feedback that it was written to send.
    audience = audience_of(context.Scope(context.locate().scope.options, enabled=True))
    is_taken = False
    if audience is not None and run_id != ids.NIL_ID:
        redactor, now_us = audience.redactor, ids.now_us()
        texts = redactor.view(snapshot([value, comment, None if correction is None else dict(correction)]))
        value, comment, corrected = texts
        project = project and redactor.name(project)
        given = Feedback(
            ids.new_id(now_us), run_id, redactor.name(key), now_us, score, value, comment, corrected, project
        )
        for handler in audience.handlers:
            is_taken |= handler._runtree_feedback(given, audience)
    if not is_taken:
        reason = "its run was not recorded" if run_id == ids.NIL_ID else "no attached exporter takes feedback"
        warn_once(f"feedback is being dropped, because {reason}")


def _check_score(score: object) -> float | None:
    if score is None or isinstance(score, int):
        return score
    if not isinstance(score, Real) or not math.isfinite(score):
        raise ValueError(f"score={shown(score)} is not allowed; pass a finite number, or pass it as value=")
    return float(score)
