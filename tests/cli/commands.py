"""Runs the store's commands, and makes small traces for them."""

import json
import os
import pty
import re
import subprocess
import sys
import termios
from contextlib import suppress
from typing import NamedTuple

from runtree.cli.main import main
from runtree.model.entries import FeedbackEntry, RunEntry
from runtree.store.opening import open_store

START_US = 1_700_000_000_000_000
ESCAPES = "\x1b]0;owned\x07\x9b2J\u202e"


class Result(NamedTuple):
    code: int
    out: str
    err: str

    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    def error(self):
        """The one line of a failure."""
        assert (bool(self.code), self.out, self.err.count("\n")) == (True, "", 1), self
        return self.err.partition(": error: ")[2].strip()


class Commands:
    """Calls `main` in this process, with `--db`."""

    def __init__(self, db, capfd, monkeypatch):
        self.db, self._capfd, self._monkeypatch = db, capfd, monkeypatch

    def __call__(self, command, *words, db=None):
        return self.without_db(command, f"--db={db or self.db}", *words)

    def without_db(self, *words):
        self._monkeypatch.setattr(sys, "argv", ["runtree", *map(str, words)])
        code = 0
        try:
            main()
        except SystemExit as stop:
            code = stop.code
        return Result(code, *self._capfd.readouterr())

    def write(self, *entries):
        with open_store(self.db) as store:
            assert store.write(entries) == []

    def names(self, *words, **options):
        return [item["name"] for item in self("ls", "--json", *words, **options).json()]


def command_line(*words):
    return [sys.executable, "-m", "runtree", *map(str, words)]


def in_terminal(*words, columns=80, typed="", env=None):
    """The exit code, and all that a terminal was sent."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": "", "PYTHONUTF8": "1"} | (env or {})
    with subprocess.Popen(
        command_line(*words), stdin=theirs, stdout=theirs, stderr=theirs, env=environment
    ) as process:
        os.close(theirs)
        os.write(ours, typed.encode())
        received = b""
        with suppress(OSError):  # how Linux says that the other end is closed
            while data := os.read(ours, 65536):
                received += data
    os.close(ours)
    return process.returncode, received.decode().replace("\r\n", "\n")


def uncoloured(text):
    return re.sub(r"\x1b\[\d+m", "", text)


def run_id(trace, run=0):
    return f"{trace:08x}-0000-7{run % 4096:03x}-{trace:04x}-{run:04x}0000{trace:04x}"


def run(trace, number=0, name=None, parent=0, **fields):
    """Run 0 is the root. Trace n begins n minutes after `START_US`."""
    own, above = run_id(trace, number), run_id(trace, parent) if number else None
    start_us = START_US + trace * 60_000_000 + number * 1000
    usual = {"run_type": "chain", "start_us": start_us, "end_us": start_us + 250_000, "project": "shop"}
    return RunEntry(
        run_id(trace),
        own[-17:].replace("-", ""),
        own,
        above and above[-17:].replace("-", ""),
        above,
        name or f"trace{trace}",
        **usual | fields,
    )


def chat(trace, number, question, answer, model="gpt-4o-mini", **fields):
    return run(
        trace,
        number,
        "chat",
        run_type="chat_model",
        model=model,
        inputs={"messages": [{"role": "user", "content": question}]},
        outputs={"role": "assistant", "content": answer, "id": f"reply-{trace}"},
        usage={"input_tokens": 1000, "output_tokens": 200, "total_tokens": 1200, "cost": 0.0025},
        **fields,
    )


def shop():
    """An answer with feedback, a failure, and a Chinese question in another project."""
    error = {"type": "KeyError", "message": "'sku'", "traceback": "Traceback:\n  line 7\nKeyError: 'sku'"}
    ann = {"user_id": "ann", "thread_id": "t1", "tier": "gold"}
    return [
        run(
            1,
            0,
            "answer",
            inputs={"question": "Where is my parcel?"},
            outputs={"output": "Oslo"},
            metadata=ann,
        ),
        chat(1, 1, "Where is my parcel?", "Oslo", first_token_us=START_US + 60_101_000),
        run(1, 2, "track", run_type="tool", inputs={"code": 7}, tags=["carrier"]),
        FeedbackEntry(run_id(9, 1), run_id(1), "helpful", START_US, score=1.0, comment="quick"),
        run(2, 0, "refund", error=error | {"origin": False}, metadata={"user_id": "bob"}),
        run(2, 1, "look_up", run_type="tool", error=error | {"origin": True}),
        run(3, 0, "客服", inputs={"question": "我的包裹到哪里了？" * 8}, project="china"),
        chat(3, 1, "我的包裹到哪里了？", "在上海", model="gpt-4o", project="china"),
    ]
