import asyncio
import gc
import itertools
import weakref

import pytest

import runtree
from runtree import configure, span, trace, tracing
from tests.core.recording import leaf
from tests.support import run_program, shapes


def test_configure_replaces_what_it_is_given_and_keeps_the_rest():
    first, second = runtree.RunCollector(), runtree.RunCollector()
    configure(handlers=[first], redact=lambda text: text.replace("Ann", "?"))
    leaf("Ann")
    configure(handlers=[second])
    leaf("Ann")
    configure(redact=True)
    leaf("Ann")
    configure(handlers=[])
    leaf("Ann")
    assert [run.inputs["value"] for run in first.traced_runs] == ["?"]
    assert [run.inputs["value"] for run in second.traced_runs] == ["?", "Ann"]


def test_a_run_ends_with_the_handlers_that_heard_it_start(collector):
    later = runtree.RunCollector()
    with span("root"):
        configure(handlers=[later])
        leaf()
    assert [run.name for run in collector.traced_runs] == ["root"]
    assert shapes(later) == ["leaf"]


def test_a_refused_call_changes_nothing(collector):
    with pytest.raises(TypeError):
        configure(handlers=[], project="")
    leaf()
    assert shapes(collector) == ["leaf"]


def test_a_detached_handler_is_let_go():
    handler = runtree.RunCollector()
    alive = weakref.ref(handler)
    configure(handlers=[handler])
    leaf()
    configure(handlers=[])
    del handler
    gc.collect()
    assert alive() is None


def test_the_configured_project_beats_the_environments(tmp_path):
    result = run_program(
        tmp_path,
        """
        import runtree

        for options in {"handlers": [runtree.RunCollector()]}, {"project": "configured"}:
            runtree.configure(**options)
            with runtree.span("root") as run:
                print(run.project)
        """,
        env={"RUNTREE_PROJECT": "environment"},
    )
    assert result.stdout.split() == ["environment", "configured"]


async def async_rule(text):
    return text


@pytest.mark.parametrize(
    ("call", "value", "remedy"),
    [
        (lambda: trace("search"), "'search'", "trace(name='search')"),
        (lambda: trace(dict), "dict", "on a function or method"),
        (lambda: trace(property(abs)), "property", "on a function or method"),
        (lambda: trace(name=""), "name=''", "pass a string"),
        (lambda: trace(run_type="agent"), "run_type='agent'", "use one of chain, llm"),
        (lambda: trace(tags="web"), "tags='web'", "tags=['web']"),
        (lambda: trace(tags=[1]), "tags=[1]", "list of strings"),
        (lambda: trace(metadata=[1]), "metadata=[1]", "pass a dict"),
        (lambda: trace(hide="user"), "hide='user'", "hide=['user']"),
        (lambda: trace(hide=["usr"])(lambda user: None), "hide=['usr']", "it has ['user']"),
        (lambda: span(3), "name=3", "pass a string"),
        (lambda: span("a", run_type="LLM"), "run_type='LLM'", "use one of"),
        (lambda: span("a", tags="t"), "tags='t'", "pass a list"),
        (lambda: span("a", metadata="m"), "metadata='m'", "pass a dict"),
        (lambda: tracing(handlers=runtree.RunCollector()), "RunCollector", "handlers=[handler]"),
        (lambda: tracing(handlers=[runtree.RunCollector]), "RunCollector is a class", "RunCollector()"),
        (lambda: tracing(handlers=[print]), "print", "subclass runtree.CallbackHandler"),
        (lambda: tracing(enabled="no"), "enabled='no'", "True or False"),
        (lambda: tracing(project=1), "project=1", "pass a string"),
        (lambda: tracing(thread_id=[]), "thread_id=[]", "a string, a number or a UUID"),
        (lambda: tracing(user_id=""), "user_id=''", "a string, a number or a UUID"),
        (lambda: tracing(redact="email"), "redact='email'", "from text to text"),
        (lambda: tracing(redact=async_rule), "async_rule", "plain function"),
        (lambda: configure(handlers="console"), "handlers='console'", "handlers=[handler]"),
        (lambda: configure(redact=0), "redact=0", "or False"),
        (lambda: configure(project=""), "project=''", "not empty"),
        (lambda: runtree.bind(None), "None", "without calling it"),
        (lambda: runtree.event({"done": 3}), "{'done': 3}", "pass a string"),
        (lambda: runtree.flush(-1), "timeout=-1", "seconds from 0 up"),
        (lambda: asyncio.run(runtree.aflush("1")), "timeout='1'", "seconds from 0 up"),
    ],
    ids=itertools.count(),
)
def test_a_wrong_option_names_the_value_and_the_remedy(call, value, remedy):
    with pytest.raises((TypeError, ValueError)) as raised:
        call()
    assert value in str(raised.value)
    assert remedy in str(raised.value)
