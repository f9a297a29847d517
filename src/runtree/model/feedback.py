"""A judgement of a run, made at any later time."""

from typing import NamedTuple

from runtree.model.fields import Json


class Feedback(NamedTuple):
    """All of it is masked already."""

    id: str
    run_id: str
    key: str
    time_us: int
    score: float | None = None
    value: Json = None
    comment: str | None = None
    correction: Json = None
    project: str | None = None  # the run's, where the caller named it
