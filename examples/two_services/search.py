"""The internal service. It finds the fact that shares the most words with a question."""

from urllib.parse import parse_qs
from wsgiref.types import StartResponse, WSGIEnvironment

import runtree

FACTS = ["Green tea steeps for two minutes.", "Orders ship on Fridays."]


@runtree.trace
def rank(question: str) -> list[str]:
    words = set(question.lower().split())
    return sorted(FACTS, key=lambda fact: -len(words & set(fact.lower().split())))


@runtree.trace(run_type="retriever")
def search(question: str) -> list[str]:
    return rank(question)[:1]


def handle(environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
    [fact] = search(parse_qs(environ["QUERY_STRING"])["q"][0])
    start_response("200 OK", [("Content-Type", "text/plain; charset=utf-8")])
    return [fact.encode()]


# Only the front service calls it, so its metadata and sampling decision count too.
app = runtree.WSGIMiddleware(handle, trust=True)
