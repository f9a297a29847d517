"""Wraps the base classes that an SDK's calls all pass through.

`create`, `parse`, the `stream` helpers and raw responses meet there. So each call is seen once,
the public methods stay as they are, and the program gets the SDK's own objects.
"""

import functools
import importlib
import inspect
from collections.abc import Callable
from contextlib import ExitStack
from types import ModuleType
from typing import Any

from runtree.core.calls import await_in, call_in
from runtree.core.context import current
from runtree.integrations.sdks import bodies
from runtree.integrations.sdks.bodies import PARSED_FOR
from runtree.integrations.sdks.call import ModelCall
from runtree.integrations.sdks.requests import call_for
from runtree.model.faults import contain

type _Method = Callable[..., Any]


def apply(package: str, base_client: ModuleType, entry: str) -> Callable[[], None]:
    """Patch all or nothing, and return what undoes it."""
    apis = importlib.import_module(f"runtree.model.providers.{package}").APIS
    streaming = importlib.import_module(f"{package}._streaming")

    def begin(client: Any, cast_to: object, options: Any) -> ModelCall | None:
        try:
            api = apis.get(options.url.partition("?")[0])
            return api and call_for(package, api, client, cast_to, options)
        except Exception as error:
            contain(error, f"a call to {package} was not traced")
            return None

    with ExitStack() as undo:
        for client_class in (base_client.SyncAPIClient, base_client.AsyncAPIClient):
            _wrap(undo, client_class, entry, functools.partial(_tracing_requests, begin))
            _wrap(undo, client_class, "_process_response", _noting_responses)
        _wrap(undo, base_client.BaseClient, "_process_response_data", _noting_events)
        for stream_class in (streaming.Stream, streaming.AsyncStream):
            _wrap(undo, stream_class, "__stream__", _following_streams)
        return undo.pop_all().close


def _wrap(undo: ExitStack, owner: type, name: str, make: Callable[[_Method], _Method]) -> None:
    original = vars(owner)[name]
    wrapper = functools.wraps(original)(make(original))
    if inspect.iscoroutinefunction(original):
        inspect.markcoroutinefunction(wrapper)
    setattr(owner, name, wrapper)

    @undo.callback
    def restore() -> None:
        if vars(owner).get(name) is wrapper:
            setattr(owner, name, original)
        else:  # another library has wrapped it since, and keeps calling it
            wrapper.__dict__["is_undone"] = True


def _tracing_requests(begin: Callable[..., ModelCall | None], send: _Method) -> _Method:
    def request(client: Any, cast_to: object, options: Any, *args: Any, **kwargs: Any) -> Any:
        call = None if "is_undone" in vars(request) else begin(client, cast_to, options)
        if call is None:
            return send(client, cast_to, options, *args, **kwargs)
        return call_in(call, send, (client, cast_to, options, *args), kwargs)

    async def arequest(client: Any, cast_to: object, options: Any, *args: Any, **kwargs: Any) -> Any:
        call = None if "is_undone" in vars(arequest) else begin(client, cast_to, options)
        if call is None:
            return await send(client, cast_to, options, *args, **kwargs)
        return await await_in(call, lambda: send(client, cast_to, options, *args, **kwargs))

    return arequest if inspect.iscoroutinefunction(send) else request


def _noting_responses(process: _Method) -> _Method:
    def process_response(client: Any, *args: Any, **kwargs: Any) -> Any:
        call = current.get()
        if type(call) is ModelCall and kwargs.get("cast_to") is call.reply_type:
            try:
                bodies.receive(call, kwargs["response"], is_stream=kwargs["stream"])
            except Exception as error:
                contain(error, "a model's reply was not recorded")
        return process(client, *args, **kwargs)

    return process_response


def _noting_events(process: _Method) -> _Method:
    """It sees each event of a stream as plain JSON, which is quicker to read than the SDK's models."""

    def with_known_arguments(client: Any, *, data: object, cast_to: object, response: object) -> Any:
        if (call := getattr(response, PARSED_FOR, None)) is not None:
            held = call.held  # `add_event`, without the call
            held.append(data)
            if len(held) > call.most_held:
                call.read_held()
        return process(client, data=data, cast_to=cast_to, response=response)

    def with_any_arguments(client: Any, *args: Any, **kwargs: Any) -> Any:
        if (call := getattr(kwargs.get("response"), PARSED_FOR, None)) is not None:
            call.add_event(kwargs.get("data"))
        return process(client, *args, **kwargs)

    # Passing on `**kwargs` costs as much as recording the token does.
    is_known = list(inspect.signature(process).parameters) == ["self", "data", "cast_to", "response"]
    return with_known_arguments if is_known else with_any_arguments


def _following_streams(parse: _Method) -> _Method:
    def __stream__(stream: Any) -> Any:
        return bodies.follow_events(getattr(stream, "response", None), parse(stream))

    return __stream__
