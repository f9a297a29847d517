"""The viewer's built files, and the page around them: served, or saved with one trace inside."""

import gzip
import hashlib
import re
from base64 import b64encode
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from runtree.store.base import Store
from runtree.store.results import Tree

SAVED_VERSION = 1

_FOLDER = Path(__file__).with_name("static")
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".woff2": "font/woff2"}
# An image can come only from within a trace's own text, and no text can become markup.
_POLICY = (
    "default-src 'none'; img-src data:; base-uri 'none'; form-action 'none'; "
    "require-trusted-types-for 'script'"
)
SERVED_POLICY = (
    f"{_POLICY}; script-src 'self'; style-src 'self'; font-src 'self'; connect-src 'self'; "
    "frame-ancestors 'self'"
)
_ICON = quote(
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">'
    '<rect width="24" height="24" rx="6" fill="#4f46e5"/>'
    '<path d="M6 7h12M9 12h6M12 17h6" stroke="#fff" stroke-width="2.5" stroke-linecap="round"/></svg>'
)


class Asset(NamedTuple):
    media_type: str
    plain: bytes
    gzipped: bytes | None


class Build(NamedTuple):
    version: str  # changes with any of the files
    assets: dict[str, Asset]


def build() -> Build:
    """Read again after a rebuild or an upgrade."""
    return _read_build((_FOLDER / "viewer.js").stat().st_mtime_ns)


def served_page(way_to_root: str) -> bytes:
    """Its addresses are relative, so that it works under any prefix, even one that a proxy strips."""
    assets = f"{way_to_root}assets/{build().version}"
    return _page(
        f'<link rel="stylesheet" href="{assets}/style.css">\n'
        f'<script type="module" src="{assets}/viewer.js"></script>'
    )


def saved_page(store: Store, tree: Tree) -> bytes:
    """One file that shows the whole trace, and may fetch nothing."""
    assets, trace_id = build().assets, tree.trace.trace_id
    style = re.sub(
        r"\./([\w-]+\.woff2)",
        lambda font: f"data:font/woff2;base64,{b64encode(assets[font[1]].plain).decode()}",
        assets["style.css"].plain.decode(),
    )
    # HTML gives these a meaning even inside a script's strings.
    script = re.sub(r"(?i)<(?=!--|/script)", r"\\x3c", assets["viewer.js"].plain.decode())
    saved = {
        "version": SAVED_VERSION,
        "tree": tree,
        "runs": store.bodies(trace_id),
        "texts": store.texts(trace_id),
    }
    data = msgspec.json.encode(saved).decode().replace("<", "\\u003c")
    policy = f"{_POLICY}; script-src {_allowing(script)}; style-src {_allowing(style)}; font-src data:"
    return _page(
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        f"<style>{style}</style>\n"
        f'<script type="application/json" id="runtree-saved">{data}</script>\n'
        f'<script type="module">{script}</script>'
    )


def _page(head: str) -> bytes:
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta name="referrer" content="no-referrer">
<title>runtree</title>
<link rel="icon" href="data:image/svg+xml,{_ICON}">
{head}
<body>
<p class="loading">Loading runtree's viewer. If this stays, allow JavaScript and reload the page.</p>
""".encode()


def _allowing(source: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


@lru_cache(1)
def _read_build(modified_ns: int) -> Build:
    digest, assets = hashlib.sha256(), {}
    for path in sorted(_FOLDER.iterdir()):
        if media_type := _MEDIA_TYPES.get(path.suffix):
            digest.update(plain := path.read_bytes())
            gzipped = gzip.compress(plain) if media_type.startswith("text/") else None
            assets[path.name] = Asset(media_type, plain, gzipped)
    return Build(digest.hexdigest()[:12], assets)
