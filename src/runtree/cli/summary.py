"""Counts a program's runs, its child processes' too, for the last line of `runtree run`."""

import os
import threading
from collections import Counter
from contextlib import suppress
lazy import json
lazy import mmap

from runtree.core.handlers import CallbackHandler
from runtree.model import wording
from runtree.model.forks import after_fork
from runtree.model.run import Run
from runtree.model.usage import UNPRICED

_NOTHING_TRACED = (
    "runtree: nothing was traced. Put @runtree.trace on the functions that you want to see;\n"
    "OpenAI, Anthropic, LangChain and LangGraph are traced as they are, once the program calls them."
)
_SAVED_BYTES = 1024


def _begins_trace(run: Run) -> bool:
    """As far as this program goes: it may continue a caller's trace."""
    remote = run._state.trace.remote
    return run._state.parent is None and not (remote and remote.same_program)


class Tally(CallbackHandler):
    def __init__(self, folder: str, main_pid: int) -> None:
        self._folder = folder
        self._main_pid = main_pid
        self._reset()
        after_fork(self._reset)

    def on_start(self, run: Run) -> None:
        with self._lock:
            self._counts["run"] += 1
            self._counts["trace"] += _begins_trace(run)
            self._save()

    def on_end(self, run: Run) -> None:
        own_usage = run.usage if run.counts_own_usage else None
        with self._lock:
            self._counts["error"] += bool(run.error and run.error["origin"])
            self._counts["token"] += (own_usage or {}).get("total_tokens", 0)
            if own_usage and "cost" in own_usage:
                self._counts["priced"] += 1
                self._counts["cost"] += own_usage["cost"]
            elif own_usage:
                self._counts[UNPRICED] += 1
            if run._state.parent is None:
                self._counts[run.status + " root"] += _begins_trace(run)
                self._counts[UNPRICED] += run._state.uncounted_calls()
            self._save()

    def summary(self, seconds: float) -> str:
        counts = self._counts + self._collect()
        if not counts["run"]:
            return _NOTHING_TRACED
        parts = [f"{wording.counted(counts['run'], 'run')} in {wording.counted(counts['trace'], 'trace')}"]
        parts.append(wording.counted(counts["error"], "error"))
        parts += [f"{counts[f'{s} root']} {s}" for s in ("interrupted", "cancelled") if counts[f"{s} root"]]
        parts.append(wording.counted(counts["token"], "token") if counts["token"] else "no tokens reported")
        if counts["priced"]:
            parts.append(wording.cost({"cost": counts["cost"], UNPRICED: counts[UNPRICED]}))
        return f"runtree: {', '.join(parts)}, {wording.duration(seconds * 1000)}"

    def _reset(self) -> None:
        self._lock = threading.RLock()
        self._counts: Counter[str] = Counter()
        self._saved: mmap.mmap | None = None

    def _save(self) -> None:
        """A child may be killed at any moment, so it keeps its counts in a mapped file."""
        if os.getpid() == self._main_pid:
            return
        text = json.dumps(self._counts).encode().ljust(_SAVED_BYTES)
        if self._saved is not None:
            self._saved[:] = text
            return
        os.makedirs(self._folder, mode=0o700, exist_ok=True)
        with open(os.path.join(self._folder, f"{os.getpid()}-{os.urandom(4).hex()}.json"), "w+b", 0) as file:
            file.write(text)
            self._saved = mmap.mmap(file.fileno(), _SAVED_BYTES, trackfd=False)

    def _collect(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        with suppress(OSError):  # no child traced anything, or one is still at work
            for entry in list(os.scandir(self._folder)):
                if entry.name.endswith(".json"):
                    with open(entry) as file, suppress(ValueError):  # a child is writing it
                        counts.update(json.load(file))
                os.remove(entry)
            os.rmdir(self._folder)
        return counts
