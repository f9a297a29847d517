"""The tracer that LANGSMITH_TRACING attaches.

That variable may have been set for the SDK alone. So this tracer sends only where the SDK would,
and only what the SDK's client would let through.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from runtree.core import context
from runtree.core.audience import Audience
from runtree.core.context import Block, Frame
from runtree.core.span import Span
from runtree.export.exporter import Route
from runtree.export.langsmith import Account
from runtree.integrations import langsmith
from runtree.integrations.langsmith import configuration, nesting, sdk
from runtree.integrations.langsmith.places import Destination, Place
from runtree.integrations.langsmith.tracer import LangSmithTracer
from runtree.model.faults import warn_once
from runtree.model.feedback import Feedback
from runtree.model.snapshot import snapshot


class _Choice(NamedTuple):
    """What the SDK's context said as a run began. Pools carry this to threads that lack that context."""

    enabled: bool | str | None = None
    clients: tuple[sdk.Client, ...] = ()  # the first is the one that sends


_OPEN = _Choice()


class AmbientTracer(LangSmithTracer):
    _is_on: bool | None = None  # unknown until the first run

    def __init__(self) -> None:
        super().__init__()
        context.process.hand_off = _hand_off

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()

    def _check_account(self, account: Account) -> None:
        """The key may yet come from a .env file, or from a client."""

    def _route_for(self, span: Span) -> Route | None:
        if not self._is_active():
            return None
        if sdk.run_trees is None:
            return self._place(span, self._destination) if _has_key(self._destination) else None
        told = sdk.context()
        choice = _choose(told, span.outer, nesting.clients_sending(span))
        span.notes = {**span.notes, _Choice: choice}
        if nesting.is_sent_by_sdk(span, None) or choice.enabled not in (None, True):
            return None
        destination = self._destination_for(choice, told)
        place = self._place(span, destination) if destination else None
        return place and _labelled(place, told)

    def _runtree_feedback(self, feedback: Feedback, audience: Audience) -> bool:
        if not self._is_active():
            return False
        if sdk.run_trees is None:
            destination = self._destination if _has_key(self._destination) else None
        else:
            told = sdk.context()
            destination = self._destination_for(_choose(told, context.locate()), told)
        return destination is not None and self._queue_feedback(feedback, audience, destination)

    def _runtree_project_in(self, workspace: object, audience: Audience) -> str | None:
        return super()._runtree_project_in(workspace, audience) if self._is_active() else None

    def _destination_for(self, choice: _Choice, told: sdk.Context) -> Destination | None:
        clients = list(choice.clients or filter(None, [sdk.default_client()]))
        options = [option for client in clients if (option := sdk.unsupported_option(client))]
        enclosing = sdk.current_run()
        if told.has_other_destination or (enclosing and not sdk.goes_to_one_project(enclosing)):
            options.append("replicas or an address")
        if options:
            _warn_of(options[0])
            return None
        destination = self._destination_of(clients) if clients else self._destination
        return destination if _has_key(destination) else None

    def _is_active(self) -> bool:
        """Read the variables again at the first run, as the SDK does: a .env file may have been loaded."""
        if self._is_on is None:
            try:
                self._read_environment()
                if other := configuration.other_destination():
                    _warn_of(other)
                self._is_on = not other and langsmith.is_switched_on()
            except ValueError as error:
                warn_once(f"no run is sent to LangSmith: {error}")
                self._is_on = False
        return self._is_on and not sdk.is_unreadable


def _choose(told: sdk.Context, outer: Frame, senders: Sequence[sdk.Client] = ()) -> _Choice:
    inherited: _Choice = outer.notes.get(_Choice, _OPEN)
    enclosing = sdk.current_run()
    named = *senders, enclosing and enclosing.ls_client, told.client, *inherited.clients
    clients = tuple(dict.fromkeys(filter(None, named)))
    return _Choice(inherited.enabled if told.enabled is None else told.enabled, clients)


def _hand_off(frame: Frame) -> Frame:
    if sdk.run_trees is None or (choice := _choose(sdk.context(), frame)) == _OPEN:
        return frame
    block = Block(frame, frame.scope)
    block.notes = {**frame.notes, _Choice: choice}
    return block


def _has_key(destination: Destination) -> bool:
    if is_missing := configuration.lacks_key(destination.account):
        warn_once("LANGSMITH_TRACING is on, but no run is sent without a key; set LANGSMITH_API_KEY")
    return not is_missing


def _warn_of(option: str) -> None:
    warn_once(
        f"runs are not sent to LangSmith while its SDK uses {option}, which runtree cannot follow; "
        "attach a LangSmithTracer for each place that should get them"
    )


def _labelled(place: Place, told: sdk.Context) -> Place:
    """The same place with the context's tags and metadata, less what describes the SDK's own run."""
    if not (told.tags or told.metadata):
        return place
    metadata = {key: value for key, value in (told.metadata or {}).items() if not _is_of_one_run(key)}
    tags = tuple(tag for tag in snapshot(told.tags or []).data if type(tag) is str)
    return place.labelled(tags, snapshot(metadata))


def _is_of_one_run(key: object) -> bool:
    return isinstance(key, str) and (key.startswith("ls_") or key == "usage_metadata")
