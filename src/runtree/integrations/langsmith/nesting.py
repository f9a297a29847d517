"""Makes one tree of runtree's runs and the SDK's, and tells which runs the SDK is sending itself.

The SDK is asked to take a run as its parent only where it would have sent its own run anyway,
through the same client. Its context is never written to, so the program finds it as it left it.
"""

import functools
import weakref
from collections.abc import Callable, Mapping
from typing import Any
from uuid import UUID

from runtree.core import context, propagation
from runtree.core.audience import audience_of
from runtree.core.context import Frame
from runtree.core.imports import when_imported
from runtree.core.span import Span
from runtree.integrations.langsmith import places, sdk
from runtree.integrations.langsmith.places import Parent
from runtree.integrations.sdks.call import ModelCall
from runtree.model import ids
from runtree.model.faults import contain
from runtree.model.parents import RemoteParent
from runtree.wire.langsmith import run_id_of, trace_id_of
lazy from runtree.integrations.langchain import runs

_THREAD_KEYS = ("thread_id", "session_id", "conversation_id")
# With any of these the program has chosen the run's place. An example's run is the root of an experiment.
_SETTLES_PARENT = ("parent", "run_tree", "replicas", "address", "reference_example_id")
_MISPLACED = "a run of LangSmith's SDK could not be put under runtree's, so it is in a trace of its own"

# The runs that LangChain's own tracers are sending, by id. A tracer holds each until it has ended.
_langchain_runs: dict[str, list[weakref.ref[sdk.RunTree]]] = {}


@functools.cache
def install() -> None:
    when_imported("langsmith.run_trees", sdk.note_import)
    when_imported("langsmith.run_helpers", _offer_parents)
    when_imported("langchain_core.tracers.langchain", _watch_langchain_tracer)
    context.process.foreign_parent = _enclosing_run
    context.process.run_between = _run_between


def clients_sending(span: Span) -> list[sdk.Client]:
    return [run.ls_client for run in _twins_of(span)]


def is_sent_by_sdk(span: Span, address: str | None) -> bool:
    """Whether the SDK sends this same call to that address, or with None, to any."""
    twins, enclosing = _twins_of(span), sdk.current_run()
    for twin in twins:
        workspace = sdk.account_of(sdk.client_of(twin)).workspace
        if parent := places.as_parent(twin, workspace):
            span.notes = {**span.notes, workspace: parent}
            span.sent_order = twin.dotted_order
    if isinstance(span, ModelCall) and enclosing and _wraps_a_model_sdk(enclosing):
        twins.append(enclosing)
    return any(address in (None, sdk.account_of(sdk.client_of(twin)).address) for twin in twins)


def _twins_of(span: Span) -> list[sdk.RunTree]:
    return [run for reference in _langchain_runs.get(span.state.id, ()) if (run := reference())]


def _wraps_a_model_sdk(run: sdk.RunTree) -> bool:
    """As the runs of `wrap_openai` and `wrap_anthropic` do."""
    return run.run_type == "llm" and "ls_provider" in run.metadata and "ls_method" in run.metadata


def _enclosing_run(span: Span) -> RemoteParent | None:
    try:
        run = sdk.current_run()
        if run and any(hasattr(handler, "_runtree_nests_with_sdk") for handler in span.audience.handlers):
            return RemoteParent.of_run(run.dotted_order)
    except Exception as error:
        contain(error, "a run could not be put under that of LangSmith's SDK")
    return None


def _run_between(span: Span, is_shared: Callable[[str], bool]) -> RemoteParent | None:
    try:
        if span.parent is None or (run := sdk.current_run()) is None:
            return None
        account = sdk.account_of(sdk.client_of(run))
        sent = places.as_parent(run, account.workspace) if is_shared(account.address) else None
        if sent and sent.is_sampled and trace_id_of(sent.dotted_order) == span.run.trace_id:
            above, _, own = sent.dotted_order.rpartition(".")
            if span.parent.state.id in above and run_id_of(own) != span.state.id:
                return RemoteParent.of_run(sent.dotted_order)
    except Exception as error:
        contain(error, "a run could not be stored under that of LangSmith's SDK")
    return None


def _remote_caller(frame: Frame, workspace: object) -> Parent | None:
    """The run in another process that a root of runtree's would be sent under, in this workspace."""
    remote, audience = propagation.as_parent(frame), audience_of(frame.scope)
    if not (remote and remote.dotted_order and remote.sampled and audience):
        return None
    if remote.start_us() > ids.now_us():  # LangSmith refuses a run that starts before its parent
        return None
    for handler in reversed(audience.handlers):
        project_in = getattr(handler, "_runtree_project_in", None)
        if project_in and (project := project_in(workspace, audience)):
            return Parent(remote.dotted_order, project, is_sampled=True)
    return None


