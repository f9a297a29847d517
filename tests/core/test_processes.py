"""Real children under each start method, which export to a local collector with no call of their own."""

import textwrap

import pytest

from tests.export.langsmith_mock import MockLangSmith
from tests.support import run_program

every_method = pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])

PRELUDE = """
import multiprocessing, os, threading, warnings
from concurrent.futures import ProcessPoolExecutor
import runtree

warnings.filterwarnings("ignore", "This process .* is multi-threaded")
context = multiprocessing.get_context(os.environ["METHOD"])

def exporter(**options):
    return runtree.LangSmithTracer(endpoint=os.environ["URL"], api_key="test-key", **options)

def work(name):
    with runtree.span(name, inputs={"text": "private"}):
        return name

def hide(text):
    return text.replace("private", "hidden")

def in_process(target, *args):
    process = context.Process(target=target, args=args)
    process.start()
    process.join()
    assert process.exitcode == 0
"""


@pytest.fixture
def server():
    with MockLangSmith() as server:
        yield server
    assert server.violations == server.repeats == []


@pytest.fixture
def run(tmp_path, server, method):
    def run(main, top="", env=None):
        main = textwrap.indent(textwrap.dedent(main), "    ")
        source = f'{PRELUDE}{textwrap.dedent(top)}\nif __name__ == "__main__":{main}'
        own = {"METHOD": method, "URL": server.url, "RUNTREE_SPOOL": str(tmp_path / "spool")}
        return run_program(tmp_path, source, env=own | (env or {}))

    return run


def texts(server):
    return {run["name"]: run["inputs"]["text"] for run in server.runs.values() if run.get("inputs")}


@every_method
def test_work_belongs_to_the_run_that_submitted_it_and_has_its_settings(run, server):
    result = run(
        """
        runtree.configure(handlers=[exporter()], project="shop", redact=hide)
        with runtree.span("first"):
            pool, executor = context.Pool(1), ProcessPoolExecutor(1, mp_context=context)
            assert pool.map(work, ["map"]) == ["map"]
            assert executor.submit(work, name="submit").result() == "submit"
        with runtree.tracing(tags=["tag"], metadata={"tenant": "acme"}), runtree.span("second"):
            list(pool.imap(work, ["imap"]))
            list(executor.map(work, ["executor.map"]))
            in_process(in_process, work, "grandchild")
        pool.apply(work, ["alone"])
        with runtree.tracing(enabled=False):
            pool.apply(work, ["disabled"])
        pool.terminate()
        executor.shutdown()
        """
    )
    assert server.tree() == [
        ("first", ["map", "submit"]),
        ("second", ["imap", "executor.map", "grandchild"]),
        "alone",
    ]
    assert {run["session_name"] for run in server.runs.values()} == {"shop"}
    assert set(texts(server).values()) == {"hidden"}
    for name in ("imap", "grandchild"):
        assert (server.run(name)["tags"], server.run(name)["extra"]["metadata"]["tenant"]) == (
            ["tag"],
            "acme",
        )
    assert "tenant" not in server.run("alone").get("extra", {}).get("metadata", {})
    assert result.stderr == ""


@every_method
def test_options_at_the_top_of_the_program_hold_once(run, server):
    result = run(
        """
        with runtree.tracing(handlers=[tracer]), runtree.span("root"), context.Pool(1) as pool:
            pool.apply(work, ["child"])
        """,
        top="runtree.configure(handlers=[tracer := exporter()], redact=lambda text: hide(text))",
    )
    assert (server.tree(), texts(server), result.stderr) == ([("root", ["child"])], {"child": "hidden"}, "")


