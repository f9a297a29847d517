"""`runtree run`, through the installed command and a real interpreter."""

import os
import pty
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, run_python, write_program

COMMAND = str(Path(sys.executable).with_name("runtree"))

TRACED = """
    import runtree

    @runtree.trace(run_type="chat_model")
    def model(prompt):
        runtree.current_run().set_usage(input_tokens=3, output_tokens=4)
        return "hello"

    @runtree.trace
    def work(prompt="hi"):
        runtree.current_run().set_usage(input_tokens=100)
        return model(prompt)
"""


def run(*arguments, **options):
    return run_python(COMMAND, "run", *arguments, **options)


def timeless(text):
    return re.sub(r"  ?(\d+ms|\d+\.\d\ds)\b", "", text)


def test_the_tree_and_summary_go_to_standard_error(tmp_path):
    result = run(write_program(tmp_path, TRACED + "\n    print(work().upper())"))
    assert result.stdout == "HELLO\n"
    assert timeless(result.stderr).splitlines() == [
        '▸ work [chain]  {"prompt": "hi"}',
        '│ ▸ model [chat_model]  {"prompt": "hi"}',
        '│ ✓ model  7 tokens  "hello"',
        '✓ work  7 tokens  "hello"',
        "runtree: 2 runs in 1 trace, 0 errors, 7 tokens,",
    ]


def test_an_unchanged_langgraph_agent():
    example = ROOT / "examples/langgraph_agent.py"
    assert "import runtree" not in example.read_text()
    result = run(example)
    assert result.stdout == run_python(example).stdout == "Refund $40?\nThe refund is on its way.\n"
    lines = result.stderr.splitlines()
    started = [line.split("  ")[0].replace("│", " ").replace("▸ ", "") for line in lines if "▸" in line]
    turn = ["  agent [chain]", "    model [chat_model]", "    tools_condition [chain]"]
    refund = ["  refund [chain]", "    refund_graph [chain]", "      approve [chain]"]
    assert started == [
        *["support [chain]", *turn, "  tools [chain]", "    find_order [tool]", *turn, *refund],
        *["support [chain]", *refund, "      pay [chain]"],
    ]
    assert '│ │ │ │ ‖ waiting for input  "Refund $40?"' in lines
    assert lines[-1].startswith("runtree: 17 runs in 2 traces, 0 errors, 1 interrupted, 114 tokens, ")


SELF_PORTRAIT = """
    import os, sys
    print(sys.argv, __name__, __file__, __spec__ and __spec__.name, sys.path, sys.flags, sorted(globals()))
    print(repr(sys.stdin.read()), "asyncio" in sys.modules, sys.modules["__main__"].__dict__ is globals())
    sys.exit(7)
"""


@pytest.mark.parametrize("program", [["package/app.py"], ["-m", "package.app"]])
@pytest.mark.parametrize("arguments", [[], ["--quiet", "-m", "x", "a b", "--", "-h"], ["--", "x"]])
def test_the_program_sees_what_it_would_have(tmp_path, program, arguments):
    (tmp_path / "package").mkdir()
    write_program(tmp_path / "package", SELF_PORTRAIT)
    options = {
        "cwd": tmp_path,
        "input": "typed\n",
        "check": False,
        "env": {"PYTHONPATH": str(tmp_path / "lib")},
    }
    plain, traced = run_python(*program, *arguments, **options), run(*program, *arguments, **options)
    assert (traced.returncode, traced.stdout) == (7, plain.stdout)


def test_an_uncaught_error_keeps_its_traceback_and_exit_code(tmp_path):
    app = write_program(tmp_path, "def fail():\n    raise ValueError('no')\nfail()")
    plain, traced = run_python(app, check=False), run(app, check=False)
    assert traced.returncode == 1
    assert traced.stderr.startswith(plain.stderr)


def test_an_error_counts_once_and_is_marked(tmp_path):
    source = """
        import runtree
        with runtree.span("outer"), runtree.span("inner"):
            raise ValueError("no\\x1b[2J")
    """
    lines = timeless(run(write_program(tmp_path, source), check=False).stderr).splitlines()
    assert lines[2:4] == ["│ ✗ inner  error: ValueError: no\\u001b[2J  <- began here", "✗ outer  error"]
    assert lines[-1] == "runtree: 2 runs in 1 trace, 1 error, no tokens reported,"


def test_the_programs_own_sitecustomize_still_runs(tmp_path):
    write_program(tmp_path, "print('customised')", "sitecustomize.py")
    (tmp_path / "app").mkdir()
    app = write_program(tmp_path / "app", "import sitecustomize; print(sitecustomize.__file__)")
    result = run(app, env={"PYTHONPATH": str(tmp_path)})
    assert result.stdout.endswith(f"customised\n{tmp_path / 'sitecustomize.py'}\n")


def test_the_programs_own_configuration_adds_to_it(tmp_path):
    source = """
    collector = runtree.RunCollector()
    runtree.configure(handlers=[collector])
    work()
    print(len(collector.find()))
    """
    result = run(write_program(tmp_path, TRACED + source), env={"RUNTREE_VERBOSE": "1"})
    assert result.stdout == "2\n"
    assert len(result.stderr.splitlines()) == 5


