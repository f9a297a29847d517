import langsmith
import pytest
from langsmith import run_trees, utils

import runtree
from runtree.integrations.langsmith import from_environment
from runtree.model import faults
from tests.export.langsmith_mock import MockLangSmith


def _forget_environment():
    utils.get_env_var.cache_clear()
    utils.get_tracer_project.cache_clear()


@pytest.fixture(autouse=True)
def _fresh_sdk(monkeypatch, tmp_path):
    monkeypatch.setenv("RUNTREE_SPOOL", str(tmp_path / "spool"))
    monkeypatch.setenv("LANGSMITH_CONFIG_FILE", str(tmp_path / "no-profile"))
    monkeypatch.setattr(run_trees, "_CLIENT", None)
    _forget_environment()
    yield
    _forget_environment()


@pytest.fixture(autouse=True)
def logged(caplog):
    """runtree contains its own faults, so a test that expects one must take it from here."""
    faults._reported.clear()
    taken = []

    def take():
        messages = [record.getMessage() for record in caplog.get_records("call") if record.name == "runtree"]
        fresh = messages[len(taken) :]
        taken.extend(fresh)
        return fresh

    yield take
    assert take() == []


def _serve():
    with MockLangSmith() as server:
        yield server
    assert (server.violations, server.repeats) == ([], [])


server = pytest.fixture(_serve, name="server")
other_server = pytest.fixture(_serve, name="other_server")


@pytest.fixture
def tracer(server):
    """A tracer of the whole process."""
    tracer = runtree.LangSmithTracer(endpoint=server.url, api_key=server.api_key)
    runtree.configure(handlers=[tracer])
    return tracer


@pytest.fixture
def make_client(server):
    """Makes clients of the real SDK that send each run as it happens."""

    def make(to=server, **options):
        return langsmith.Client(to.url, api_key=to.api_key, **{"auto_batch_tracing": False} | options)

    return make


@pytest.fixture
def switch_on(server, monkeypatch, make_client):
    """Sets LANGSMITH_TRACING and the given variables, and attaches what an import of runtree would."""

    def switch_on(**variables):
        for name, value in (server.env | variables).items():
            monkeypatch.setenv(name, value)
        _forget_environment()
        runtree.configure(handlers=from_environment())

    return switch_on
