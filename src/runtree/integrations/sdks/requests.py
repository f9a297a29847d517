"""Decides whether an SDK's request gets a run, and with which inputs."""

import sys
from types import FrameType
from typing import Any

from runtree.core import context
from runtree.core.audience import audience_of
from runtree.core.span import Span
from runtree.integrations.sdks.call import ModelCall
from runtree.model.conversations import snapshot_conversation
from runtree.model.cost import Billing
from runtree.model.faults import contain
from runtree.model.options import check_text
from runtree.model.providers.api import Api, Object, object_of, text_of
from runtree.model.reading import name_of
from runtree.model.snapshot import Snapshot, snapshot
from runtree.model.state import Payload

_NOT_GIVEN = ("NotGiven", "Omit")
_MOST_FRAMES = 32


def call_for(provider: str, api: Api, client: Any, reply_type: object, options: Any) -> ModelCall | None:
    """None where nothing would hear the run, or where LangChain reports this very call."""
    frame = context.locate()
    audience = audience_of(frame.scope)
    if audience is None or options.method.lower() != "post":
        return None
    caller = _langchain_caller() if context.process.locator and api.run_type != "embedding" else ""
    if _is_providers_model(caller):
        return None
    inputs, parameters = _split(api, object_of(options.json_data) | object_of(options.extra_json))
    model = check_text("model", name) if (name := text_of(parameters.pop("model", None))) else None
    metadata = {"ls_provider": provider, "ls_model_name": model, "parameters": parameters}
    call = ModelCall(
        frame,
        audience,
        api.name,
        api.run_type,
        Payload(inputs, "input"),
        ("nostream",) if _is_relayed(frame.span, caller) else (),
        snapshot(metadata),
    )
    call.model, call.reader, call.reply_type, call.held = model, api.reader(), reply_type, []
    call.billing = Billing(provider, str(client.base_url), model)
    return call


def _split(api: Api, body: Object) -> tuple[Snapshot, Object]:
    """A request's inputs, and its parameters."""
    given = {key: value for key, value in body.items() if name_of(type(value)) not in _NOT_GIVEN}
    parameters = dict(given)
    try:
        return snapshot_conversation(api.take_inputs(parameters)), parameters
    except Exception as error:
        contain(error, f"a request to {api.name} was not understood, and is recorded as it was sent")
        return snapshot(given), {"model": given.get("model")}


def _langchain_caller() -> str:
    """LangChain's nearest module on the stack. It tells a batched model's code nothing of its run."""
    frame: FrameType | None = sys._getframe()
    for _ in range(_MOST_FRAMES):
        if frame is None:
            break
        if (module := str(frame.f_globals.get("__name__"))).startswith("langchain_"):
            return module
        frame = frame.f_back
    return ""


def _is_providers_model(module: str) -> bool:
    return not module.startswith("langchain_core.") and (".chat_models" in module or ".llms" in module)


def _is_relayed(parent: Span | None, caller: str) -> bool:
    """Whether the program's own model, built on the SDK, streams these same tokens."""
    if caller.startswith("langchain_core.language_models."):
        return True
    return parent is not None and parent.yields and parent.run_type in ("chat_model", "llm")
