"""Deferred hooks in the workers of a pool, which terminates them when its block ends."""

import re

import pytest

from tests.support import run_program

PROGRAM = """
    import asyncio, multiprocessing, os, time
    import runtree

    def note(run):
        time.sleep(0.02)
        os.write(1, b"%d\\n" % run.inputs["number"])

    async def anote(run):
        note(run)

    class Audit(runtree.CallbackHandler):
        {hook}

    runtree.configure(handlers=[Audit()])

    @runtree.trace
    def work(number):
        pass

    @runtree.trace
    async def awork(number):
        pass

    def on_loop(number):
        asyncio.run(awork(number))

    if __name__ == "__main__":
        with multiprocessing.get_context({method!r}).Pool(2) as pool:
            pool.map({task}, range(6))
"""


@pytest.mark.parametrize(
    ("hook", "method", "task"),
    [
        ("background = True; on_end = staticmethod(note)", "fork", "work"),
        ("background = True; on_end = staticmethod(note)", "spawn", "work"),
        ("background = True; on_start = staticmethod(note)", "forkserver", "on_loop"),
        ("on_end = staticmethod(anote)", "fork", "work"),
        ("on_end = staticmethod(anote)", "fork", "on_loop"),
        ("on_end = lambda self, run: anote(run)", "fork", "work"),
    ],
)
def test_every_run_reaches_the_handler(tmp_path, hook, method, task):
    result = run_program(tmp_path, PROGRAM.format(hook=hook, method=method, task=task))
    assert (sorted(result.stdout.split()), result.stderr) == (list("012345"), "")


def test_a_stuck_handler_is_counted_and_does_not_hold_the_pool(tmp_path):
    source = """
        import multiprocessing, threading
        import runtree

        class Stuck(runtree.CallbackHandler):
            background = True

            def on_end(self, run):
                threading.Event().wait()

        runtree.core.span.SETTLE_SECONDS = 0.2
        runtree.configure(handlers=[Stuck()])

        @runtree.trace
        def work(number):
            return number

        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(sum(pool.map(work, range(300))))
    """
    result = run_program(tmp_path, source)
    assert result.stdout == "44850\n"
    assert re.findall(r"Stuck has not finished (\d+) call", result.stderr) == [str(2**n) for n in range(9)]


def test_a_process_that_will_exit_by_itself_does_not_wait_at_a_root(tmp_path):
    source = """
        import multiprocessing, threading
        import runtree

        returned = threading.Event()

        class Late(runtree.CallbackHandler):
            background = True

            def on_end(self, run):
                print(returned.wait(1), flush=True)

        def serve():
            runtree.trace(abs)(1)
            returned.set()

        runtree.configure(handlers=[Late()])
        multiprocessing.get_context("fork").Process(target=serve).start()
    """
    assert run_program(tmp_path, source).stdout == "True\n"
