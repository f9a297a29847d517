import asyncio
import contextlib

import pytest

import runtree
from runtree.model import limits
from runtree.model.errors import status_of
from tests.model.helpers import run_of


@runtree.trace
def fail(error):
    raise error


def failed(function, *args):
    def call():
        with contextlib.suppress(Exception):
            function(*args)

    return run_of(call)


def origins(root):
    return [run.name for _, run in root.walk() if run.error and run.error.origin]


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (ValueError(), "error"),
        (KeyboardInterrupt(), "cancelled"),
        (asyncio.CancelledError(), "cancelled"),
        (type("Stopped", (Exception,), {"ls_run_status": "cancelled"})(), "cancelled"),
        (type("Paused", (Exception,), {"ls_run_status": "interrupted"})("why"), "interrupted"),
        (type("Other", (Exception,), {"ls_run_status": "ok"})(), "error"),
        (SystemExit(0), "ok"),
        (SystemExit(2), "error"),
        (BaseExceptionGroup("", [GeneratorExit(), SystemExit()]), "cancelled"),
        (BaseExceptionGroup("", [GeneratorExit(), ValueError()]), "error"),
    ],
)
def test_what_counts_as_a_failure(error, status):
    assert status_of(error) == status


class Worded(Exception):
    def __str__(self):
        return "its own words"


@pytest.mark.parametrize(
    "error",
    [
        ValueError(),
        ValueError("坏了"),
        ValueError("a", 1, {"b": None}),
        KeyError("a"),
        FileNotFoundError(2, "No such file", "a.txt"),
        OSError(18, "Across devices", "a", None, "b"),
        OSError(5, "Broken"),
        OSError("plain"),
        ImportError("no module", name="a"),
        SyntaxError("bad", ("a.py", 1, 1, "x")),
        AttributeError("no such", name="a"),
        RuntimeError(Worded()),
        Worded(),
    ],
)
def test_the_message_is_the_exceptions_own(error):
    recorded = failed(fail, error).error
    assert (recorded.type, recorded.message) == (type(error).__name__, str(error))


def test_describing_an_error_calls_nothing_on_the_programs_objects():
    class Rows(Exception):
        def __repr__(self):
            pytest.fail("shown")

        __bool__ = __len__ = __repr__

    class Result:
        __repr__ = Rows.__repr__

    error = KeyError(Result())
    error.__cause__ = Rows("cause")
    recorded = failed(fail, error).error
    assert recorded.message.endswith("Result>'")
    assert "Rows: cause" in recorded.traceback


@pytest.mark.parametrize(
    "make",
    [
        *(OSError, ImportError, SyntaxError, AttributeError, NameError, StopIteration),
        lambda value: OSError(5, value),
        lambda value: OSError(value, "a"),
        lambda value: OSError(5, None, value),
        lambda value: FileNotFoundError(2, "a", "b", None, value),
    ],
    ids=range(10),
)
def test_a_built_in_error_does_not_format_the_programs_objects(make):
    class Rows:
        def __repr__(self):
            pytest.fail("shown")

    assert "Rows>" in failed(fail, make(Rows())).error.message


def test_an_error_whose_str_raises_is_still_recorded():
    class Broken(Exception):
        __str__ = None

    assert failed(fail, Broken()).error.message.endswith("Broken>")


def test_the_traceback_has_the_programs_frames_causes_and_members():
    @runtree.trace
    def wrap():
        try:
            fail(ValueError("inner"))
        except ValueError as error:
            raise ExceptionGroup("outer", [KeyError("member")]) from error

    text = failed(wrap).error.traceback
    parts = ["in fail", "ValueError: inner", "That caused", "ExceptionGroup: outer", "KeyError: 'member'"]
    assert sorted(parts, key=text.index) == parts
    assert "decorator.py" not in text


def test_a_long_traceback_keeps_its_innermost_frames():
    def descend(levels):
        return descend(levels - 1) if levels else 1 / 0

    text = failed(runtree.trace(descend), 99).error.traceback
    assert f"<cut: {100 - limits.TRACEBACK_FRAMES} outer frames>" in text
    assert text.endswith("ZeroDivisionError: division by zero\n")


def test_an_error_begins_in_one_run_only():
    def blocks():
        with runtree.span("outer"), runtree.span("inner"):
            fail(ValueError())

    def bare_blocks():
        with runtree.span("outer"), runtree.span("inner"):
            raise ValueError

    assert origins(failed(blocks)) == ["fail"]
    assert origins(failed(bare_blocks)) == ["inner"]


def test_a_new_error_after_a_caught_one_begins_anew():
    @runtree.trace
    def translate():
        with contextlib.suppress(ValueError):
            fail(ValueError())
        raise KeyError

    assert origins(failed(translate)) == ["translate", "fail"]


def test_an_error_from_upstream_does_not_begin_in_its_reader():
    @runtree.trace
    def source():
        yield 1 / 0

    @runtree.trace
    def reader(numbers):
        yield from numbers

    assert origins(failed(runtree.trace(lambda: list(reader(source()))))) == ["source"]


async def test_parallel_runs_that_fail_on_the_same_line_are_each_an_origin(collector):
    @runtree.trace
    async def call():
        await asyncio.sleep(0)
        raise ValueError

    async def attempt():
        with contextlib.suppress(ValueError):
            await call()

    with runtree.span("root") as root:
        await asyncio.gather(*(attempt() for _ in range(20)))
    assert origins(root) == ["call"] * 20


async def test_a_task_groups_errors_begin_in_its_tasks(collector):
    @runtree.trace
    async def call():
        raise ValueError

    with contextlib.suppress(ExceptionGroup), runtree.span("root") as root:
        async with asyncio.TaskGroup() as group:
            group.create_task(call())
    assert (root.status, origins(root)) == ("error", ["call"])
