"""Undoes a request's Content-Encoding, stopping at the limit however far the body would expand."""

import gzip
import zlib
from collections.abc import Iterator
from compression import zstd
from functools import partial
from io import BytesIO

from starlette.exceptions import HTTPException

from runtree.model.limits import MIB
from runtree.model.options import shown


def expanding(body: bytes, encoding: str) -> Iterator[bytes]:
    """The plain body, a piece at a time."""
    try:
        match encoding:
            case "zstd":
                yield from iter(partial(zstd.ZstdFile(BytesIO(body)).read, MIB), b"")
            case "gzip" | "x-gzip":
                yield from iter(partial(gzip.GzipFile(fileobj=BytesIO(body)).read, MIB), b"")
            case "deflate":
                yield from _inflating(body)
            case _:
                raise HTTPException(
                    415, f"Content-Encoding {shown(encoding)} is not supported; use zstd, gzip or deflate"
                )
    except (EOFError, OSError, zlib.error, zstd.ZstdError) as error:
        raise HTTPException(400, f"the body is not valid {encoding}: {error}") from None


def _inflating(body: bytes) -> Iterator[bytes]:
    # Some clients leave out zlib's header, which ends in a checksum of itself.
    has_header = body[0] & 0x0F == zlib.DEFLATED and int.from_bytes(body[:2]) % 31 == 0
    inflater = zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
    while piece := inflater.decompress(body, 4 * MIB):
        yield piece
        body = inflater.unconsumed_tail
    if not inflater.eof:
        raise EOFError("it ends too soon")
