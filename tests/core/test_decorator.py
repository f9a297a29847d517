import asyncio
import functools
import gc
import inspect
import pickle
import random
import sys
import warnings

import pytest

import runtree
from runtree import trace
from tests.core.recording import aleaf, leaf
from tests.support import ROOT, run_python, shapes, write_program


def plain(a, b=2, *, c: int = 3) -> int:
    """Its docstring."""
    return a


async def coroutine(a, b=2, *, c: int = 3):
    return a


def generator(a, b=2, *, c: int = 3):
    yield a


async def async_generator(a, b=2, *, c: int = 3):
    yield a


each_kind = pytest.mark.parametrize("function", [plain, coroutine, generator, async_generator])


async def outcome(result):
    if inspect.isasyncgen(result):
        return [chunk async for chunk in result]
    if inspect.isgenerator(result):
        return list(result)
    return await result if inspect.iscoroutine(result) else result


def passing_through(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


@each_kind
def test_introspection_sees_the_original(function):
    traced = trace(function)
    for check in (
        inspect.isfunction,
        inspect.iscoroutinefunction,
        inspect.isgeneratorfunction,
        inspect.isasyncgenfunction,
        inspect.signature,
        inspect.getdoc,
        inspect.getsource,
        inspect.get_annotations,
    ):
        assert check(traced) == check(function)
    assert (traced.__module__, traced.__qualname__) == (function.__module__, function.__qualname__)


@each_kind
async def test_the_result_has_the_same_type_name_and_value(function, any_mode):
    expected, result = function(1), trace(function)(1)
    assert type(result) is type(expected)
    assert getattr(result, "__qualname__", None) == getattr(expected, "__qualname__", None)
    assert await outcome(result) == await outcome(expected)


@each_kind
@pytest.mark.parametrize(("args", "kwargs"), [((), {}), ((1, 2, 3), {}), ((1,), {"a": 1}), ((1,), {"z": 1})])
def test_wrong_arguments_raise_pythons_own_error_at_the_call(function, args, kwargs, any_mode):
    with pytest.raises(TypeError) as expected:
        function(*args, **kwargs)
    with pytest.raises(TypeError) as raised:
        trace(function)(*args, **kwargs)
    assert str(raised.value) == str(expected.value)


async def test_wrong_arguments_still_raise_after_right_ones():
    @trace
    async def pair(a, b):
        return a, b

    assert [await pair(1, 2), await pair(1, b=2), await pair(1, 2)] == [(1, 2)] * 3
    for args, kwargs in [((1,), {}), ((1, 2), {"b": 2}), ((1, 2, 3), {})]:
        with pytest.raises(TypeError):
            pair(*args, **kwargs)


def test_static_types_are_kept(tmp_path):
    program = write_program(
        tmp_path,
        """
        from collections.abc import AsyncIterator, Coroutine, Generator
        from typing import Any, assert_type

        import runtree

        @runtree.trace
        def same[T](value: T, *, times: int = 1) -> T:
            return value

        @runtree.trace(run_type="tool")
        async def search(query: str) -> list[str]:
            return [query]

        @runtree.trace(name="talk")
        def talk() -> Generator[str, int, bool]:
            yield "a"
            return True

        class Model:
            @runtree.trace
            async def tokens(self, prompt: str) -> AsyncIterator[str]:
                yield prompt

            @classmethod
            @runtree.trace
            def load(cls, name: str) -> int:
                return 1

        assert_type(same(1.5), float)
        pending = assert_type(search("q"), Coroutine[Any, Any, list[str]])
        assert_type(talk(), Generator[str, int, bool])
        assert_type(Model().tokens("p"), AsyncIterator[str])
        assert_type(Model.load("m"), int)
        assert_type(runtree.bind(same)("text"), str)
        with runtree.span("block") as run:
            assert_type(run, runtree.Run)

        # Strict mode refuses an ignore that hides nothing.
        same(1, times="2")  # type: ignore[arg-type]
        Model().tokens()  # type: ignore[call-arg]
        runtree.trace(run_type="nope")  # type: ignore[call-overload]
        """,
    )
    result = run_python(
        *("-m", "mypy", "--strict", "--follow-imports=silent", "--cache-dir", tmp_path / "cache", program),
        env={"MYPYPATH": str(ROOT / "src")},
        cwd=tmp_path,
        check=False,
    )
    assert result.stdout.startswith("Success"), result.stdout + result.stderr


def test_annotations_are_not_evaluated(collector):
    @trace
    def early(value: DefinedLater):  # noqa: F821
        return value

    assert early(1) == 1
    assert collector.traced_runs[0].inputs == {"value": 1}


@each_kind
async def test_inputs_are_named_with_their_defaults(function, collector):
    await outcome(trace(function)(1, c=5))
    [run] = collector.traced_runs
    assert (run.name, run.run_type, run.status) == (function.__name__, "chain", "ok")
    assert (run.inputs, run.outputs) == ({"a": 1, "b": 2, "c": 5}, {"output": 1})


def test_variadic_arguments(collector):
    trace(lambda first, /, *rest, **options: None)(1, 2, 3, colour="red")
    assert collector.traced_runs[0].inputs == {"first": 1, "rest": [2, 3], "colour": "red"}


@pytest.mark.parametrize(
    ("hide", "inputs"),
    [
        (["user"], {"query": "q", "rest": [1], "limit": 5, "tenant": "t"}),
        (["rest", "limit"], {"query": "q", "user": "ann", "tenant": "t"}),
        (["tenant"], {"query": "q", "user": "ann", "rest": "<left out: 1 unnamed>", "limit": 5}),
        (["options"], {"query": "q", "user": "ann", "rest": [1], "limit": 5}),
    ],
)
def test_hidden_arguments_reach_the_function_but_not_the_run(hide, inputs, collector):
    seen = []

    @trace(hide=hide)
    def search(query, user, *rest, limit=3, **options):
        seen.append((query, user, rest, limit, options))

    search("q", "ann", 1, limit=5, tenant="t")
    assert seen == [("q", "ann", (1,), 5, {"tenant": "t"})]
    assert collector.traced_runs[0].inputs == inputs


def test_options_are_recorded(collector):
    trace(name="search", run_type="tool", tags=["web"], metadata={"k": 3})(lambda: {"hits": 2})()
    [run] = collector.traced_runs
    assert (run.name, run.run_type, run.tags, run.metadata) == ("search", "tool", ["web"], {"k": 3})
    assert run.outputs == {"hits": 2}


def test_inputs_are_as_they_were_at_the_call(collector):
    trace(lambda messages: messages.append("later"))(["first"])
    assert collector.traced_runs[0].inputs == {"messages": ["first"]}


def test_an_exception_passes_unchanged_and_is_marked_where_it_began(collector):
    error = KeyError("lost")

    @trace
    def inner():
        raise error

    with pytest.raises(KeyError) as raised:
        trace(lambda: inner())()
    assert raised.value is error
    assert error.__context__ is None
    assert [(run.error["type"], run.error["origin"]) for run in collector.find(status="error")] == [
        ("KeyError", False),
        ("KeyError", True),
    ]


class Service:
    @trace
    def method(self, x):
        return x

    @trace
    @classmethod
    def outside_class(cls, x):
        return cls

    @classmethod
    @trace
    def inside_class(cls, x):
        return cls

    @trace
    @staticmethod
    def outside_static(x):
        return x

    @staticmethod
    @trace
    def inside_static(x):
        return x

    @trace
    async def tokens(self, x):
        yield x

    @property
    @trace
    def size(self):
        return 7


class Derived(Service):
    pass


async def test_methods_bind_as_usual_and_leave_out_self(collector):
    service = Derived()
    assert service.method(1) == Service.method(service, x=1) == 1
    assert service.outside_class(1) is Derived.inside_class(1) is Derived
    assert service.outside_static(1) == service.inside_static(1) == 1
    assert await outcome(service.tokens(1)) == [1]
    assert [run.inputs for run in collector.traced_runs] == [{"x": 1}] * 7
    assert inspect.isasyncgenfunction(service.tokens)
    assert service.size == 7


@each_kind
async def test_partials_and_callable_objects_keep_their_kind(function, collector):
    thing = type("Thing", (), {"__call__": staticmethod(function)})()
    expected = await outcome(function(1))
    for target in (functools.partial(function, b=9), thing, functools.partial(thing, b=9)):
        traced = trace(target)
        assert inspect.iscoroutinefunction(traced) == inspect.iscoroutinefunction(function)
        assert await outcome(traced(1)) == expected
    assert [(run.name, run.inputs["b"], run.outputs) for run in collector.traced_runs] == [
        (function.__name__, 9, {"output": 1}),
        ("Thing", 2, {"output": 1}),
        ("Thing", 9, {"output": 1}),
    ]


async def test_an_async_callable_object_starts_its_run_when_awaited(hooks):
    class Model:
        async def __call__(self, prompt):
            return prompt

    pending = trace(Model())("p")
    assert hooks.calls == []
    assert await pending == "p"
    assert hooks.calls == [("start", "Model"), ("ok", "Model")]


@each_kind
async def test_what_did_not_bind_in_a_class_still_does_not(function, any_mode):
    thing = type("Thing", (), {"__call__": staticmethod(function)})()

    class App:
        model = trace(thing)
        twice = trace(model)
        method = trace(Service().method)
        builtin = trace(abs)

    assert await outcome(App().model(1)) == await outcome(App().twice(1)) == await outcome(function(1))
    assert App().method(1) == App().builtin(-1) == 1
    assert inspect.signature(App().model) == inspect.signature(thing)


def test_builtins_and_bound_methods(collector):
    assert trace(max)(1, 2) == 2
    assert trace("a b".split)() == ["a", "b"]
    assert collector.traced_runs[0].inputs == {"args": [1, 2]}


def test_a_cache_keeps_its_methods(any_mode):
    cached = trace(functools.cache(plain))
    cached(1)
    cached(1)
    assert cached.cache_info().hits == 1
    cached.cache_clear()
    assert cached.cache_info().currsize == 0


@each_kind
async def test_tracing_twice_nests(function, collector):
    await outcome(trace(name="outer")(trace(function))(1))
    assert shapes(collector) == [("outer", [function.__name__])]


@each_kind
async def test_a_run_follows_through_another_decorator(function, collector):
    await outcome(trace(passing_through(trace(name="inner")(function)))(1))
    [run] = collector.traced_runs
    assert shapes(collector) == [(function.__name__, ["inner"])]
    assert (run.inputs["a"], run.outputs) == (1, {"output": 1})


@pytest.mark.parametrize("function", [coroutine, generator, async_generator])
async def test_a_followed_result_that_never_starts_still_ends_its_run(function, hooks):
    result = trace(passing_through(function))(1)
    if inspect.isasyncgen(result):
        await result.aclose()
    else:
        result.close()
    del result
    assert hooks.calls == [("start", function.__name__), ("cancelled", function.__name__)]


@pytest.mark.parametrize("wrap", [trace, lambda function: trace(passing_through(function))])
async def test_a_task_cancelled_before_it_starts_gives_no_warning(wrap, hooks):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        task = asyncio.create_task(wrap(coroutine)(1))
        task.cancel()
        await asyncio.wait([task])
        del task
        gc.collect()
    assert caught == []
    assert [phase for phase, _ in hooks.calls] in ([], ["start", "cancelled"])


@pytest.mark.parametrize("wrap", [trace, lambda function: trace(passing_through(function))])
def test_a_forgotten_await_warns_once_by_name(wrap, any_mode):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        wrap(coroutine)(1)
    assert [str(warning.message) for warning in caught] == ["coroutine 'coroutine' was never awaited"]


@pytest.mark.parametrize("traced", [leaf, aleaf, Service.method, Service.tokens, Service.inside_static])
def test_traced_functions_pickle_by_name(traced):
    assert pickle.loads(pickle.dumps(traced)) is traced


def test_the_programs_seeded_random_numbers_stay_the_same(collector):
    def draw(call):
        random.seed(7)
        return [call(random.random()) for _ in range(3)]

    assert draw(leaf) == draw(leaf) == draw(float)
    assert len({run.id for run in collector.traced_runs}) == 6


def test_deep_recursion_is_recorded_whole(collector):
    @trace
    def down(levels):
        return levels and down(levels - 1) + 1

    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(20_000)
    try:
        assert down(3_000) == 3_000
    finally:
        sys.setrecursionlimit(limit)
    assert len(collector.find("down", status="ok")) == 3_001


@pytest.mark.parametrize("offset", range(3))
def test_runaway_recursion_raises_as_usual_and_every_run_ends(offset, collector):
    @trace
    def forever():
        forever()

    def below(frames):
        return below(frames - 1) if frames else forever()

    with pytest.raises(RecursionError):
        below(offset)
    assert collector.run_map == {}
    assert {run.error["type"] for run in collector.find()} == {"RecursionError"}
    assert runtree.current_run() is None
