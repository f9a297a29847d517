"""The processes and disks under test."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import psutil

from soak import ledger
from soak.sandbox import Disk

APP_PORT, SERVER_PORT = 8000, 4318
WORKERS = 2


class Site:
    """The first worker, the veteran, is never restarted, so that whatever it leaks adds up."""

    def __init__(self, folder: Path, stack: ExitStack, *, seed: int, plants: bool, seconds: float) -> None:
        self.folder, self._stack = folder, stack
        self._ends_at = time.monotonic() + seconds
        self.store, self.spool = Disk(folder / "store"), Disk(folder / "spool")
        stack.callback(self.store.remove)
        stack.callback(self.spool.remove)
        self.db = self.store.path / "traces.db"
        self._variables = {
            **{name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ},
            "RUNTREE_SPOOL": str(self.spool.path),
            "SOAK_FOLDER": str(folder),
            "SOAK_PLANT": "yes" if plants else "",
            "SOAK_SEED": str(seed),
            "SOAK_SERVER": f"http://127.0.0.1:{SERVER_PORT}",
        }
        self.app = self._launch(
            "app",
            *("uvicorn", "soak.app:app", f"--port={APP_PORT}", f"--workers={WORKERS}", "--log-level=warning"),
            *("--timeout-graceful-shutdown=1", "--timeout-worker-healthcheck=60"),
        )
        self.start_server()
        self.until("the workers to start", lambda: len(self.workers()) == WORKERS)
        self.veteran = min(self.workers(), key=lambda worker: (worker.create_time(), worker.pid))

    def until(self, what: str, condition: Callable[[], object], seconds: float = 120) -> None:
        ends_at = min(self._ends_at, time.monotonic() + seconds)
        while not condition():
            if time.monotonic() > ends_at:
                raise TimeoutError(f"gave up waiting for {what}")
            time.sleep(0.05)

    def runs(self) -> int:
        return ledger.runs_so_far(self.folder)

    def until_runs(self, runs: float) -> None:
        self.until(f"{runs:,.0f} runs", lambda: self.runs() >= runs, float("inf"))

    def start_server(self) -> None:
        """On a full disk it may refuse to start."""
        (self.folder / "server.log").touch()
        starts = self.log("server").count(" is serving ")
        self.server = self._launch("server", "runtree", "serve", f"--db={self.db}", f"--port={SERVER_PORT}")
        self.until(
            "the server to start",
            lambda: self.log("server").count(" is serving ") > starts or self.server.poll() is not None,
        )

    def kill_server(self) -> None:
        if self.server.poll() is not None:
            raise ChildProcessError(f"the server ended by itself, with code {self.server.returncode}")
        self.server.kill()
        self.server.wait()

    def workers(self) -> list[psutil.Process]:
        return [child for child in self.app.children() if (self.folder / f"{child.pid}.ready").exists()]

    def restart_worker(self) -> None:
        """uvicorn sends SIGTERM to its newest. It can take a minute to notice one that we would end."""
        self.app.send_signal(signal.SIGTTOU)
        self.until("a worker to die of SIGTERM", lambda: len(self.workers()) < WORKERS, 30)
        self.app.send_signal(signal.SIGTTIN)
        self.until("a new worker", lambda: len(self.workers()) == WORKERS)

    def vitals(self, worker: psutil.Process) -> dict[str, Any]:
        """The worker flushes first."""
        answer = self.folder / f"{worker.pid}.vitals"
        answer.unlink(missing_ok=True)
        worker.send_signal(signal.SIGUSR1)
        self.until("a worker to flush", answer.exists)
        return json.loads(answer.read_text())

    def log(self, name: object) -> str:
        return (self.folder / f"{name}.log").read_text()

    def stop(self) -> None:
        everyone = self.app.children(recursive=True)
        for process in (self.app, self.server):
            process.terminate()
            self.until("a process to stop", lambda process=process: process.poll() is not None, 30)
        self.until("the workers to stop", lambda: not any(map(_is_alive, everyone)), 30)

    def _launch(self, name: str, *arguments: str) -> psutil.Popen:
        with open(self.folder / f"{name}.log", "ab") as log:
            process = psutil.Popen(
                [sys.executable, "-m", *arguments],
                cwd=Path(__file__).parents[1],
                env=self._variables,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        self._stack.callback(_kill_with_children, process)
        return process


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _kill_with_children(process: psutil.Popen) -> None:
    if process.poll() is None:
        for each in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
        process.wait()
