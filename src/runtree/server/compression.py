"""Undoes a request's Content-Encoding, stopping at the limit however far the body would expand."""

import zlib
from collections.abc import Callable
from compression import zstd
from typing import Any

from starlette.exceptions import HTTPException

from runtree.model.options import shown
from runtree.server import limits


def decompress(body: bytes, encoding: str) -> bytes:
    if encoding not in _DECOMPRESSORS:
        raise HTTPException(
            415, f"Content-Encoding {shown(encoding)} is not supported; use zstd, gzip or deflate"
        )
    frames: list[bytes] = []
    size = 0
    try:
        while body:
            if len(frames) == limits.FRAMES:
                raise EOFError(f"it has more than {limits.FRAMES} frames")
            decompressor = _DECOMPRESSORS[encoding](body)
            frames.append(decompressor.decompress(body, limits.BODY_BYTES + 1 - size))
            size += len(frames[-1])
            limits.check_size(size, "the decompressed body")
            if not decompressor.eof:
                raise EOFError("it ends too soon")
            body = decompressor.unused_data
    except (EOFError, zlib.error, zstd.ZstdError) as error:
        raise HTTPException(400, f"the body is not valid {encoding}: {error}") from None
    return b"".join(frames)


def _inflater(body: bytes) -> Any:
    # Some clients leave out zlib's header, which ends in a checksum of itself.
    has_header = body[0] & 0x0F == zlib.DEFLATED and int.from_bytes(body[:2]) % 31 == 0
    return zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)


_DECOMPRESSORS: dict[str, Callable[[bytes], Any]] = {
    "zstd": lambda body: zstd.ZstdDecompressor(),
    **dict.fromkeys(("gzip", "x-gzip"), lambda body: zlib.decompressobj(zlib.MAX_WBITS | 16)),
    "deflate": _inflater,
}
