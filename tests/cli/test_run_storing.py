"""`runtree run` keeps its traces, and serves them with --ui."""

import os
import re
import signal
import subprocess
import sys

import httpx
import pytest

import runtree
from tests.server.serving import eventually
from tests.support import run_python, write_program

PROGRAM = """
    import subprocess, sys, runtree

    with runtree.span("child" if sys.argv[1:] else "main"):
        if not sys.argv[1:]:
            subprocess.run([sys.executable, __file__, "again"], cwd="/")
"""


def names_in(path):
    with runtree.open_store(path) as store:
        return sorted(trace.name for trace in store.traces().items)


def run(folder, *options, env=None, **more):
    env = {"XDG_DATA_HOME": str(folder)} | (env or {})
    return run_python(
        "-m", "runtree", "run", *options, write_program(folder, PROGRAM), cwd=folder, env=env, **more
    )


def test_the_default_file_gets_the_programs_and_its_childrens_runs(tmp_path):
    run(tmp_path)
    assert names_in(tmp_path / "runtree/traces.db") == ["child", "main"]


def test_a_relative_path_beats_the_variable_wherever_children_work(tmp_path):
    run(tmp_path, "--db", "mine.db", env={"RUNTREE_DB": "other.db"})
    assert [path.name for path in tmp_path.rglob("*.db")] == ["mine.db"]
    assert names_in(tmp_path / "mine.db") == ["child", "main"]


def test_no_db_stores_nothing(tmp_path):
    assert "2 runs" in run(tmp_path, "--no-db", env={"RUNTREE_DB": "other.db"}).stderr
    assert list(tmp_path.rglob("*.db")) == []


def test_a_file_that_is_no_store_is_refused_before_the_program_starts(tmp_path):
    result = run(tmp_path, "--db", "app.py", check=False)
    [error] = result.stderr.splitlines()
    assert (result.returncode, "app.py" in error) == (1, True)


@pytest.fixture
def watched(tmp_path):
    """The command with --ui, on a program that waits for a line; and the page that a browser was sent to."""
    browser = write_program(tmp_path, f'#!/bin/sh\necho "$1" > {tmp_path}/opened\n', "browser")
    browser.chmod(0o700)
    source = "import runtree\nwith runtree.span('waits'):\n    input()\nraise SystemExit(3)"
    command = [
        sys.executable,
        "-m",
        "runtree",
        "run",
        "--ui",
        "-q",
        "--db",
        "t.db",
        write_program(tmp_path, source),
    ]
    pipes = dict.fromkeys(("stdin", "stderr"), subprocess.PIPE)
    env = os.environ | {"BROWSER": str(browser)}
    with subprocess.Popen(
        command, cwd=tmp_path, env=env, text=True, start_new_session=True, **pipes
    ) as process:
        try:
            url = re.search(r"http://\S+", process.stderr.readline())[0]
            opened = tmp_path / "opened"
            eventually(lambda: opened.exists() and opened.read_text().startswith(url))
            eventually(lambda: statuses(url) == ["running"])
            yield process, url, opened.read_text().strip()
        finally:
            process.kill()


def statuses(url):
    return [trace["status"] for trace in httpx.get(f"{url}/api/traces").json()["traces"]]


def test_the_viewer_outlives_the_program_and_keeps_its_exit_code(watched):
    process, url, page = watched
    assert "text/html" in httpx.get(page).headers["content-type"]
    process.stdin.write("\n")
    process.stdin.flush()
    assert any("until you press Ctrl-C" in line for line in process.stderr)
    assert statuses(url) == ["ok"]
    process.send_signal(signal.SIGINT)
    assert (process.wait(30), process.stderr.read()) == (3, "")


def test_sigterm_stops_the_program_and_the_viewer(watched, tmp_path):
    process, *_ = watched
    process.terminate()
    assert process.wait(30) == 128 + signal.SIGTERM
    with runtree.open_store(tmp_path / "t.db") as store:
        assert [trace.status for trace in store.traces().items] == ["cancelled"]
