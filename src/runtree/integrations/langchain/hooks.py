"""Attaches runtree to LangChain, LangGraph and langchain-openai, each when it has been imported."""

import functools
from typing import Any

from runtree.core import context
from runtree.core.audience import audience_of
from runtree.core.span import INTERRUPT

# Their LangChain imports must wait: the module that triggers a hook may be in the middle of one.
lazy from runtree.integrations.langchain import bridge, pacing, runs


class _AlwaysBridge:
    """Stands in for the `ContextVar` of a configure hook, of which LangChain only calls `get`."""

    def get(self) -> bridge.Bridge:
        context.process.locator = runs.locate
        return bridge.BRIDGE


class _NeededPacer:
    def get(self) -> pacing.Pacer | None:
        audience = audience_of(context.own_frame().scope)
        if audience is None or not audience.gates:
            return None
        return pacing.STREAM_TAP if audience.has_stream else pacing.PACER


def register(tracers_context: Any) -> None:
    tracers_context.register_configure_hook(_AlwaysBridge(), inheritable=True)
    tracers_context.register_configure_hook(_NeededPacer(), inheritable=True)


def visit_text_models(llms: Any) -> None:
    """An async text model reports its start from another task, whose context its own code never sees."""
    generate = llms.BaseLLM._agenerate_helper

    @functools.wraps(generate)
    async def generate_inside_run(
        model: Any, /, prompts: Any, stop: Any, run_managers: Any, **kwargs: Any
    ) -> Any:
        if run_managers and (span := runs.find(run_managers[0].run_id)):
            runs.Visit(span, invoked=True, alone=len(run_managers) == 1)
        return await generate(model, prompts, stop, run_managers, **kwargs)

    llms.BaseLLM._agenerate_helper = generate_inside_run


def report_pauses(callbacks: Any) -> None:
    """A paused graph ends normally, and tells only handlers of its own kind, which no hook can add."""

    class PauseReporter(callbacks.GraphCallbackHandler):  # type: ignore[misc]
        run_inline = True

        def on_interrupt(self, event: Any) -> None:
            if span := runs.find(event.run_id):
                span.paused_by = list(event.interrupts)
                bridge.announce_pause(span, event.interrupts)
                if not event.interrupts:  # `interrupt_before` and `interrupt_after` ask nothing
                    span.event(INTERRUPT, {"id": None, "value": None})

    configure, reporter = callbacks._configure_graph_callbacks, PauseReporter()

    @functools.wraps(configure)
    def configure_with_reporter(*args: Any, **kwargs: Any) -> Any:
        manager = configure(*args, **kwargs)
        if runs.find(manager.run_id):
            manager.add_handler(reporter, inherit=False)
        return manager

    callbacks._configure_graph_callbacks = configure_with_reporter
