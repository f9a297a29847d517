"""Where a run belongs in LangSmith's tree.

That tree differs from runtree's own. It has the runs that the SDK sends, and it lacks those that
a tracer did not hear or send. A run whose parent is missing there would never be shown.
"""

import os
from functools import lru_cache
from typing import NamedTuple

import xxhash

from runtree.core.span import Span
from runtree.export.delivery import Delivery, delivery_for
from runtree.export.exporter import Route
from runtree.export.langsmith import Account, LangSmithSender
from runtree.integrations.langsmith import sdk
from runtree.model.snapshot import Snapshot, snapshot
from runtree.wire.langsmith import Hider, RunEncoder, order_under, trace_id_of

_SAMPLING_BUCKETS = 1_000_000


class Destination:
    """An account's queue, and what is hidden and sampled on the way there."""

    def __init__(
        self, account: Account, hiders: tuple[Hider, ...], sample_rate: float, revision: str
    ) -> None:
        self.sender, self.delivery = _queue_of(account, os.environ.get("RUNTREE_SPOOL"))
        self.account, self.workspace = account, account.workspace
        self.hiders, self.sample_rate = hiders, sample_rate
        self.metadata = _common_metadata(sample_rate, revision)


class Place(Route):
    """A run's project and dotted order in one workspace. Children share it, unless they have to differ."""

    announces = True

    def __init__(self, destination: Destination, encoder: RunEncoder, *, is_sampled: bool) -> None:
        self.sender, self.delivery, self.encode = destination.sender, destination.delivery, encoder.encode
        self.destination, self.encoder, self.is_sampled = destination, encoder, is_sampled


class Parent(NamedTuple):
    """A run in LangSmith's tree."""

    dotted_order: str
    project: str
    is_sampled: bool


def keeps(dotted_order: str, rate: float) -> bool:
    """The rule of LangSmith's SDKs in every language, so that a trace that they share stays whole."""
    bucket = xxhash.xxh3_128_intdigest(trace_id_of(dotted_order).encode()) % _SAMPLING_BUCKETS
    return bucket / _SAMPLING_BUCKETS < rate


def place(span: Span, destination: Destination, project: str, example_id: str | None) -> Place:
    """Decide where a run goes, and note it for its children. `project` is for a run that begins a trace."""
    workspace, outer, enclosing = destination.workspace, span.parent, sdk.current_run()
    above = None if outer is None else outer.notes.get(workspace)
    if enclosing is None and type(above) is Place and above.encoder.dotted_order is None:
        chosen = above
        if above.destination is not destination:
            encoder = RunEncoder(above.encoder.project, destination.hiders, metadata=destination.metadata)
            chosen = Place(destination, encoder, is_sampled=above.is_sampled)
    else:
        encoder = RunEncoder(project, destination.hiders, example_id, metadata=destination.metadata)
        parent = None
        if enclosing is not None or outer is not None:
            parent = _move(span, encoder, workspace, enclosing)
        rate = destination.sample_rate
        is_sampled = parent.is_sampled if parent else rate >= 1 or keeps(_order(span, encoder), rate)
        chosen = Place(destination, encoder, is_sampled=is_sampled)
    span.notes = {**span.notes, workspace: chosen}
    return chosen


def nearest(span: Span | None, workspace: object) -> Parent | None:
    """The run at or above `span` that this workspace gets, from runtree or from the SDK."""
    while span is not None:
        found: Place | Parent | None = span.notes.get(workspace)
        if isinstance(found, Place):
            return Parent(_order(span, found.encoder), found.encoder.project, found.is_sampled)
        if found is not None:
            return found
        span = span.parent
    return None


def as_parent(run: sdk.RunTree, client: sdk.Client) -> Parent:
    return Parent(run.dotted_order, run.session_name, keeps(run.dotted_order, sdk.sample_rate_of(client)))


def _move(span: Span, encoder: RunEncoder, workspace: object, enclosing: sdk.RunTree | None) -> Parent | None:
    """Put the run under the innermost run that the workspace has. Without one, it is a root there."""
    parent, remote = nearest(span.parent, workspace), span.state.trace.remote
    caller = remote.dotted_order if remote else None
    if enclosing is not None:
        is_known = (
            sdk.goes_to_one_project(enclosing) and sdk.account_of(enclosing.client).workspace == workspace
        )
        inside = parent.dotted_order if parent else caller
        if is_known and enclosing.dotted_order.startswith(inside or ""):
            parent = as_parent(enclosing, enclosing.client)
        elif caller == enclosing.dotted_order:
            caller = None
    encoder.dotted_order = order_under(parent.dotted_order if parent else caller, span.state.dotted_order())
    span.sent_order = encoder.dotted_order
    if parent is not None:
        encoder.project = parent.project
    return parent


def _order(span: Span, encoder: RunEncoder) -> str:
    return encoder.dotted_order or span.state.dotted_order()


@lru_cache(maxsize=32)
def _queue_of(account: Account, spool: str | None) -> tuple[LangSmithSender, Delivery]:
    """Finding a queue is too slow to do for each run, and the SDK's client can change with each."""
    sender = LangSmithSender(account)
    return sender, delivery_for(sender)


@lru_cache(maxsize=32)
def _common_metadata(sample_rate: float, revision_id: str) -> Snapshot:
    metadata = {
        "revision_id": revision_id or None,
        "ls_tracing_sample_rate": sample_rate if sample_rate < 1 else None,
    }
    return snapshot({name: value for name, value in metadata.items() if value is not None})
