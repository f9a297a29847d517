import atexit
import os
import shutil
import tempfile

# Before any library reads them: no test may reach a hosted service or inherit a developer's settings.
for name in [
    name for name in os.environ if name.startswith(("RUNTREE_", "LANGCHAIN_", "LANGSMITH_", "OTEL_"))
]:
    del os.environ[name]
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each program that a test starts compiles runtree anew
os.environ |= {
    "LANGSMITH_TRACING": "false",
    "LANGSMITH_ENDPOINT": "http://127.0.0.1:9",
    "OPENAI_BASE_URL": "http://127.0.0.1:9/v1",
    "RUNTREE_SPOOL": os.path.join(_scratch := tempfile.mkdtemp(prefix="runtree-tests-"), "spool"),
    "LANGSMITH_CONFIG_FILE": os.path.join(_scratch, "no-profile"),
    "XDG_DATA_HOME": _scratch,  # where the default store is
}
atexit.register(shutil.rmtree, _scratch, ignore_errors=True)

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

import runtree  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _default_configuration():
    yield
    runtree.configure(handlers=[], redact=True, sample_rate=1)


@pytest.fixture
def collector():
    """A collector of the whole process, so that it hears async tests and bare threads too."""
    collector = runtree.RunCollector()
    runtree.configure(handlers=[collector])
    return collector
