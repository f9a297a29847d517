"""A Pydantic AI agent with a tool. OpenInference reports each of its model calls a second time."""

from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic_ai import Agent

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
OpenAIInstrumentor().instrument()
Agent.instrument_all()

agent = Agent("openai-chat:gpt-4o-mini", name="helper", instructions="Be brief.")


@agent.tool_plain
def weather(city: str) -> str:
    return "sunny"


agent.run_sync("Weather?")
