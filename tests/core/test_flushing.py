import textwrap
import threading

import pytest

import runtree
from runtree import tracing
from tests.core.recording import leaf
from tests.support import run_program

each_style = pytest.mark.parametrize("style", ["background", "async"])


def in_background(function):
    handler = runtree.RootListenersTracer(on_end=function)
    handler.background = True
    return handler


def program(style, body):
    """`body`, after a slow handler that prints the name of each run that ends."""
    preamble = f"""
        import asyncio, multiprocessing, os, sys, threading, time, warnings
        import runtree

        warnings.filterwarnings("ignore", "This process .* is multi-threaded")

        def report(run):
            if run.name == "stuck":
                threading.Event().wait()
            time.sleep(0.02)
            os.write(1, f"{{run.name}}\\n".encode())

        class Background(runtree.CallbackHandler):
            background = True

            def on_end(self, run):
                report(run)

        class Async(runtree.CallbackHandler):
            async def on_end(self, run):
                report(run)

        def record(name):
            with runtree.span(name):
                pass

        handler = {style.capitalize()}()
        runtree.configure(handlers=[handler])
        """
    return textwrap.dedent(preamble) + textwrap.dedent(body)


def test_with_nothing_pending_all_is_delivered():
    assert runtree.flush(0)


async def test_a_timeout_leaves_the_calls_queued():
    release, ended = threading.Event(), []
    with tracing(handlers=[in_background(lambda run: ended.append(release.wait()))]):
        leaf()
    assert not runtree.flush(0.01)
    assert not await runtree.aflush(0.01)
    release.set()
    assert await runtree.aflush(float("inf"))
    assert ended == [True]


def test_flush_inside_a_hook_does_not_wait_for_itself():
    results = []
    with tracing(handlers=[in_background(lambda run: results.append(runtree.flush(600)))]):
        leaf()
    assert runtree.flush()
    assert results == [False]


@each_style
def test_hooks_run_at_exit_and_the_exit_code_stays(style, tmp_path):
    source = program(
        style,
        """
        for name in "abc":
            record(name)
        sys.exit(7)
        """,
    )
    result = run_program(tmp_path, source, check=False, env={"PYTHONDEVMODE": "1"})
    assert (result.stdout.split(), result.stderr, result.returncode) == (["a", "b", "c"], "", 7)


@each_style
def test_a_run_that_exit_ends_is_the_first_call(style, tmp_path):
    result = run_program(tmp_path, program(style, "runtree.span('open').__enter__()"))
    assert (result.stdout, result.stderr) == ("open\n", "")


@each_style
def test_a_stuck_handler_does_not_hang_the_exit(style, tmp_path):
    result = run_program(tmp_path, program(style, "for name in 'first', 'stuck', 'last': record(name)"))
    assert result.stdout == "first\n"
    assert "dropped 2 calls" in result.stderr


def test_a_daemon_thread_that_never_stops_does_not_hang_the_exit(tmp_path):
    source = program(
        "background",
        """
        def forever():
            while True:
                time.sleep(0.005)
                record("more")

        record("main")
        threading.Thread(target=forever, daemon=True).start()
        """,
    )
    assert run_program(tmp_path, source).stdout.startswith("main\n")


@each_style
@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_multiprocessing_children_deliver_their_own_runs_once(style, method, tmp_path):
    source = program(
        style,
        f"""
        if __name__ == "__main__":
            for _ in range(3):
                record("parent")
            with runtree.span("open"):
                child = multiprocessing.get_context({method!r}).Process(target=record, args=["child"])
                child.start()
                child.join()
        """,
    )
    result = run_program(tmp_path, source, env={"PYTHONWARNINGS": "always::ResourceWarning"})
    assert sorted(result.stdout.split()) == ["child", "open", "parent", "parent", "parent"]
    assert result.stderr == ""


def test_a_forked_child_has_new_ids_and_leaves_its_parents_runs_alone(tmp_path):
    result = run_program(
        tmp_path,
        """
        import os
        import runtree

        class Printer(runtree.CallbackHandler):
            def on_end(self, run):
                print(run.name, run.parent_run_id is None, run.tags[0], run.id[-12:], flush=True)

        with runtree.tracing(handlers=[Printer()], tags=["kept"]), runtree.span("root"):
            if pid := os.fork():
                os.waitpid(pid, 0)
            with runtree.span("parent" if pid else "child"):
                pass
        """,
    )
    lines = [line.split() for line in result.stdout.splitlines()]
    assert [line[:3] for line in lines] == [
        ["child", "True", "kept"],
        ["parent", "False", "kept"],
        ["root", "True", "kept"],
    ]
    assert len({line[3] for line in lines}) == 3


def test_a_child_forked_from_a_running_loop_does_not_use_that_loop(tmp_path):
    source = program(
        "async",
        """
        async def main():
            with runtree.tracing(handlers=[handler]):
                child = multiprocessing.get_context("fork").Process(target=work)
                child.start()
                child.join()

        def work():
            record("child")
            print(runtree.flush())

        asyncio.run(main())
        """,
    )
    assert run_program(tmp_path, source).stdout.split() == ["child", "True"]


def test_traced_functions_run_in_a_process_pool(tmp_path):
    source = program(
        "background",
        """
        from concurrent.futures import ProcessPoolExecutor

        @runtree.trace
        def double(number):
            return 2 * number

        if __name__ == "__main__":
            with ProcessPoolExecutor(2) as pool:
                results = list(pool.map(double, range(3)))
            print(*results)
        """,
    )
    assert run_program(tmp_path, source).stdout.splitlines() == ["double"] * 3 + ["0 2 4"]
