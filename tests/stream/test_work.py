import pytest

from tests.support import run_program

PRELUDE = """
import asyncio, os, threading, warnings
from concurrent.futures import ThreadPoolExecutor
import runtree

class Printer(runtree.CallbackHandler):
    def on_end(self, run):
        if run.parent_run_id is None:
            print(run.status, flush=True)

runtree.configure(handlers=[Printer()])

def emits():
    while True:
        runtree.emit("x" * 1000)

def pooled():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(emits).result()

async def hangs():
    await asyncio.Event().wait()

async def threaded():
    await asyncio.to_thread(emits)
"""


@pytest.mark.parametrize("work", ["emits", "pooled", "hangs", "threaded"])
@pytest.mark.parametrize("first_read", ["next(stream)", "asyncio.run(anext(stream))"])
def test_a_program_exits_with_a_stream_open(tmp_path, work, first_read):
    result = run_program(
        tmp_path, f"{PRELUDE}\nstream = runtree.stream_events({work})\n{first_read}", timeout=30
    )
    assert (result.stdout, result.stderr) == ("cancelled\n", "")


def test_a_thread_may_go_on_reading_after_the_main_thread_has_ended(tmp_path):
    program = """
def root():
    threading.main_thread().join()
    return "done"

def reader():
    stream = runtree.stream_events(root)
    next(stream)
    begun.set()
    print(list(stream)[-1]["data"])

begun = threading.Event()
threading.Thread(target=reader).start()
begun.wait()
"""
    assert run_program(tmp_path, PRELUDE + program).stdout == "ok\n{'output': 'done'}\n"


def test_a_child_forked_under_a_stream_neither_waits_nor_sends(tmp_path):
    program = """
warnings.simplefilter("ignore", DeprecationWarning)
runtree.configure(handlers=[])
echo = runtree.trace(lambda text: text)
unread = runtree.stream_events(echo, "mine")

def root():
    if not (child := os.fork()):
        for _ in range(100):
            echo("x" * 100_000)
        os._exit(len(list(unread)))
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

print([event["data"] for event in runtree.stream_events(root)])
"""
    output = run_program(tmp_path, PRELUDE + program, timeout=30).stdout
    assert output == "[{'input': {}}, {'chunk': 3}, {'output': 3}]\n"


def test_ctrl_c_in_the_reader_cancels_the_work(tmp_path):
    program = """
import signal
try:
    for event in runtree.stream_events(emits):
        signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    print("interrupted")
"""
    assert run_program(tmp_path, PRELUDE + program).stdout == "cancelled\ninterrupted\n"