@pytest.mark.parametrize("how", ["subprocess", "fork", "spawn", "forkserver"])
def test_child_processes_have_trees_of_their_own(tmp_path, tmp_path_factory, how):
    source = f"""
    import multiprocessing, subprocess, sys

    if __name__ == "__main__" and sys.argv[1:]:
        work("child")
    elif __name__ == "__main__":
        with runtree.span("parent"):
            if {how!r} == "subprocess":
                subprocess.run([sys.executable, __file__, "child"], check=True)
            else:
                with multiprocessing.get_context({how!r}).Pool(1) as pool:
                    pool.map(work, ["child"])
    """
    scratch = tmp_path_factory.mktemp("t")  # short enough for the path of forkserver's socket
    lines = run(write_program(tmp_path, TRACED + source), env={"TMPDIR": str(scratch)}).stderr.splitlines()
    assert re.fullmatch(r'\[pid \d+\] ▸ work \[chain\]  \{"prompt": "child"\}', lines[1])
    assert len(lines) == 7
    traces = "2 traces" if how == "subprocess" else "1 trace"
    assert lines[-1].startswith(f"runtree: 3 runs in {traces}, 0 errors, 7 tokens")
    assert list(scratch.iterdir()) == []


def test_a_child_in_an_environment_without_runtree_is_traced(tmp_path):
    run_python("-m", "venv", "--without-pip", tmp_path / "other")
    child = write_program(tmp_path, TRACED + "\n    work()", "child.py")
    command = [str(tmp_path / "other/bin/python"), str(child)]
    source = f"import subprocess; subprocess.run({command!r}, check=True)"
    assert "runtree: 2 runs in 1 trace" in run(write_program(tmp_path, source)).stderr


def test_nothing_traced_says_what_to_do(tmp_path):
    result = run(write_program(tmp_path, "print(1)"))
    assert "nothing was traced. Put @runtree.trace on" in result.stderr


def test_quiet_leaves_only_the_summary(tmp_path):
    [line] = run("--quiet", write_program(tmp_path, TRACED + "\n    work()")).stderr.splitlines()
    assert line.startswith("runtree: 2 runs")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name the program"),
        (["-m"], "-m needs a module"),
        (["missing.py"], "there is no file 'missing.py'"),
        (["python", "app.py"], "leave out 'python'"),
        (["--loud", "app.py"], "--loud"),
    ],
)
def test_a_wrong_command_names_the_cause(arguments, message):
    result = run(*arguments, check=False)
    assert result.returncode == 2
    assert message in result.stderr


WAITING = """
    import runtree, time
    with runtree.span("wait"):
        print("ready", flush=True)
        time.sleep(60)
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_tree_is_live_and_signals_reach_the_program(tmp_path, number):
    with subprocess.Popen(
        [COMMAND, "run", write_program(tmp_path, WAITING)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert (process.stderr.readline(), process.stdout.readline()) == ("▸ wait [chain]\n", "ready\n")
        process.send_signal(number)
        rest = process.stderr.read()
    assert process.returncode == -number
    assert ("1 cancelled" in rest) == (number == signal.SIGINT)


def test_concurrent_branches_stand_under_their_own_parents(tmp_path):
    source = """
        import asyncio, runtree

        async def branch(name):
            async with runtree.span(name):
                await asyncio.sleep(0)
                with runtree.span(name + "1"):
                    pass

        async def main():
            async with runtree.span("root"):
                await asyncio.gather(branch("a"), branch("b"))

        asyncio.run(main())
    """
    lines = timeless(run(write_program(tmp_path, source)).stderr).replace(" [chain]", "").splitlines()
    assert lines[:-1] == [
        *["▸ root", "│ ▸ a", "│ ▸ b"],
        *["│ ⋮ a", "│ │ ▸ a1", "│ │ ✓ a1", "│ ✓ a"],
        *["│ ⋮ b", "│ │ ▸ b1", "│ │ ✓ b1", "│ ✓ b"],
        "✓ root",
    ]


@pytest.mark.parametrize(("encoding", "shown"), [("gbk", "你好 ?"), ("ascii", "?? ?"), ("utf-8", "你好 🙂")])
def test_any_terminal_encoding(tmp_path, encoding, shown):
    app = write_program(tmp_path, TRACED + "\n    work('你好 🙂')")
    first = run(app, env={"PYTHONIOENCODING": encoding}, encoding=encoding).stderr.splitlines()[0]
    assert first[1:] == f' work [chain]  {{"prompt": "{shown}"}}'
    assert first[0] != "?"


@pytest.mark.parametrize("no_color", ["", "1"])
def test_colour_and_width_on_a_terminal(tmp_path, no_color):
    import termios

    leader, follower = pty.openpty()
    termios.tcsetwinsize(follower, (24, 60))
    app = write_program(tmp_path, TRACED + "\n    work('很长' * 500)")
    environment = os.environ | {"NO_COLOR": no_color, "TERM": "xterm"}
    subprocess.run([COMMAND, "run", app], stderr=follower, env=environment, check=True)
    text = os.read(leader, 65536).decode()
    os.close(leader)
    os.close(follower)
    assert ("\x1b[" in text) != bool(no_color)
    lines = re.sub(r"\x1b\[\d+m", "", text).splitlines()
    assert max(len(line) + len(re.findall("[很长]", line)) for line in lines) <= 60


CAPTURING = """
    import os, subprocess, sys

    if sys.argv[1:]:
        print(work("child"))
    else:
        with runtree.span("parent"):
            print(subprocess.check_output([sys.executable, __file__, "child"], stderr=subprocess.STDOUT))
