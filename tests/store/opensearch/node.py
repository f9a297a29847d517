"""One OpenSearch node for all of pytest's workers. The first to need it starts it, and it ends with the last.

With TEST_OPENSEARCH=HOST:PORT, the tests use a node that scripts/opensearch is running already.
"""

import fcntl
import os
import shlex
import subprocess
import sys
import tempfile
import time
import uuid
from functools import cache
from pathlib import Path

from runtree.store.opensearch.layout import Indices
from runtree.store.opensearch.store import OpenSearchStore
from runtree.store.opensearch.target import target_of
from tests.support import ROOT

_SCRIPT = [sys.executable, str(ROOT / "scripts/opensearch"), "--port", "0", "--until-input-ends"]
_spare = []


@cache
def host():
    if given := os.environ.get("TEST_OPENSEARCH"):
        return given
    session = os.environ.get("PYTEST_XDIST_TESTRUNUID") or uuid.uuid4().hex
    folder = Path(tempfile.gettempdir(), f"runtree-tests-node-{session}")
    folder.mkdir(exist_ok=True)
    users, output = folder / "users", folder / "output"
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        is_first = not users.exists()
        if is_first:
            os.mkfifo(users)
        os.open(users, os.O_RDWR)  # held until this process ends; the node reads the other end
        if is_first:
            output.touch()
            # The quick compiler alone starts sooner, and leaves the cores to the tests.
            command = f"OPENSEARCH_JAVA_OPTS=-XX:TieredStopAtLevel=1 {shlex.join(_SCRIPT)}"
            tidy = f"&& rm -r {shlex.quote(str(folder))} || echo failed"
            subprocess.run(f"({command} {tidy}) <users >output 2>&1 &", shell=True, cwd=folder, check=True)
    while "/runtree\n" not in (said := output.read_text()):
        assert not said.endswith("failed\n"), said
        time.sleep(0.1)
    return said.rpartition("://")[2].partition("/")[0]


def new_address(options=""):
    return f"opensearch+http://{host()}/test-{uuid.uuid4().hex}{options}"


def address():
    """Of an empty store. Making indices takes far longer than emptying them, so they are used again."""
    return _spare.pop() if _spare else new_address()


class EmptiedStore(OpenSearchStore):
    """Closing it empties it for the next test."""

    def __init__(self, address):
        super().__init__(target_of(address))
        self.address = address

    def close(self):
        super().close()
        indices = Indices(target_of(self.address))
        indices.delete_matching(f"{indices.partitions},{indices.catalog}*", {"match_all": {}})
        indices.close()
        _spare.append(self.address)
