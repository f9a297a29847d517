import contextlib
import io
import itertools
import os
import pty
import re
import termios
from concurrent.futures import ThreadPoolExecutor

import pytest

import runtree
from runtree import ConsoleTracer, span, trace, tracing
from tests.support import run_program


@pytest.fixture
def console():
    file = io.StringIO()
    runtree.configure(handlers=[ConsoleTracer(file)])
    return file


def heads(file):
    lines = [line for line in file.getvalue().splitlines() if line.lstrip().startswith("[")]
    return [re.sub(r"\[[\d.]+m?s\]", "[time]", line) for line in lines]


def on_a_terminal(work, columns=200):
    reader, writer = pty.openpty()
    termios.tcsetwinsize(writer, (24, columns))
    with open(writer, "w", encoding="utf-8") as file, tracing(handlers=[ConsoleTracer(file)]):
        work()
        print("END", file=file, flush=True)
        output = b""
        while not output.endswith(b"END\r\n"):
            output += os.read(reader, 4096)
    os.close(reader)
    return output.decode().removesuffix("END\r\n")


def fail_inside():
    with span("root"), contextlib.suppress(ValueError), span("child"):
        raise ValueError


def test_the_format(console, monkeypatch):
    times = itertools.accumulate([10**15, 1_000, 5_000, 2_295_000, 9_000])
    monkeypatch.setattr("runtree.model.ids.now_us", times.__next__)

    @trace(name="Model", run_type="llm")
    def model(prompt):
        yield "你好"
        yield "🙂"

    with span("Root", inputs={"k": [1]}):
        list(model("问题"))
    assert console.getvalue().splitlines() == [
        "[chain/start] [1:chain:Root] Entering Chain run with input:",
        "{",
        '  "k": [',
        "    1",
        "  ]",
        "}",
        "  [llm/start] [1:chain:Root > 2:llm:Model] Entering LLM run with input:",
        "  {",
        '    "prompt": "问题"',
        "  }",
        "  [llm/end] [1:chain:Root > 2:llm:Model] [2.30s] Exiting LLM run with output:",
        "  {",
        '    "output": "你好🙂"',
        "  }",
        "[chain/end] [1:chain:Root] [2.31s] Exiting Chain run with output:",
        "null",
    ]


@pytest.mark.parametrize(
    ("run_type", "kind", "crumb", "label"),
    [
        ("chat_model", "llm", "llm", "LLM"),
        ("prompt", "chain", "prompt", "Prompt"),
        ("parser", "chain", "parser", "Parser"),
        ("tool", "tool", "tool", "Tool"),
        ("retriever", "retriever", "retriever", "Retriever"),
        ("embedding", "embedding", "embedding", "Embedding"),
    ],
)
def test_kinds_and_labels(run_type, kind, crumb, label, console):
    with span("x", run_type=run_type):
        pass
    assert heads(console)[0] == f"[{kind}/start] [1:{crumb}:x] Entering {label} run with input:"


def test_an_error_is_a_failure_and_a_cancellation_is_not(console):
    for error in (ValueError("bad"), KeyboardInterrupt()):
        with contextlib.suppress(BaseException), span("x"):
            raise error
    assert heads(console)[1::2] == [
        "[chain/error] [1:chain:x] [time] Chain run errored with error:",
        "[chain/end] [1:chain:x] [time] Exiting Chain run (cancelled) with output:",
    ]
    assert '"type": "ValueError",\n  "message": "bad"' in console.getvalue()


def test_a_tool_shows_text_trimmed_and_arguments_by_name(console):
    trace(run_type="tool")(lambda query: "  sunny\n")("weather")
    assert '"query": "weather"' in console.getvalue()
    assert console.getvalue().endswith('output:\n"sunny"\n')


def test_secrets_are_masked(console):
    key = "sk-proj-" + "a1B2c3D4" * 6
    with contextlib.suppress(ValueError), span(f"login {key}", inputs={"text": key}):
        raise ValueError(key)
    assert "a1B2" not in console.getvalue()
    assert console.getvalue().count("[REDACTED]") == 4


def test_escapes_stay_text(console):
    text = "\x1b[2J\r\x07\x9b\u202e\n[chain/end]"
    with contextlib.suppress(ValueError), span(text, inputs={text: text}):
        raise ValueError(text)
    assert console.getvalue().replace("\n", "").isprintable()
    assert len(heads(console)) == 2


def test_large_payloads_are_shortened(console):
    trace(lambda text, items: None)("x" * 100_000, list(range(10_000)))
    lines = console.getvalue().splitlines()
    assert len(lines) < 30
    assert max(map(len, lines)) <= 120
    assert lines[2].endswith("x...")


def test_a_deep_tree_keeps_its_lines_bounded(console):
    with contextlib.ExitStack() as stack:
        for _ in range(100):
            stack.enter_context(span("s"))
    deepest = heads(console)[99]
    assert "[1:chain:s > ... > " in deepest
    assert "100:chain:s]" in deepest
    assert len(deepest) < 500


def test_threads_do_not_mix_their_entries(console):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(trace(lambda number: number), range(200)))
    assert re.fullmatch(r'(\[chain/.*:\n\{\n  "\w+": \d+\n\}\n){400}', console.getvalue())


def test_it_keeps_nothing_of_finished_runs(console):
    with span("root") as root:
        fail_inside()
        assert root.child_runs == []


def test_by_default_it_follows_standard_error():
    with tracing(handlers=[ConsoleTracer()]), contextlib.redirect_stderr(io.StringIO()) as file:
        fail_inside()
    assert len(heads(file)) == 4


@pytest.mark.parametrize(
    ("env", "is_coloured"),
    [({}, True), ({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)],
)
def test_colour_is_for_terminals(env, is_coloured, monkeypatch, console):
    monkeypatch.delenv("NO_COLOR", raising=False)
    for name, value in ({"TERM": "xterm"} | env).items():
        monkeypatch.setenv(name, value)
    output = on_a_terminal(fail_inside)
    markers = ["\x1b[32m[chain/start]", "\x1b[31m[chain/error]", "\x1b[36m[chain/end]"]
    assert all(marker in output for marker in markers) if is_coloured else "\x1b" not in output
    assert "\x1b" not in console.getvalue()


def test_payloads_fit_the_terminals_width():
    output = on_a_terminal(lambda: trace(lambda text: None)("字" * 500), columns=60)
    assert f'  "text": "{"字" * 23}...' in output.splitlines()


@pytest.mark.parametrize(("encoding", "shown"), [("gbk", "你好?"), ("ascii", "???"), ("utf-8", "你好🙂")])
def test_any_encoding_shows_what_it_can_and_no_escapes(encoding, shown, tmp_path):
    result = run_program(
        tmp_path,
        "import runtree; runtree.trace(lambda: '\\u4f60\\u597d\\U0001f642')()",
        env={"RUNTREE_VERBOSE": "1", "PYTHONIOENCODING": encoding},
        encoding=encoding,
    )
    assert f'"output": "{shown}"' in result.stderr


def test_a_closed_file_is_logged_once_and_leaks_no_run(caplog):
    file = io.StringIO()
    file.close()
    tracer = ConsoleTracer(file)
    with tracing(handlers=[tracer]):
        fail_inside()
    assert len(caplog.messages) == 1
    assert tracer.run_map == {}


@pytest.mark.parametrize("file", ["trace.log", io.BytesIO()])
def test_a_file_that_takes_no_text_is_refused_at_once(file):
    with pytest.raises(TypeError, match=r"file=.*pass an open text file"):
        ConsoleTracer(file)
