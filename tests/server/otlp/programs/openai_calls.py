"""A conversation with a tool, under the OpenAI instrumentor that the argument names."""

import sys
import warnings
from importlib import import_module

import openai
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
import_module(sys.argv[1]).OpenAIInstrumentor().instrument()
warnings.simplefilter("ignore", DeprecationWarning)

client = openai.OpenAI()
chat = client.chat.completions.create
tools = [
    {
        "type": "function",
        "function": {"name": "weather", "description": "Now.", "parameters": {"type": "object"}},
    }
]
messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Weather?"}]

with trace.get_tracer("app").start_as_current_span("ask", attributes={"session.id": "t1", "user.id": "u1"}):
    reply = chat(model="gpt-4o-mini", messages=messages, tools=tools, temperature=0.2).choices[0].message
    messages += [
        reply.model_dump(exclude_none=True),
        {"role": "tool", "tool_call_id": "c1", "content": "sunny"},
    ]
    list(chat(model="gpt-4o-mini", messages=messages, stream=True, stream_options={"include_usage": True}))
    client.responses.create(model="gpt-4o-mini", instructions="Be brief.", input="Weather?")
    client.completions.create(model="gpt-3.5-turbo-instruct", prompt="Weather?")
    client.embeddings.create(model="text-embedding-3-small", input=["a", "b"])
