"""`StoreTracer` in real programs, writing to a file and through a real server."""

import os
import stat
import subprocess
import sys

import pytest

import runtree
from tests.server.serving import eventually, serving
from tests.support import run_program, write_program


@pytest.fixture(params=["file", "server"])
def place(request, tmp_path):
    """A store to read, and the variables by which a program writes to it."""
    path = tmp_path / "traces.db"
    env = {"RUNTREE_DB": str(path), "RUNTREE_SPOOL": str(tmp_path / "spool")}
    with runtree.open_store(path) as store:
        if request.param == "file":
            yield store, env
            return
        with serving(path, token="a-long-enough-token") as server:
            yield store, env | {"RUNTREE_DB": server.url, "RUNTREE_TOKEN": server.token}


def started(folder, source, env):
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    return subprocess.Popen(
        [sys.executable, "-u", write_program(folder, source)], env=os.environ | env, **pipes
    )


def only_tree(store):
    [trace] = store.traces().items
    return store.tree(trace.trace_id)


def test_a_tree_with_its_values_usage_error_and_feedback(place, tmp_path):
    store, env = place
    source = """
        import runtree

        with runtree.tracing(project="shop", thread_id="t", user_id="u"), runtree.span("root") as root:
            with runtree.span("model", run_type="chat_model", inputs={"token": "abc", "q": "天气"}) as run:
                run.set_usage(input_tokens=1000, output_tokens=10, model="gpt-4o-mini")
                runtree.event("progress", {"done": 1})
                run.set_outputs("晴")
            try:
                with runtree.span("tool", run_type="tool"):
                    raise KeyError("city")
            except KeyError:
                pass
        runtree.feedback(root.id, "helpful", score=1)
    """
    assert run_program(tmp_path, source, env=env).stderr == ""
    tree = only_tree(store)
    trace = tree.trace
    assert [(run.name, run.depth, run.status) for run in tree.runs] == [
        ("root", 0, "ok"),
        ("model", 1, "ok"),
        ("tool", 1, "error"),
    ]
    assert (trace.project, trace.thread_id, trace.user_id, trace.feedback) == (
        "shop",
        "t",
        "u",
        {"helpful": 1},
    )
    assert (trace.total_tokens, trace.cost) == (1010, pytest.approx(0.000156))
    [model] = store.bodies(trace.trace_id, [tree.runs[1].span_id])
    assert (model.inputs, model.outputs["content"]) == ({"token": "[REDACTED]", "q": "天气"}, "晴")
    assert [(event["name"], event["data"]) for event in model.events] == [("progress", {"done": 1})]


def test_a_models_text_is_there_while_it_streams(place, tmp_path):
    store, env = place
    source = """
        import runtree

        @runtree.trace(run_type="chat_model")
        def model(prompt):
            yield from ["Use ", "sk-proj-", "a1B2" * 5]
            input()
            yield from ["a1B2" * 5, " and ", "go"]
            input()

        list(model("How?"))
    """
    with started(tmp_path, source, env) as program:
        [trace] = eventually(lambda: store.traces(runtree.Filter(status="running")).items)
        for expected in ["Use ", "Use [REDACTED] and "]:
            eventually(lambda: list(store.texts(trace.trace_id).values()) == [expected])  # noqa: B023
            program.stdin.write(b"\n")
            program.stdin.flush()
    [run] = store.bodies(trace.trace_id)
    assert (run.inputs, run.outputs["content"]) == ({"prompt": "How?"}, "Use [REDACTED] and go")
    assert store.texts(trace.trace_id) == {}


