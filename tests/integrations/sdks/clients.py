"""The real SDKs' clients, and each way of making a call with them."""

import inspect
import ssl
from contextlib import asynccontextmanager
from typing import NamedTuple

import anthropic
import httpx2
import openai

QUESTION = [{"role": "user", "content": "Hi"}]
_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # loading certificates would take most of each test's time


class Endpoint(NamedTuple):
    sdk: str
    path: str
    arguments: dict
    name: str
    finish_reason: str
    stream_arguments: dict = {}  # noqa: RUF012


_WITH_USAGE = {"stream_options": {"include_usage": True}}
_CLAUDE = {"model": "claude-haiku-4-5", "max_tokens": 50, "messages": QUESTION}
_GPT = {"model": "gpt-4o-mini"}
CHAT = Endpoint(
    "openai",
    "chat.completions",
    _GPT | {"messages": QUESTION},
    "openai.chat.completions",
    "stop",
    _WITH_USAGE,
)
RESPONSES = Endpoint("openai", "responses", _GPT | {"input": "Hi"}, "openai.responses", "completed")
MESSAGES = Endpoint("anthropic", "messages", _CLAUDE, "anthropic.messages", "end_turn")
BETA_MESSAGES = MESSAGES._replace(path="beta.messages")
COMPLETIONS = Endpoint(
    "openai",
    "completions",
    {"model": "gpt-3.5-turbo-instruct", "prompt": "Hi"},
    "openai.completions",
    "stop",
    _WITH_USAGE,
)
CHAT_ENDPOINTS = [CHAT, RESPONSES, MESSAGES, BETA_MESSAGES]


class Clients:
    def __init__(self, url):
        self.url = url
        self._made = []

    def client(self, sdk, is_async=False, **options):
        module, name = (openai, "OpenAI") if sdk == "openai" else (anthropic, "Anthropic")
        defaults = {
            "base_url": f"{self.url}/v1" if sdk == "openai" else self.url,
            "api_key": "none",
            "max_retries": 0,
            "http_client": (httpx2.AsyncClient if is_async else httpx2.Client)(verify=_TLS, trust_env=False),
        }
        self._made.append(getattr(module, "Async" * is_async + name)(**defaults | options))
        return self._made[-1]

    def resource(self, endpoint, is_async=False, **options):
        resource = self.client(endpoint.sdk, is_async, **options)
        for name in endpoint.path.split("."):
            resource = getattr(resource, name)
        return resource

    async def close(self):
        for client in self._made:
            await settled(client.close())


async def settled(value):
    return await value if inspect.isawaitable(value) else value


@asynccontextmanager
async def entered(manager):
    if hasattr(manager, "__aenter__"):
        async with manager as value:
            yield value
    else:
        with manager as value:
            yield value


async def taken(items, count=None):
    """The first `count` items, or all of them."""
    found, is_async = [], hasattr(items, "__anext__")
    while len(found) != count:
        item = await anext(items, None) if is_async else next(items, None)
        if item is None:
            break
        found.append(item)
    return found


async def create(resource, arguments, count=None):
    return await settled(resource.create(**arguments))


async def parse(resource, arguments, count=None):
    return await settled(resource.parse(**arguments))


async def raw(resource, arguments, count=None):
    return await settled((await settled(resource.with_raw_response.create(**arguments))).parse())


async def raw_unparsed(resource, arguments, count=None):
    return (await settled(resource.with_raw_response.create(**arguments))).http_response.json()


async def lazy_raw(resource, arguments, count=None):
    async with entered(resource.with_streaming_response.create(**arguments)) as response:
        return await settled(response.parse())


async def stream(resource, arguments, count=None):
    async with entered(await settled(resource.create(**arguments, stream=True))) as events:
        return await taken(events, count)


async def helper(resource, arguments, count=None):
    async with entered(resource.stream(**arguments)) as events:
        return await taken(events, count)


async def raw_stream(resource, arguments, count=None):
    async with entered(await raw(resource, arguments | {"stream": True})) as events:
        return await taken(events, count)


async def lazy_raw_stream(resource, arguments, count=None):
    async with entered(resource.with_streaming_response.create(**arguments, stream=True)) as response:
        return await taken(await settled(response.parse()), count)


async def lines(resource, arguments, count=None):
    async with entered(resource.with_streaming_response.create(**arguments, stream=True)) as response:
        found, source = [], response.iter_lines()
        while len(found) != count and (line := await taken(source, 1)):
            found += [text for text in line if text.startswith("data:")]
        return found


WHOLE_WAYS = [create, parse, raw, raw_unparsed, lazy_raw]
STREAM_WAYS = [stream, helper, raw_stream, lazy_raw_stream, lines]


def call(clients, endpoint, way, is_async=False, count=None, **arguments):
    defaults = endpoint.arguments | (endpoint.stream_arguments if way in STREAM_WAYS else {})
    return way(clients.resource(endpoint, is_async), defaults | arguments, count)


def label(value):
    if isinstance(value, bool):
        return "async" if value else "sync"
    return value.path if isinstance(value, Endpoint) else getattr(value, "__name__", None)
