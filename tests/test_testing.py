import asyncio
import threading

import pytest

import runtree
from tests.support import run_python, write_program


@runtree.trace(run_type="tool")
def search(query):
    if not query:
        raise ValueError("no query")


@runtree.trace
def answer(query):
    try:
        search(query)
    finally:
        runtree.trace(lambda: "", name="model")()


def test_a_tree_compares_in_one_line(runs):
    answer("rain")
    search("snow")
    assert runs.tree() == [("answer", [("search", []), ("model", [])]), ("search", [])]
    assert runs.outline() == "answer(search, model), search"
    assert runs.outline(sort=True) == "answer(model, search), search"
    assert [run.inputs for run in runs.find("search")] == [{"query": "rain"}, {"query": "snow"}]


def test_an_outline_shows_what_did_not_end_well(runs):
    with runtree.span("open"):
        with pytest.raises(ValueError, match="no query"):
            answer("")
        assert runs.outline() == "open[running](answer[error](search[error], model))"


async def test_tasks_and_bare_threads_are_heard(runs):
    await asyncio.create_task(runtree.trace(asyncio.sleep)(0))
    thread = threading.Thread(target=search, args=["rain"])
    thread.start()
    thread.join()
    assert runs.outline() == "sleep, search"


def test_the_programs_own_handlers_neither_replace_it_nor_are_replaced(runs):
    own = runtree.RunCollector()
    runtree.configure(handlers=[own])
    search("rain")
    assert (runs.outline(), len(own.traced_runs)) == ("search", 1)


def test_only_a_failed_test_prints_its_own_masked_tree(tmp_path):
    source = """
        import runtree

        @runtree.trace
        def login():
            raise ValueError("bad key sk-proj-" + "a1B2" * 8)

        def test_passes(runs):
            with runtree.span("earlier"):
                pass

        def test_fails(runs):
            try:
                with runtree.span("root"):
                    login()
            except ValueError:
                pass
            assert runs.outline() == "root(login)"

        def test_nothing_stays_attached():
            with runtree.span("later"):
                assert runtree.current_run() is None

        def test_records_nothing(runs):
            assert runs.roots
    """
    write_program(tmp_path, source, "test_app.py")
    printed = run_python("-m", "pytest", "-q", "--tb=short", cwd=tmp_path, check=False).stdout
    _, failed, empty = printed.split(" Captured runs ")
    assert "\n  login [chain]" in failed
    assert "bad key [REDACTED]  <- began here" in failed
    assert "no runs were recorded" in empty
    assert "earlier" not in printed
    assert "2 failed, 2 passed" in printed


def test_the_plugin_leaves_the_import_to_the_tests(tmp_path):
    source = """
        import sys

        def test_not_imported():
            assert "runtree_pytest" in sys.modules and "runtree" not in sys.modules
    """
    write_program(tmp_path, source, "test_app.py")
    assert "1 passed" in run_python("-m", "pytest", "-q", cwd=tmp_path).stdout


def test_a_huge_tree_is_cut_in_the_report(tmp_path):
    source = """
        import runtree

        def test_many(runs):
            for _ in range(250):
                runtree.trace(lambda: 0)()
            assert not runs.roots
    """
    write_program(tmp_path, source, "test_app.py")
    assert "... and 50 more" in run_python("-m", "pytest", "-q", cwd=tmp_path, check=False).stdout
