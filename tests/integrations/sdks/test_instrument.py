"""Switching the SDKs' tracing on and off."""

import inspect
import re

import anthropic
import openai

import runtree
from tests.integrations.sdks.clients import CHAT, MESSAGES, call, create, stream
from tests.mock_apis import Answer
from tests.support import run_program, run_python, shapes, write_program


def members():
    modules = [module for sdk in (openai, anthropic) for module in (sdk._base_client, sdk._streaming)]
    classes = [cls for module in modules for cls in vars(module).values() if inspect.isclass(cls)]
    # Functions alone, as pydantic and Python cache other things on a class at its first use.
    return {
        cls: {name: each for name, each in vars(cls).items() if inspect.isfunction(each)} for cls in classes
    }


async def test_a_second_call_changes_nothing_and_one_undoes_both(collector, clients):
    runtree.uninstrument()
    before = members()
    runtree.instrument()
    patched = members()
    runtree.instrument()
    assert members() == patched != before
    await call(clients, CHAT, create)
    runtree.uninstrument()
    runtree.uninstrument()
    assert members() == before
    await call(clients, CHAT, create)
    assert shapes(collector) == [CHAT.name]


async def test_methods_that_were_bound_earlier_are_traced(collector, clients):
    runtree.uninstrument()
    bound = clients.resource(MESSAGES).with_raw_response.create
    runtree.instrument()
    bound(**MESSAGES.arguments)
    assert shapes(collector) == [MESSAGES.name]


def test_async_methods_still_say_so():
    client = openai._base_client.AsyncAPIClient
    assert inspect.iscoroutinefunction(client.request)
    assert inspect.iscoroutinefunction(client._process_response)


async def test_another_librarys_wrapper_is_left_in_place(collector, clients, monkeypatch):
    client_class, seen = openai._base_client.SyncAPIClient, []
    ours = client_class.request
    runtree.uninstrument()
    monkeypatch.setattr(client_class, "request", ours.__wrapped__)  # so that the test's end puts this back
    runtree.instrument()
    ours = client_class.request
    client_class.request = lambda *args, **kwargs: seen.append(1) or ours(*args, **kwargs)
    runtree.uninstrument()
    await call(clients, CHAT, create)
    assert (seen, collector.traced_runs) == ([1], [])
    runtree.instrument()
    await call(clients, CHAT, create)
    assert (seen, shapes(collector)) == ([1, 1], [CHAT.name])
    runtree.uninstrument()


async def test_an_sdk_whose_insides_have_moved_is_left_whole(collector, clients, monkeypatch, logged):
    runtree.uninstrument()
    monkeypatch.delattr(openai.AsyncStream, "__stream__")
    before = members()[openai._base_client.SyncAPIClient]
    runtree.instrument()
    assert members()[openai._base_client.SyncAPIClient] == before
    assert ["openai._base_client is not as expected" in message for message in logged()] == [True]
    await call(clients, MESSAGES, create)
    assert shapes(collector) == [MESSAGES.name]


async def test_an_sdk_whose_method_has_gained_an_argument(collector, clients, monkeypatch):
    runtree.uninstrument()
    process = openai._base_client.BaseClient._process_response_data
    monkeypatch.setattr(
        openai._base_client.BaseClient,
        "_process_response_data",
        lambda self, novel=None, **kwargs: process(self, **kwargs),
    )
    runtree.instrument()
    await call(clients, CHAT, stream)
    runtree.uninstrument()
    assert collector.traced_runs[0].outputs["content"] == "Hello there"


async def test_a_stream_that_is_open_meanwhile_is_recorded_to_its_end(collector, server, clients):
    server.answers = [Answer(tokens=list("abcdef"))]
    events = clients.resource(CHAT).create(**CHAT.arguments, stream=True)
    next(events)
    runtree.uninstrument()
    assert len(list(events)) == 7
    assert [(run.status, run.outputs["content"]) for run in collector.traced_runs] == [("ok", "abcdef")]


async def test_anthropics_middleware(collector, server, clients):
    def count_afterwards(request, call_next):
        response = call_next(request)
        clients.resource(MESSAGES).count_tokens(model="claude-haiku-4-5", messages=[])
        return response

    server.answers = [Answer(), Answer(body={"input_tokens": 3})]
    await stream(clients.resource(MESSAGES, middleware=[count_afterwards]), MESSAGES.arguments)
    assert [(run.status, run.outputs["content"]) for run in collector.traced_runs] == [("ok", "Hello there")]


def test_it_imports_no_sdk_and_traces_one_that_is_imported_later(tmp_path, server):
    source = f"""
        import sys
        import runtree

        runtree.instrument()
        runtree.uninstrument()
        runtree.instrument()
        print({{"openai", "anthropic", "genai_prices", "httpx2"}} & sys.modules.keys())
        import anthropic

        with runtree.tracing(handlers=[collector := runtree.RunCollector()]):
            client = anthropic.Anthropic(base_url="{server.url}", api_key="none")
            client.messages.create(**{MESSAGES.arguments})
        print([run.name for run in collector.traced_runs])
    """
    result = run_program(tmp_path, source)
    assert (result.stdout, result.stderr) == ("set()\n['anthropic.messages']\n", "")


def test_the_run_command_traces_a_program_as_it_is(tmp_path, server):
    source = f"""
        import openai

        chat = openai.OpenAI(base_url="{server.url}/v1", api_key="none").chat.completions
        tools = [{{"type": "function", "function": {{"name": "look_up"}}}}]
        print(chat.create(**{CHAT.arguments}, tools=tools).choices[0].message.content)
        list(chat.create(**{CHAT.arguments}, stream=True))
        chat.create(**{CHAT.arguments | {"model": "my-own"}})
    """
    result = run_python("-m", "runtree", "run", write_program(tmp_path, source), env={"PYTHONUTF8": "1"})
    lines = re.sub(r"\b(\d+ms|\d+\.\d\ds)\b", "TIME", result.stderr).splitlines()
    assert result.stdout == "Hello there\n"
    assert lines[:2] == [
        '▸ openai.chat.completions [chat_model]  "Hi"',
        '✓ openai.chat.completions  TIME  15 tokens  $0.0000045  "Hello there"',
    ]
    assert (
        lines[-1] == "runtree: 3 runs in 3 traces, 0 errors, 30 tokens, $0.0000045 + 2 unpriced calls, TIME"
    )