def _better_parent(
    frame: Frame, client: sdk.Client, own_order: str | None, project: str | None
) -> Parent | None:
    """The run of runtree's that lies between the SDK's own parent, if it has one, and its new run."""
    span = frame.span
    if (
        sdk.run_trees is None
        or (span is not None and span.epoch is not context.process.epoch)
        or sdk.context().has_other_destination
    ):
        return None
    workspace = sdk.account_of(client).workspace
    parent = _remote_caller(frame, workspace) if span is None else places.nearest(span, workspace)
    if parent is None:
        return None
    if not parent.is_sampled and places.keeps(trace_id_of(parent.dotted_order), sdk.sample_rate_of(client)):
        return None
    if own_order is None:
        return parent if project in (None, parent.project) else None
    return parent if parent.dotted_order.startswith(f"{own_order}.") else None


def _offer_parents(run_helpers: Any) -> None:
    """`traceable` and `trace` name a client when they ask for a parent. `tracing_context` does not."""
    find_parent = run_helpers._get_parent_run

    @functools.wraps(find_parent)
    def get_parent_run(extra: Mapping[str, Any], *args: Any, **kwargs: Any) -> sdk.RunTree | None:
        found = find_parent(extra, *args, **kwargs)
        try:
            is_open = sdk.run_trees and "client" in extra and not any(map(extra.get, _SETTLES_PARENT))
            if (
                is_open
                and _has_parent(frame := context.locate())
                and run_helpers.utils.tracing_is_enabled() is True
            ):
                return _stand_in(frame, found, extra) or found
        except Exception as error:
            contain(error, _MISPLACED)
        return found

    run_helpers._get_parent_run = get_parent_run


def _has_parent(frame: Frame) -> bool:
    return bool(frame.span or (frame.remote and frame.remote.dotted_order))


def _stand_in(frame: Frame, found: sdk.RunTree | None, extra: Mapping[str, Any]) -> sdk.RunTree | None:
    client = (found.ls_client if found else extra["client"]) or sdk.run_trees.get_cached_client()
    project = sdk.project() or extra.get("project_name")
    parent = _better_parent(frame, client, found and found.dotted_order, project)
    if parent is None:
        return None
    metadata = frame.span.run.metadata if frame.span else {}
    thread = {key: metadata[key] for key in _THREAD_KEYS if key in metadata}
    stand_in = sdk.run_trees.RunTree.from_dotted_order(
        parent.dotted_order,
        client=client,
        project_name=parent.project,
        extra={"metadata": (found.metadata if found else {}) | thread},
    )
    return stand_in if sdk.goes_to_one_project(stand_in) else None


def _watch_langchain_tracer(module: Any) -> None:
    tracer_class = module.LangChainTracer
    start_trace = tracer_class._start_trace

    @functools.wraps(start_trace)
    def start_trace_in_tree(tracer: Any, run: sdk.RunTree) -> Any:
        lent = None
        try:
            lent = _lend_parent(tracer, run)
        except Exception as error:
            contain(error, _MISPLACED)
        try:
            return start_trace(tracer, run)
        finally:
            tracer.order_map.pop(lent, None)
            if not run.extra.get("__disabled"):
                _remember(run)

    tracer_class._start_trace = start_trace_in_tree
    when_imported("langchain_core.callbacks.manager", lambda manager: _call_first(manager, tracer_class))


def _lend_parent(tracer: Any, run: sdk.RunTree) -> UUID | None:
    """Move the run under runtree's, where that is nearer. Returns the id that the tracer was told of."""
    frame = runs.parent_frame(runs.find(run.parent_run_id))
    own_order = tracer.order_map.get(run.parent_run_id, (None, None))[1]
    if not _has_parent(frame) or not sdk.goes_to_one_project(run) or (tracer.example_id and not own_order):
        return None
    parent = _better_parent(frame, tracer.client, own_order, tracer.project_name)
    if parent is None:
        above = own_order and places.nearest(frame.span, sdk.account_of(tracer.client).workspace)
        if above and above.dotted_order == own_order:
            run.session_name = above.project  # the tracer itself knows only the project that it was given
        return None
    parent_id = UUID(run_id_of(parent.dotted_order))
    run.parent_run_id, run.session_name = parent_id, parent.project
    if own_order is None:
        tracer._persist_run(run)  # which it does only for roots, and which `get_run_url` needs
    if parent_id in tracer.order_map:
        return None
    tracer.order_map[parent_id] = UUID(trace_id_of(parent.dotted_order)), parent.dotted_order
    return parent_id


def _remember(run: sdk.RunTree) -> None:
    run_id = str(run.id)
    reference = weakref.ref(run, lambda _: _langchain_runs.pop(run_id, None))
    _langchain_runs.setdefault(run_id, []).append(reference)


def _call_first(manager_module: Any, tracer_class: type) -> None:
    """runtree can leave a run to LangChain's tracer only if that has heard of the run before it does."""
    configure = manager_module._configure

    @functools.wraps(configure)
    def configure_tracer_first(*args: Any, **kwargs: Any) -> Any:
        manager = configure(*args, **kwargs)
        for handlers in (manager.handlers, manager.inheritable_handlers):
            handlers.sort(key=lambda handler: not isinstance(handler, tracer_class))
        return manager

    manager_module._configure = configure_tracer_first
