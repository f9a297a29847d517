"""The public service. It answers a question with what the search service finds."""

import os
from collections.abc import Iterator
from urllib.parse import parse_qs, urlencode, urlsplit
from urllib.request import urlopen
from wsgiref.types import StartResponse, WSGIEnvironment

import runtree

SEARCH_URL = os.environ["SEARCH_URL"]

runtree.propagate([urlsplit(SEARCH_URL).netloc], metadata=["tenant"])


@runtree.trace(run_type="tool")
def fetch(question: str) -> str:
    with urlopen(f"{SEARCH_URL}/?{urlencode({'q': question})}") as response:
        return response.read().decode()


@runtree.trace(run_type="llm")
def reply(fact: str) -> Iterator[str]:
    """Stands for a model, so that the example needs no key."""
    for word in fact.split():
        yield f"{word} "


@runtree.trace
def answer(question: str) -> Iterator[str]:
    yield from reply(fetch(question))


def handle(environ: WSGIEnvironment, start_response: StartResponse) -> Iterator[bytes]:
    query = parse_qs(environ["QUERY_STRING"])
    with runtree.tracing(metadata={"tenant": query["tenant"][0]}):
        words = answer(query["q"][0])
    start_response("200 OK", [("Content-Type", "text/plain; charset=utf-8")])
    return (word.encode() for word in words)


# Anyone can call it, so only the ids in their headers count.
app = runtree.WSGIMiddleware(handle)
