import pytest

from tests.support import run_python

CALL = "import runtree; runtree.configure(handlers=[]); print(runtree.trace(lambda: 'answer')())"


@pytest.mark.parametrize(
    ("env", "is_verbose"),
    [
        ({}, False),
        *[
            ({"RUNTREE_VERBOSE": value}, True)
            for value in ("true", "True", "1", "yes", "ON", '"true"', "1\r")
        ],
        *[({"RUNTREE_VERBOSE": value}, False) for value in ("false", "0", "No", "off", "")],
        ({"LANGCHAIN_VERBOSE": "true"}, True),
        ({"LANGCHAIN_VERBOSE": "true", "RUNTREE_VERBOSE": "true"}, True),
        ({"LANGCHAIN_VERBOSE": "true", "RUNTREE_VERBOSE": "false"}, False),
        ({"LANGCHAIN_VERBOSE": "true", "RUNTREE_VERBOSE": ""}, True),
    ],
)
def test_verbose_attaches_one_console_tracer_that_configure_leaves_alone(env, is_verbose):
    result = run_python("-c", CALL, env=env)
    assert result.stdout == "answer\n"
    assert result.stderr.count("[chain/start]") == is_verbose


@pytest.mark.parametrize("name", ["RUNTREE_VERBOSE", "LANGCHAIN_VERBOSE"])
def test_a_wrong_value_raises_at_import_with_the_remedy(name):
    result = run_python("-c", "import runtree", env={name: "loud"}, check=False)
    assert result.stderr.endswith(f"ValueError: {name}='loud' is not understood; set it to true or false\n")


def test_importing_and_an_idle_call_load_nothing_heavy():
    result = run_python("-c", f"{CALL}; import sys; print(*sys.modules)")
    heavy = {"asyncio", "concurrent", "multiprocessing", "http", "socket", "ssl", "urllib3", "argparse"}
    heavy |= {"google", "langchain_core", "runtree.cli", "runtree.stream"}
    assert heavy & set(result.stdout.split()) == set()


def test_importing_starts_no_thread_and_patches_nothing():
    program = f"""
import concurrent.futures.thread, multiprocessing.pool, signal, sys, threading

def state():
    return (
        dict(vars(concurrent.futures.ThreadPoolExecutor)),
        dict(vars(multiprocessing.pool.ThreadPool)),
        dict(vars(threading.Thread)),
        list(sys.meta_path),
        threading.enumerate(),
        (sys.excepthook, sys.get_asyncgen_hooks()),
        [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
    )

before = state()
{CALL}
print(state() == before)
"""
    assert run_python("-c", program).stdout.split() == ["answer", "True"]