"""


@pytest.mark.parametrize("kind", ["pipe", "terminal", "file", "socket"])
def test_a_childs_tree_stays_out_of_its_captured_output(tmp_path, kind):
    log = tmp_path / "log"
    reading, writing = {
        "pipe": os.pipe,
        "terminal": pty.openpty,
        "file": lambda: (os.open(log, os.O_CREAT), os.open(log, os.O_WRONLY)),
        "socket": lambda: [end.detach() for end in socket.socketpair()],
    }[kind]()
    command = [COMMAND, "run", write_program(tmp_path, TRACED + CAPTURING)]
    output = subprocess.check_output(command, stderr=writing, env=os.environ | {"NO_COLOR": "1"}, text=True)
    lines = os.read(reading, 65536).decode().splitlines()
    os.close(reading)
    os.close(writing)
    assert output == "b'hello\\n'\n"
    assert [line.startswith("[pid ") for line in lines] == [False, True, True, True, True, False, False]
    assert lines[-1].startswith("runtree: 3 runs")


@pytest.mark.parametrize("name", ["token", "random", "string", "json", "datetime"])
@pytest.mark.parametrize(
    ("program", "path"), [(["own/app.py"], ""), (["-m", "app"], "own"), (["app.py"], "own")], ids=str
)
def test_the_programs_own_module_beats_a_standard_one(tmp_path, name, program, path):
    (tmp_path / "own").mkdir()
    write_program(tmp_path / "own", "print('loaded'); WHOSE = 'mine'", f"{name}.py")
    source = f"""
    import {name}
    print({name}.WHOSE)
    try:
        runtree.trace(lambda: 1 / 0)()
    except ZeroDivisionError:
        work()
    """
    for folder in (tmp_path, tmp_path / "own"):
        write_program(folder, TRACED + source)
    # Only the program gets the path: the command itself needs the standard modules.
    inner = f"""
        import os, sys
        os.environ["PYTHONPATH"] += {path and os.pathsep + path!r}
        os.execv(sys.executable, [sys.executable, *{program}])
    """
    result = run(write_program(tmp_path, inner, "start.py"), cwd=tmp_path)
    assert result.stdout == "loaded\nmine\n"
    assert "error: ZeroDivisionError" in result.stderr
    assert result.stderr.splitlines()[-1].startswith("runtree: 3 runs in 2 traces, 1 error, 7 tokens")
    assert len(result.stderr.splitlines()) == 7


def test_subinterpreters_share_the_one_summary(tmp_path):
    source = """
    from concurrent.futures import InterpreterPoolExecutor

    with InterpreterPoolExecutor(2) as pool:
        pool.submit(exec, "import runtree; runtree.trace(abs)(-1)", {}).result()
        pool.submit(abs, -2).result()
    work()
    """
    warning, line = run("--quiet", write_program(tmp_path, TRACED + source)).stderr.splitlines()
    assert "are not stored: module msgspec._core does not support loading in subinterpreters" in warning
    assert line.startswith("runtree: 3 runs in 2 traces")


def test_a_killed_childs_runs_are_counted(tmp_path):
    source = """
    import os, signal, subprocess, sys

    if sys.argv[1:]:
        with runtree.span("unfinished"):
            work()
            os.kill(os.getpid(), signal.SIGKILL)
    subprocess.run([sys.executable, __file__, "child"])
    """
    result = run("--quiet", write_program(tmp_path, TRACED + source))
    assert result.stderr.startswith("runtree: 3 runs in 1 trace, 0 errors, 7 tokens")


@pytest.mark.parametrize("command", [[COMMAND], ["-m", "runtree"]])
def test_a_wrong_setting_is_one_line(tmp_path, command):
    app = write_program(tmp_path, "print('ran')")
    result = run_python(*command, "run", app, env={"RUNTREE_VERBOSE": "bad"}, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert (
        result.stderr == "runtree: error: RUNTREE_VERBOSE='bad' is not understood; set it to true or false\n"
    )


def test_a_spawned_worker_gets_the_programs_own_module_too(tmp_path):
    write_program(tmp_path, "def whose(): return 'mine'", "datetime.py")
    source = """
        import datetime, multiprocessing

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.apply_async(datetime.whose).get(10))
    """
    assert run(write_program(tmp_path, source)).stdout == "mine\n"


def test_the_standard_library_on_the_path_hides_nothing(tmp_path):
    app = write_program(
        tmp_path, "import runtree, threading; print(runtree.core.mailbox.threading is threading)"
    )
    assert run(app, env={"PYTHONPATH": os.path.dirname(os.__file__)}).stdout == "True\n"
