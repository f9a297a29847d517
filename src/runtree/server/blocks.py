"""A tree in blocks of runs, so that a page which follows a large trace is sent only those that changed."""

from collections.abc import Iterator

from msgspec import Struct, field
from starlette.requests import Request
from starlette.responses import Response
from xxhash import xxh3_64_hexdigest

from runtree.server.operations import Operations, Options, options_of
from runtree.server.queries import answer, trace_id_in, visible_tree
from runtree.server.routing import access_of
from runtree.store.base import Store
from runtree.store.results import Feedback, RunRow, Trace
from runtree.wire.records import encode

OPERATIONS = Operations()

_USUAL_BLOCK_RUNS = 128


class BlocksOptions(Options):
    have: list[str] = field(default_factory=list)


class Block(Struct, omit_defaults=True):
    digest: str
    runs: list[RunRow] | None = None  # left out where the caller has them


class TreeBlocks(Struct):
    trace: Trace
    blocks: list[Block]
    feedback: list[Feedback]


@OPERATIONS.add(
    "GET",
    "/api/traces/{trace_id}/blocks",
    "A trace's runs in blocks, without the runs of those whose digests are given",
    reply=TreeBlocks,
    options=BlocksOptions,
)
async def get_blocks(request: Request) -> Response:
    trace_id, have = trace_id_in(request), set(options_of(request, BlocksOptions).have)

    def in_blocks(store: Store) -> TreeBlocks:
        tree, blocks = visible_tree(store, access_of(request), trace_id), []
        for runs in _split(tree.runs):
            digest = xxh3_64_hexdigest(encode(runs))
            blocks.append(Block(digest, None if digest in have else runs))
        return TreeBlocks(tree.trace, blocks, tree.feedback)

    return await answer(request, in_blocks)


def _split(runs: list[RunRow]) -> Iterator[list[RunRow]]:
    """A block ends where an id says so, and so a new run leaves the other blocks as they were."""
    start = 0
    for end, run in enumerate(runs, 1):
        if end == len(runs) or int(run.span_id, 16) % _USUAL_BLOCK_RUNS == 0:
            yield runs[start:end]
            start = end
