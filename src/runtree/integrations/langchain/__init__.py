"""LangChain and LangGraph. This module imports neither; the others load once the program has."""

from typing import Any

from runtree.core.imports import when_imported
from runtree.core.runnables import Source
lazy from runtree.integrations.langchain import forcing, hooks, streaming

RUNNABLE = "langchain_core.runnables.base.Runnable"


def install() -> None:
    # LangChain imports this module just before it first reads its hooks.
    when_imported("langchain_core.tracers.context", lambda module: hooks.register(module))
    when_imported("langchain_core.language_models.llms", lambda module: hooks.visit_text_models(module))
    when_imported(
        "langchain_core.language_models.chat_models", lambda module: forcing.choose_per_call(module)
    )
    when_imported("langgraph.callbacks", lambda module: hooks.report_pauses(module))
    when_imported("langchain_openai.chat_models.base", lambda module: forcing.keep_usage(module))


def source(runnable: Any, args: tuple[Any, ...], kwargs: dict[str, Any], run_id: str | None) -> Source:
    return streaming.source(runnable, args, kwargs, run_id)
