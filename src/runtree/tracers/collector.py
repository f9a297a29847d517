"""`RunCollector`: keeps finished trees in memory, for tests and notebooks."""

from typing import get_args
lazy from uuid import UUID

from runtree.model.errors import Status
from runtree.model.options import check_id, check_run_type, shown
from runtree.model.run import Run
from runtree.model.state import RunType
from runtree.tracers.base import BaseTracer


class RunCollector(BaseTracer):
    """`traced_runs` holds each root of its scope, failed ones too, in the order they ended."""

    def __init__(self, example_id: str | UUID | None = None) -> None:
        self.example_id = None if example_id is None else check_id("example_id", example_id)
        self.traced_runs: list[Run] = []

    def persist_run(self, run: Run) -> None:
        self.traced_runs.append(run if self.example_id is None else run.with_example(self.example_id))

    def find(
        self, name: str | None = None, *, run_type: RunType | None = None, status: Status | None = None
    ) -> list[Run]:
        """The runs, at any depth of the collected trees, that match all that is given."""
        statuses = get_args(Status.__value__)
        if status is not None and status not in statuses:
            raise ValueError(f"status={shown(status)} is unknown; use one of {', '.join(statuses)}")
        if run_type is not None:
            check_run_type(run_type)
        return [
            run
            for root in self.traced_runs
            for _, run in root.walk()
            if name in (None, run.name) and run_type in (None, run.run_type) and status in (None, run.status)
        ]
