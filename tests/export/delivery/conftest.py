"""Each test runs real programs, once against each kind of backend."""

import os
import subprocess
import sys
import textwrap
import time

import pytest

from tests.export.langsmith_mock import MockLangSmith
from tests.export.otlp_mock import MockCollector
from tests.support import write_program

PRELUDE = """
import os, sys, time
import runtree

def exporter(url=os.environ["URL"], key=os.environ["KEY"]):
    return {exporter}

def make(*names, size=1):
    for name in names:
        with runtree.span(str(name), inputs={{"text": "word " * size}}):
            pass
"""


class Backend:
    key = "test-key"

    def __init__(self, folder):
        self.folder, self.spool = folder, folder / "spool"
        self.started = []

    def write(self, source, *, attach=True):
        attaching = "runtree.configure(handlers=[tracer := exporter()])\n" if attach else ""
        return write_program(
            self.folder, PRELUDE.format(exporter=self.exporter) + attaching + textwrap.dedent(source)
        )

    def launch(self, *arguments, env=None):
        own = {"URL": self.server.url, "KEY": self.key, "RUNTREE_SPOOL": str(self.spool)}
        process = subprocess.Popen(
            [sys.executable, "-u", *map(str, arguments)],
            env=os.environ | own | (env or {}),
            cwd=self.folder,
            text=True,
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        )
        self.started.append(process)
        return process

    def start(self, source, *, attach=True, env=None):
        return self.launch(self.write(source, attach=attach), env=env)

    def run(self, source, **options):
        """What the program printed, and its warnings."""
        process = self.start(source, **options)
        printed, warnings = process.communicate(timeout=60)
        assert process.returncode == 0, warnings
        return printed.strip(), warnings.splitlines()

    def spooled(self):
        return sorted(self.spool.glob("*"))

    def until(self, condition):
        deadline = time.monotonic() + 40
        while not condition():
            assert time.monotonic() < deadline, self.names()
            time.sleep(0.01)


class LangSmith(Backend):
    make_server = MockLangSmith
    exporter = "runtree.LangSmithTracer(endpoint=url, api_key=key)"
    key_variable = "LANGSMITH_API_KEY"

    @property
    def variables(self):
        return self.server.env

    @property
    def writes(self):
        return self.server.writes

    def fail(self, status, **options):
        self.server.answer(status, **options)

    def refuse(self, name):
        self.server.refuses = lambda run: run.get("name") == name

    def names(self, server=None):
        """Of finished runs. One that was sent twice counts twice."""
        server = server or self.server
        runs = [*server.runs.copy().values(), *(server.runs[key] for _, key in server.repeats)]
        assert server.violations == []
        return sorted(run["name"] for run in runs if run.get("end_time") and "name" in run)

    def text_of(self, name):
        return str(self.server.run(name))


class Otlp(Backend):
    make_server = MockCollector
    exporter = 'runtree.OTLPTracer(endpoint=url, headers={"x-api-key": key})'
    key_variable = "OTEL_EXPORTER_OTLP_HEADERS"

    @property
    def variables(self):
        return {"RUNTREE_OTLP": "true", "OTEL_EXPORTER_OTLP_ENDPOINT": self.server.url}

    @property
    def writes(self):
        return self.server.requests

    def fail(self, status, **options):
        self.server.fail(status, **options)

    def refuse(self, name):
        self.server.refuses = lambda span: span.name == name and 422

    def names(self, server=None):
        return (server or self.server).names()

    def text_of(self, name):
        return str(self.server.span(name).attributes)


@pytest.fixture(params=[LangSmith, Otlp])
def backend(request, tmp_path):
    backend = request.param(tmp_path)
    with backend.make_server() as backend.server:
        yield backend
        for process in backend.started:
            with process:
                process.kill()
