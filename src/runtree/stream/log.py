"""Runs as a log: JSON Patch operations that build one state, or that state itself."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from runtree.core.handlers import ChunkSink
from runtree.core.span import Span
from runtree.model import ids
from runtree.model.errors import Status
from runtree.model.fields import Message
from runtree.model.state import MODEL_TYPES, Event
from runtree.stream.buffer import Item
from runtree.stream.filters import Filter
from runtree.stream.tap import WHOLE, Tap, output_of

type Patch = list[dict[str, Any]]

_ENTRY_BYTES = 1024
_COPIED_ITEMS_PER_PATCH = 1024


class _Paths(NamedTuple):
    entry: str  # empty for the root
    chunks: str
    texts: str | None


class LogTap(Tap[Any]):
    def __init__(self, handler_id: int, run_filter: Filter, *, diff: bool) -> None:
        super().__init__(handler_id, run_filter)
        self._states = None if diff else _States()
        self._subject: Span | None = None  # the root that the state describes
        self._counts: Counter[str] = Counter()
        self._keys: set[str] = set()

    def render(self, items: list[Item]) -> Iterator[Any]:
        patches = _patches(items)
        return patches if self._states is None else self._states.after(patches, final=not items)

    def _event(self, span: Span, event: Event) -> None:
        """The log has no place for custom events."""

    def _open(self, span: Span) -> tuple[Any, ChunkSink] | None:
        run = span.run
        value: dict[str, Any] = {"id": run.id, "name": run.name, "type": run.run_type}
        value |= {"streamed_output": [], "final_output": None}
        if self.is_root(span) and (self._subject is None or self._subject.ended):
            self._leave_open_runs()
            self._subject, self._counts, self._keys = span, Counter(), set()
            paths = _Paths("", "/streamed_output/-", None)
            patch = [{"op": "replace", "path": "", "value": value | {"logs": {}}}]
        elif self._subject is not None and self.filter.passes(span.name, span.run_type, span.state.tags):
            entry = "/logs/" + self._new_key(run.name).replace("~", "~0").replace("/", "~1")
            texts = f"{entry}/streamed_output_str/-" if span.run_type in MODEL_TYPES else None
            paths = _Paths(entry, f"{entry}/streamed_output/-", texts)
            value |= {"tags": run.tags, "metadata": run.metadata, "streamed_output_str": []}
            value |= {"start_time": ids.to_iso(span.state.start_us), "end_time": None}
            patch = [{"op": "add", "path": entry, "value": value}]
        else:
            return None
        self.buffer.put(patch, WHOLE, _ENTRY_BYTES + span.metadata.size)
        return paths, partial(self.buffer.put, paths)

    def _close(self, span: Span, head: _Paths, status: Status) -> None:
        outputs, end_us = span.state.outputs, span.state.end_us
        if status == "running" or end_us is None:
            return
        output = output_of(span)
        if head.entry:
            patch = [
                {
                    "op": "add",
                    "path": f"{head.entry}/final_output",
                    "value": outputs and outputs.wrap(output),
                },
                {"op": "add", "path": f"{head.entry}/end_time", "value": ids.to_iso(end_us)},
            ]
        else:
            patch = [{"op": "replace", "path": "/final_output", "value": output}]
        self.buffer.put(patch, WHOLE, _ENTRY_BYTES + span.output_bytes)

    def _new_key(self, name: str) -> str:
        key = name
        while key in self._keys:
            self._counts[name] += 1
            key = f"{name}:{self._counts[name] + 1}"
        self._keys.add(key)
        return key


def _patches(items: list[Item]) -> Iterator[Patch]:
    for head, chunk, _ in items:
        if chunk is WHOLE:
            yield head
            continue
        patch = [{"op": "add", "path": head.chunks, "value": chunk}]
        if head.texts is not None:
            text = chunk["content"] if type(chunk) is Message else chunk if type(chunk) is str else ""
            patch.append({"op": "add", "path": head.texts, "value": text})
        yield patch


class _States:
    """Applies patches, and hands out copies of the state that later patches leave alone.

    A copy for every patch would take quadratic time, so a large state is copied only every few.
    """

    def __init__(self) -> None:
        self._state: dict[str, Any] = {}
        self._copied_entries: dict[str, Any] = {}
        self._changed: dict[str, None] = {}
        self._operations = self._unshown = 0

    def after(self, patches: Iterator[Patch], *, final: bool) -> Iterator[dict[str, Any]]:
        for patch in patches:
            if not patch[0]["path"] and self._unshown:
                yield self._copy()
            for operation in patch:
                self._apply(operation["path"], operation["value"])
            self._unshown += 1
            if (
                self._unshown >= self._operations // _COPIED_ITEMS_PER_PATCH
                or patch[0]["path"] == "/final_output"
            ):
                yield self._copy()
        if final and self._unshown:
            yield self._copy()

    def _apply(self, path: str, value: Any) -> None:
        self._operations += 1
        if not path:
            self._state, self._copied_entries, self._changed, self._operations = value, {}, {}, 0
            return
        keys = [key.replace("~1", "/").replace("~0", "~") for key in path.split("/")[1:]]
        if keys[0] == "logs":
            self._changed[keys[1]] = None
        target: Any = self._state
        for key in keys[:-1]:
            target = target[key]
        if type(target) is list:
            target.append(value)
        else:
            target[keys[-1]] = value

    def _copy(self) -> dict[str, Any]:
        for key in self._changed:
            self._copied_entries[key] = _with_own_lists(self._state["logs"][key])
        self._changed, self._unshown = {}, 0
        return _with_own_lists(self._state) | {"logs": self._copied_entries.copy()}


def _with_own_lists(entry: dict[str, Any]) -> dict[str, Any]:
    return {key: value.copy() if key.startswith("streamed_") else value for key, value in entry.items()}
