"""The pytest plugin: the `runs` fixture, and a test's trees in its failure report.

It lives outside `runtree`, which reads the environment when imported: pytest loads plugins before
a `conftest.py` has had the chance to set or clear those variables.
"""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from runtree.testing import Runs

_MOST_REPORTED_LINES = 200
_RUNS = pytest.StashKey["Runs"]()


@pytest.fixture
def runs(request: pytest.FixtureRequest) -> Iterator[Runs]:
    """Collects every run that this process starts during the test, on any thread or loop."""
    # Not `lazy`: pytest reads every name of a plugin.
    from runtree.core.configuration import attached
    from runtree.testing import Runs

    collected = request.node.stash[_RUNS] = Runs()
    with attached(collected):
        yield collected
    del request.node.stash[_RUNS]  # pytest keeps its tests until it exits


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and _RUNS in item.stash:
        lines = str(item.stash[_RUNS]).split("\n")
        if len(lines) > _MOST_REPORTED_LINES:
            lines[_MOST_REPORTED_LINES:] = [f"... and {len(lines) - _MOST_REPORTED_LINES} more"]
        report.sections.append(("Captured runs", "\n".join(lines)))
    return report
