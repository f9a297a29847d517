"""What pytest's `runs` fixture gives a test."""

from collections.abc import Iterable

from runtree.model.run import Run
from runtree.tracers.collector import RunCollector

__all__ = ["Runs"]

type Tree = list[tuple[str, Tree]]


class Runs(RunCollector):
    """The runs of one test."""

    @property
    def roots(self) -> list[Run]:
        """Finished and open roots, in start order."""
        still_open = [run for run in self.run_map.copy().values() if run.is_root_for(self)]
        by_id = {run.id: run for run in still_open + self.traced_runs}
        return sorted(by_id.values(), key=lambda run: run.start_time)

    def tree(self) -> Tree:
        """Names alone: `[("answer", [("search", [])])]`."""
        return _tree(self.roots)

    def outline(self, *, sort: bool = False) -> str:
        """Names, and each status that is not `ok`: `"answer(search[error], model)"`.

        With `sort`, siblings come in alphabetical order, for work that runs in parallel.
        """
        return _outline(self.roots, sort)

    def __str__(self) -> str:
        return "\n".join(root.tree() for root in self.roots) or "no runs were recorded"

    def __repr__(self) -> str:
        return f"<Runs: {len(self.roots)} recorded at the top level>"


def _tree(siblings: Iterable[Run]) -> Tree:
    return [(run.name, _tree(run.child_runs)) for run in siblings]


def _outline(siblings: Iterable[Run], sort: bool) -> str:
    parts = []
    for run in siblings:
        status = "" if run.status == "ok" else f"[{run.status}]"
        below = _outline(run.child_runs, sort)
        parts.append(f"{run.name}{status}({below})" if below else run.name + status)
    return ", ".join(sorted(parts) if sort else parts)
