"""Shows how far long work has come, on a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from rich import progress
lazy from rich.console import Console

from runtree.model import wording


@contextmanager
def bar(label: str, total: Callable[[], int | None] = lambda: None) -> Iterator[Callable[[int], None]]:
    """Gives a function that takes how much is done. `total` is asked only if there is a bar to show."""
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=False,
    ) as shown:
        task = shown.add_task(wording.shorten(label, 40), total=total())
        yield lambda done: shown.update(task, completed=done)
