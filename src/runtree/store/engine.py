"""A store that holds its data itself, and so can be served. It keeps all that servers must agree on."""

from abc import abstractmethod
from collections.abc import Sequence

from runtree.store.base import Store
from runtree.store.results import Feedback

MOST_DECLARED = 10_000


class Engine(Store):
    is_cluster = False  # which takes several writes at once, and where each read is a request

    @abstractmethod
    def known_traces(self, trace_ids: Sequence[str]) -> set[str]:
        """Those that have been written to and not deleted. It is cheap enough to ask after each write."""

    @abstractmethod
    def find_feedback(self, feedback_id: str, *, project: str | None = None) -> Feedback | None: ...

    @abstractmethod
    def delete_feedback(self, feedback_id: str) -> None:
        """Erases it, if it is there. Its id can be used again."""

    @abstractmethod
    def declare_project(self, name: str) -> None:
        """Keeps the name of a project that may have no runs yet."""

    @abstractmethod
    def declared_projects(self) -> list[str]:
        """The latest `MOST_DECLARED`."""
