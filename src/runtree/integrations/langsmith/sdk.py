"""Reads LangSmith's own SDK, once the program has imported it: its context, its runs and its clients."""

import sys
from functools import partial
from typing import Any, NamedTuple

from runtree.export.langsmith import Account
from runtree.model.faults import contain, warn_once
from runtree.model.fields import Json, duplicate
from runtree.model.snapshot import snapshot
from runtree.wire.langsmith import Hider

type Client = Any
type RunTree = Any

run_trees: Any = None
"""The SDK's module of that name, or None while the program has not imported it."""

is_unreadable = False


class Context(NamedTuple):
    """What `tracing_context` and `langsmith.configure` have set. None is what they leave open."""

    enabled: bool | str | None
    client: Client | None
    tags: list[str] | None
    metadata: dict[str, Any] | None
    has_other_destination: bool


def note_import(module: Any) -> None:
    global run_trees, is_unreadable
    run_trees = module
    try:
        context(), project(), current_run(), default_client()
    except AttributeError:
        run_trees, is_unreadable = None, True
        warn_once(
            "this release of langsmith is not one that runtree can read, so their runs do not nest and "
            "LANGSMITH_TRACING sends none of runtree's; upgrade both, or attach a LangSmithTracer in code"
        )


def context() -> Context:
    inner = run_trees._context
    enabled = inner._TRACING_ENABLED.get()
    if enabled is None and inner.get_current_run_tree() is None:
        enabled = inner._GLOBAL_TRACING_ENABLED
    return Context(
        enabled,
        inner._CLIENT.get(),
        inner._TAGS.get() or inner._GLOBAL_TAGS,
        inner._METADATA.get() or inner._GLOBAL_METADATA,
        bool(run_trees._REPLICAS.get() or inner._ADDRESS.get() or inner._GLOBAL_ADDRESS),
    )


def project() -> str | None:
    if run_trees is None:
        return None
    name: str | None = run_trees._context._PROJECT_NAME.get() or run_trees._context._GLOBAL_PROJECT_NAME
    return name


def current_run() -> RunTree | None:
    """The enclosing run of the SDK, unless the SDK keeps it to itself."""
    if run_trees is None or (run := run_trees._context.get_current_run_tree()) is None:
        return None
    return None if run_trees._context._TRACING_ENABLED.get() == "local" else run


def default_client() -> Client | None:
    """None until the SDK has needed one. Making it would start a thread."""
    return run_trees._CLIENT


def client_of(run: RunTree) -> Client:
    """The run's own `client` would bind a parent that came from headers to the default one for good."""
    return run.ls_client or run_trees._context._CLIENT.get() or run_trees.get_cached_client()


def goes_to_one_project(run: RunTree) -> bool:
    """Copies for replicas get other ids, and an agent's address has no project's name."""
    return not run.replicas and run.session_name is not None


def is_client(value: object) -> bool:
    module = sys.modules.get("langsmith.client")
    return module is not None and isinstance(value, module.Client)


def account_of(client: Client) -> Account:
    headers = client._custom_headers | ({} if client.api_key else client._profile_auth_headers)
    ca_path = client.session.verify
    return Account(
        client.api_url,
        client.api_key or "",
        client.workspace_id or "",
        tuple(headers.items()),
        ca_path if isinstance(ca_path, str) else "",
    )


def sample_rate_of(client: Client) -> float:
    rate: float | None = client.tracing_sample_rate
    return 1.0 if rate is None else rate


def unsupported_option(client: Client) -> str | None:
    """The option by which this client changes or redirects runs in a way that runtree cannot follow."""
    if client._process_buffered_run_ops is not None:
        return "process_buffered_run_ops"
    if client._tracing_mode == "otel":
        return 'tracing_mode="otel"'
    return "api_urls" if len(client._write_api_urls) > 1 else None


def hiders_of(client: Client) -> tuple[Hider, ...]:
    hides = client._anonymizer or client._hide_inputs or client._hide_outputs or client._hide_metadata
    return (partial(_hide, client),) if hides else ()


def _hide(client: Client, field: str, value: Json) -> Json:
    """The program's function may change its argument, return anything at all, or raise."""
    try:
        hidden = snapshot(getattr(client, f"_hide_run_{field}")(duplicate(value))).data
    except Exception as error:
        # Its message may quote the value.
        consequence = f"a LangSmith client's anonymizer or hide_ function raised {type(error).__name__}"
        contain(error, f"{consequence}; the value was dropped", quote=False)
        hidden = f"<dropped: {consequence}>"
    if field == "error":
        return str(hidden)
    return hidden if isinstance(hidden, dict) else {} if hidden is None else {field: hidden}
