"""The bodies of runtree's HTTP API that wrap a store's results, for the server and for `RemoteStore`."""

from datetime import datetime

from msgspec import Struct

from runtree.model.entries import RunEntry
from runtree.store.results import Feedback, Group, Located, Project, Refusal, RunRow, Thread, Token, Trace

NO_TRACE = "there is no trace"  # how a 404 begins when the address itself is right


class TracePage(Struct):
    traces: list[Trace]
    next: str | None


class RunPage(Struct):
    runs: list[RunRow]
    next: str | None


class ThreadPage(Struct):
    threads: list[Thread]
    next: str | None


class FeedbackPage(Struct):
    feedback: list[Feedback]
    next: str | None


class GroupPage(Struct):
    groups: list[Group]
    next: str | None


class Bodies(Struct):
    runs: list[RunEntry]


class Projects(Struct):
    projects: list[Project]


class Found(Struct):
    found: list[Located]


class Written(Struct):
    refused: list[Refusal]


class Deleted(Struct):
    deleted: int


class Pruning(Struct, forbid_unknown_fields=True):
    before: datetime | None = None
    most_bytes: int | None = None
    keep_failed: bool = False


class TokenList(Struct):
    tokens: list[Token]


class TokenChange(Struct, forbid_unknown_fields=True):
    name: str
    token: Token | None


class Failure(Struct):
    error: str
