"""`runtree run --ui`: serves the viewer beside the program, and goes on once that has ended."""

import os
import signal
import subprocess
import sys
import threading
import time
import webbrowser
from contextlib import suppress

from runtree.server import running
from runtree.server.app import create_app
from runtree.store import reaching
from runtree.store.address import Address
from runtree.store.base import Store
from runtree.store.errors import StoreError
from runtree.store.opening import open_store

FIRST_TRACE_SECONDS = 3.0

_USUAL_PORT = 4318
_POLL_SECONDS = 0.05


def watch(command: list[str], address: Address) -> int:
    """Returns the program's exit code, as a shell would report it."""
    store = open_store(address.text)
    url = str(address) if address.kind == "server" else _serve(store, address)
    cursor = store.changes().cursor
    _say(f"the viewer is at {url}")
    threading.Thread(target=_open_page, args=(url, store, cursor), daemon=True).start()
    code, was_stopped = _run(command)
    if address.kind != "server" and not was_stopped:
        with suppress(KeyboardInterrupt):
            signal.signal(signal.SIGINT, signal.default_int_handler)
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            _say(f"the viewer stays at {url} until you press Ctrl-C")
            threading.Event().wait()
    return code if code >= 0 else 128 - code


def _serve(store: Store, address: Address) -> str:
    try:
        listener = running.listen("127.0.0.1", _USUAL_PORT, has_token=False)
    except ValueError:
        listener = running.listen("127.0.0.1", 0, has_token=False)
    reaching.announce(address, listener.getsockname()[1])
    threading.Thread(target=running.run, args=(create_app(store), listener), daemon=True).start()
    return running.url_of(listener)


def _run(command: list[str]) -> tuple[int, bool]:
    """Also says whether SIGTERM came, which is meant for the viewer too."""
    program = subprocess.Popen(command, close_fds=False)
    received = set()

    def pass_on(number: int, frame: object) -> None:
        received.add(number)
        if number == signal.SIGTERM or not _is_in_foreground():  # a terminal sends Ctrl-C to both
            program.send_signal(number)

    signal.signal(signal.SIGINT, pass_on)
    signal.signal(signal.SIGTERM, pass_on)
    return program.wait(), signal.SIGTERM in received


def _is_in_foreground() -> bool:
    if sys.platform == "win32":
        return True
    with suppress(OSError), open("/dev/tty") as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def _open_page(url: str, store: Store, cursor: str) -> None:
    """At the program's first trace if that comes soon, and else at the list."""
    if sys.platform == "linux" and not any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))):
        return  # a text browser would take over the program's terminal
    deadline, traces = time.monotonic() + FIRST_TRACE_SECONDS, []
    with suppress(StoreError):
        while not (traces := store.changes(cursor).traces) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
    webbrowser.open(f"{url}/traces/{traces[0].trace_id}" if len(traces) == 1 else url)


def _say(text: str) -> None:
    print(f"runtree: {text}", file=sys.stderr, flush=True)
