"""The anthropic package makes spans of its own calls."""

import os

import anthropic
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)

client = anthropic.Anthropic(
    base_url=os.environ["OPENAI_BASE_URL"].removesuffix("/v1"),
    api_key="none",
    open_telemetry={"traces": {"content_mode": "content"}},
)
question = {"role": "user", "content": "Weather?"}
client.messages.create(model="claude-haiku-4-5", max_tokens=9, system="Be brief.", messages=[question])