@every_method
def test_workers_follow_later_options_and_those_of_each_block(run, server):
    run(
        """
        with context.Pool(1) as pool:
            with runtree.tracing(handlers=[exporter()], project="tenant", redact=str.upper):
                pool.apply(work, ["in block"])
            pool.apply(work, ["unheard"])
            runtree.configure(handlers=[exporter()], redact=hide)
            pool.apply(work, ["configured"])
            runtree.configure(sample_rate=0)
            pool.apply(work, ["not sampled"])
            with runtree.tracing(parent=f"00-{'1' * 32}-{'2' * 16}-01", trust=True), runtree.span("kept"):
                pool.apply(work, ["sampled by the caller"])
        """
    )
    assert server.tree() == ["in block", "configured", ("kept", ["sampled by the caller"])]
    assert texts(server) == {"in block": "PRIVATE", "configured": "hidden", "sampled by the caller": "hidden"}
    assert server.run("in block")["session_name"] == "tenant" != server.run("configured")["session_name"]


@every_method
def test_a_child_that_a_redact_function_cannot_reach_exports_nothing(run, server, method):
    result = run(
        """
        def guarded(text):
            return hide(text)

        runtree.configure(redact=guarded)
        with context.Pool(1) as pool:
            assert pool.map(work, ["one", "two"]) == ["one", "two"]
            with runtree.tracing(redact=lambda text: text):
                pool.apply(work, ["newer than the worker"])
        with context.Pool(1, initializer=set_own) as pool:
            pool.apply(work, ["own"])
        """,
        top="def set_own(): runtree.configure(redact=hide)",
        env=server.env,
    )
    reached = ["one", "two", "own"] if method == "fork" else ["own"]
    assert texts(server) == dict.fromkeys(reached, "hidden")
    [warning] = result.stderr.splitlines()
    assert "a redact function did not reach this child process, so its runs are not exported" in warning


@pytest.mark.parametrize("method", ["spawn"])
def test_a_module_that_a_worker_imports_late_adds_no_copy_and_drops_no_rule(run, server, tmp_path):
    (tmp_path / "tasks.py").write_text(
        "import __main__, runtree\n"
        "runtree.configure(handlers=[__main__.exporter()], redact=True)\n"
        "def task(name): __main__.work(name)\n"
    )
    run(
        """
        import tasks

        runtree.configure(redact=hide)
        in_process(tasks.task, "process")
        with context.Pool(1) as pool:
            pool.apply(tasks.task, ["task"])
        """
    )
    assert texts(server) == {"process": "hidden", "task": "hidden"}


@pytest.mark.parametrize("method", ["spawn"])
def test_an_exporter_that_does_not_pickle_costs_a_warning_and_not_the_work(run, server):
    result = run(
        """
        class Local(runtree.LangSmithTracer):
            def __reduce__(self):
                raise TypeError("it holds a lock")

        runtree.configure(handlers=[Local(endpoint=os.environ["URL"], api_key="test-key")])
        with runtree.span("root"):
            in_process(work, "child")
        """
    )
    assert server.tree() == ["root"]
    assert "Local cannot be pickled, so it gets no runs from this child process" in result.stderr


@pytest.mark.parametrize("method", ["spawn"])
def test_named_hosts_reach_a_child(run, server):
    run(
        """
        runtree.configure(handlers=[runtree.RunCollector()])
        runtree.propagate(["127.0.0.1"])
        with runtree.span("root"):
            in_process(fetch)
        """,
        top="""
        def fetch():
            from urllib.request import urlopen
            urlopen(os.environ["URL"] + "/info").close()
        """,
    )
    assert "traceparent" in server.requests[0].headers


@every_method
def test_a_worker_loses_the_exporters_that_its_parent_drops_and_keeps_its_own(run, server):
    run(
        """
        runtree.configure(handlers=[exporter()])
        with context.Pool(1) as plain, context.Pool(1, initializer=set_own) as own:
            runtree.configure(handlers=[])
            plain.apply(work, ["dropped"])
            with runtree.tracing(metadata={"message": runtree.Message(role="user", content="hi")}):
                own.apply(work, ["own"])
        """,
        top="def set_own(): runtree.configure(handlers=[exporter()])",
    )
    assert server.tree() == ["own"]


@pytest.mark.parametrize("method", ["spawn"])
def test_a_redact_function_reaches_a_child_that_alone_has_an_exporter(run, server):
    run(
        f"""
        os.environ.update({server.env})
        runtree.configure(redact=hide)
        in_process(work, "child")
        """
    )
    assert texts(server) == {"child": "hidden"}
