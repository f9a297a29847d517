"""The interface of every store."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Literal, Self

from runtree.model.entries import Entry, RunEntry
from runtree.store.filters import EVERYTHING, Filter
from runtree.store.results import (
    Changes,
    Feedback,
    Group,
    Located,
    Page,
    Project,
    Refusal,
    RunRow,
    Thread,
    Token,
    Trace,
    Tree,
)

type Progress = Callable[[int], None]
"""Takes how many traces are done so far."""

MOST_PAGE_ITEMS = 1000


class Store(ABC):
    """Safe to use from several threads. Every method blocks, and raises `StoreError` if it cannot be done."""

    @abstractmethod
    def write(self, entries: Sequence[Entry], *, project: str | None = None) -> list[Refusal]:
        """Returns once all but the refused entries are committed. Order and repeats make no difference.

        With `project`, entries go to that project, and those that touch another's traces are refused.
        """

    @abstractmethod
    def traces(
        self, where: Filter = EVERYTHING, *, limit: int = 50, cursor: str | None = None
    ) -> Page[Trace]:
        """Newest first."""

    @abstractmethod
    def runs(self, where: Filter = EVERYTHING, *, limit: int = 50, cursor: str | None = None) -> Page[RunRow]:
        """Newest first. Each condition applies to the run itself, but the thread and user to its trace."""

    @abstractmethod
    def tree(self, trace_id: str) -> Tree | None: ...

    @abstractmethod
    def bodies(self, trace_id: str, span_ids: Sequence[str] | None = None) -> list[RunEntry]:
        """Whole runs, as merged so far. One that cannot be read has `<unreadable>` in place of its values."""

    @abstractmethod
    def texts(self, trace_id: str) -> dict[str, str]:
        """By span id, what each open model run has said so far."""

    @abstractmethod
    def locate(self, prefix: str, *, project: str | None = None, limit: int = 5) -> list[Located]:
        """The traces and runs whose trace id, run id or span id starts so. A root stands for its trace."""

    @abstractmethod
    def feedback(
        self,
        run_ids: Sequence[str] = (),
        where: Filter = EVERYTHING,
        *,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Page[Feedback]:
        """Newest first. Of `where`, the project and the feedback's own conditions apply."""

    @abstractmethod
    def stats(
        self,
        where: Filter = EVERYTHING,
        *,
        by: Sequence[str] = (),
        of: Literal["traces", "runs"] | None = None,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Page[Group]:
        """Groups by time come in order of time, and others largest first.

        `by` takes up to two of `model`, `name`, `user`, `project`, `metadata.KEY` and `time`, or
        `time:1h` with an interval. `of` is `runs` where one of them is `model`, and else `traces`.
        """

    @abstractmethod
    def threads(
        self, where: Filter = EVERYTHING, *, limit: int = 50, cursor: str | None = None
    ) -> Page[Thread]:
        """The latest to be active first."""

    @abstractmethod
    def projects(self) -> list[Project]: ...

    @abstractmethod
    def changes(self, cursor: str | None = None, *, project: str | None = None) -> Changes:
        """Does not wait, and is cheap when nothing has changed. Without a cursor, it gives only one."""

    @abstractmethod
    def delete(self, where: Filter, *, progress: Progress | None = None) -> int:
        """Erase the matching traces with their feedback, and refuse their late runs. Returns how many."""

    @abstractmethod
    def prune(
        self,
        *,
        before: datetime | None = None,
        most_bytes: int | None = None,
        keep_failed: bool = False,
        progress: Progress | None = None,
    ) -> int:
        """Delete traces that began before a time, then the oldest until the rest fit."""

    @abstractmethod
    def tokens(self) -> list[Token]: ...

    @abstractmethod
    def set_token(self, name: str, token: Token | None) -> None:
        """None revokes it, and for good: the same token is not taken again, as from a copy."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
