"""A store that holds its data itself, and so can be served. It keeps all that servers must agree on."""

from abc import abstractmethod
from collections.abc import Sequence

from runtree.store.base import Store

MOST_DECLARED = 10_000


class Engine(Store):
    is_cluster = False  # which takes several writes at once, and where each read is a request

    @abstractmethod
    def known_traces(self, trace_ids: Sequence[str]) -> set[str]:
        """Those that have been written to and not deleted. It is cheap enough to ask after each write."""

    @abstractmethod
    def declare_project(self, name: str) -> None:
        """Keeps the name of a project that may have no runs yet."""

    @abstractmethod
    def declared_projects(self) -> list[str]:
        """The latest `MOST_DECLARED`."""