def test_a_slow_run_lives_and_a_killed_one_is_abandoned(tmp_path, monkeypatch):
    monkeypatch.setattr("runtree.store.sqlite.sql.ABANDONED_SECONDS", 3)
    source = """
        import time, runtree
        from runtree.model import entries
        entries.HEARTBEAT_SECONDS = 0.1

        with runtree.span("slow"):
            time.sleep(4)
            print("still here")
            time.sleep(60)
    """
    path = tmp_path / "traces.db"
    with runtree.open_store(path) as store, started(tmp_path, source, {"RUNTREE_DB": str(path)}) as program:
        program.stdout.readline()
        status = only_tree(store).trace.status
        program.kill()
        assert status == "running"
        eventually(lambda: only_tree(store).trace.status == "abandoned")


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_eight_processes_write_one_trace_while_it_is_read(place, tmp_path, method):
    store, env = place
    source = f"""
        import multiprocessing, runtree

        @runtree.trace
        def work(number):
            for _ in range(50):
                with runtree.span("step"):
                    pass
            runtree.flush()

        if __name__ == "__main__":
            with runtree.span("batch"):
                work(0)
                with multiprocessing.get_context("{method}").Pool(8) as pool:
                    pool.map(work, range(16), 1)
                work(0)
            print(runtree.flush(60))
    """
    with started(tmp_path, source, env) as program:
        eventually(lambda: (store.traces(), program.poll() is not None)[1], 100)
        assert program.stdout.read() == b"True\n"
    trace = only_tree(store).trace
    assert (trace.name, trace.status, trace.run_count) == ("batch", "ok", 1 + 18 * 51)


def test_no_run_leaves_no_file_and_a_first_makes_a_private_one(tmp_path):
    path = tmp_path / "new" / "traces.db"
    run_program(tmp_path, "import runtree", env={"RUNTREE_DB": str(path)})
    assert not path.parent.exists()
    run_program(tmp_path, "import runtree\nwith runtree.span('a'): pass", env={"RUNTREE_DB": str(path)})
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_runs_wait_while_the_file_is_no_database(tmp_path):
    path = tmp_path / "traces.db"
    path.write_text("my notes")
    env = {"RUNTREE_DB": str(path), "RUNTREE_SPOOL": str(tmp_path / "spool")}
    [warning] = run_program(
        tmp_path, "import runtree\nwith runtree.span('a'): pass", env=env
    ).stderr.splitlines()
    assert f"1 run did not reach the store at {path}" in warning
    assert path.read_text() == "my notes"
    path.unlink()
    run_program(tmp_path, "import runtree", env=env)
    with runtree.open_store(path) as store:
        assert only_tree(store).trace.name == "a"


def test_a_wrong_token_names_its_variable(tmp_path):
    with serving(tmp_path / "traces.db", token="a-long-enough-token") as server:
        env = {"RUNTREE_DB": server.url, "RUNTREE_TOKEN": "wrong", "RUNTREE_SPOOL": str(tmp_path / "spool")}
        [warning] = run_program(
            tmp_path, "import runtree\nwith runtree.span('a'): pass", env=env
        ).stderr.splitlines()
    assert "check RUNTREE_TOKEN" in warning


def test_a_late_run_of_a_deleted_trace_is_counted_as_dropped(place, tmp_path):
    store, env = place
    source = """
        import os, runtree

        runtree.configure(handlers=[tracer := runtree.StoreTracer(os.environ["DB"])])
        with runtree.span("root"):
            print(runtree.flush())
            input()
        print(runtree.flush(), tracer.counts)
    """
    with started(tmp_path, source, env | {"DB": env["RUNTREE_DB"], "RUNTREE_DB": ""}) as program:
        assert program.stdout.readline() == b"True\n"
        assert store.delete(runtree.Filter(trace_id=only_tree(store).trace.trace_id)) == 1
        assert program.communicate(b"\n")[0] == b"False Counts(sent=0, spooled=0, dropped=1)\n"
    assert store.traces().items == []


def test_its_threads_cause_no_warning_at_a_fork_but_the_programs_own_do(tmp_path):
    source = """
        import os, threading, runtree

        def fork():
            try:
                if os.fork() == 0:
                    os._exit(0)
                print("quiet")
            except DeprecationWarning:
                print("warned")
            os.wait()

        with runtree.span("work"):
            runtree.flush()
            fork()
            threading.Thread(target=threading.Event().wait, daemon=True).start()
            fork()
    """
    env = {"RUNTREE_DB": str(tmp_path / "traces.db"), "PYTHONWARNINGS": "error::DeprecationWarning:__main__"}
    assert run_program(tmp_path, source, env=env).stdout.split() == ["quiet", "warned"]
