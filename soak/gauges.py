"""What a process holds, as the system sees it."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


class Holdings(NamedTuple):
    threads: int
    sockets: int
    files: int


def holdings(process: psutil.Process) -> Holdings:
    targets = []
    for link in Path(f"/proc/{process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            targets.append(os.readlink(link))
    sockets = sum(target.startswith("socket:") for target in targets)
    return Holdings(process.num_threads(), sockets, len(targets) - sockets)


def megabytes(process: psutil.Process) -> float:
    memory = process.memory_info()
    return (memory.rss - memory.shared) / 1e6
