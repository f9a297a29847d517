"""Importing, up to the end of the first traced call, beyond the interpreter's own start."""

import os
import subprocess
import sys
import tempfile
from functools import partial

from benchmarks.measure import REPEATS, Row

OURS = """
import runtree
runtree.configure(handlers=[runtree.OTLPTracer(endpoint="http://127.0.0.1:9")])
assert runtree.trace(lambda question: runtree.current_run())("why?").status == "ok"
"""

CORE = """
import runtree
runtree.configure(handlers=[collector := runtree.RunCollector()])
runtree.trace(lambda question: question)("why?")
assert collector.traced_runs[0].inputs == {"question": "why?"}
"""

THEIRS = """
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter("http://127.0.0.1:9/v1/traces")))
with provider.get_tracer("bench").start_as_current_span("answer", attributes={"question": "why?"}):
    pass
"""

# Leaving at once keeps the exporter from trying to send.
STOP = "\nimport os, time\nprint(time.process_time(), flush=True)\nos._exit(0)"


def start(source):
    with tempfile.TemporaryDirectory() as cache:  # both sides load compiled bytecode, as installed ones do
        environment = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        command = [sys.executable, "-c", source + STOP]
        return min(float(subprocess.check_output(command, env=environment)) for _ in range(REPEATS + 1))


ROWS = [
    Row(
        f"importing, up to the first traced call, with {handler}",
        partial(start, source),
        {"OpenTelemetry's SDK and exporter": partial(start, THEIRS)},
        2,
        partial(start, ""),
    )
    for handler, source in [("a collector", CORE), ("`OTLPTracer`", OURS)]
]
