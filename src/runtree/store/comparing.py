"""Aligns the steps of two traces, and finds where their inputs, outputs and settings differ."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any, Literal

import msgspec
from msgspec import UNSET, Struct

from runtree.model.entries import RunEntry
from runtree.model.fields import Json
from runtree.store.nesting import Bodies
from runtree.store.results import RunRow, Tree

type _Pair = tuple[int | None, int | None]

# What a provider makes anew for each reply, whatever the reply says.
_VOLATILE = frozenset({"id", "tool_call_id", "usage"})
# Matching takes quadratic time in a sequence of equal steps, so past this the nth pairs with the nth.
_MOST_PAIRS = 100_000
_key = msgspec.json.Encoder(order="sorted").encode


class Difference(Struct, omit_defaults=True):
    path: str  # such as `inputs.messages[1].content`
    a: Json = UNSET  # unset where that side lacks it
    b: Json = UNSET


class Step(Struct):
    change: Literal["same", "changed", "removed", "added"]  # time, tokens and cost alone change nothing
    depth: int
    a: RunRow | None
    b: RunRow | None
    differences: list[Difference]


def compare(a: Tree, a_bodies: Bodies, b: Tree, b_bodies: Bodies) -> list[Step]:
    """Depth first. Under two paired runs, children pair in order by name and type."""
    a_children, b_children = _children(a.runs), _children(b.runs)
    pending = [(0, *pair) for pair in reversed(_paired_tops(a_children[None], b_children[None]))]
    steps = []
    while pending:
        depth, left, right = pending.pop()
        if left and right:
            fields = _compared(left, a_bodies[left.span_id]), _compared(right, b_bodies[right.span_id])
            is_equal = _key(fields[0]) == _key(fields[1])
            found = [] if is_equal else list(_differences("", _lasting(fields[0]), _lasting(fields[1])))
            steps.append(Step("changed" if found else "same", depth, left, right, found))
        else:
            steps.append(Step("removed" if left else "added", depth, left, right, []))
        below = _paired(a_children[left.span_id] if left else [], b_children[right.span_id] if right else [])
        pending += [(depth + 1, *pair) for pair in reversed(below)]
    return steps


def _children(rows: list[RunRow]) -> dict[str | None, list[RunRow]]:
    children: dict[str | None, list[RunRow]] = {None: []}
    path: list[str | None] = [None]
    for row in rows:
        del path[row.depth - rows[0].depth + 1 :]
        children[path[-1]].append(row)
        children[row.span_id] = []
        path.append(row.span_id)
    return children


def _paired_tops(a: list[RunRow], b: list[RunRow]) -> list[tuple[RunRow | None, RunRow | None]]:
    return [(a[0], b[0])] if len(a) == len(b) == 1 else _paired(a, b)


def _paired(a: list[RunRow], b: list[RunRow]) -> list[tuple[RunRow | None, RunRow | None]]:
    return [
        (None if i is None else a[i], None if j is None else b[j])
        for i, j in _aligned(list(map(_identity, a)), list(map(_identity, b)), pairs_unequal=False)
    ]


def _identity(row: RunRow) -> tuple[str, str]:
    """A model call's name follows its provider, and it is the same step with another model."""
    return ("", "llm") if row.run_type in ("llm", "chat_model") else (row.name, row.run_type)


def _aligned(a: Sequence[Hashable], b: Sequence[Hashable], *, pairs_unequal: bool) -> Iterator[_Pair]:
    if a == b or not (a and b):
        yield from zip_longest(range(len(a)), range(len(b)))
        return
    if len(a) * len(b) > _MOST_PAIRS:
        a, b = _numbered(a), _numbered(b)
    for kind, a_start, a_end, b_start, b_end in SequenceMatcher(None, a, b, autojunk=False).get_opcodes():
        left, right = range(a_start, a_end), range(b_start, b_end)
        if kind == "equal" or pairs_unequal:
            yield from zip_longest(left, right)
        else:
            yield from ((index, None) for index in left)
            yield from ((None, index) for index in right)


def _numbered(keys: Sequence[Hashable]) -> list[Hashable]:
    seen: Counter[Hashable] = Counter()
    numbered: list[Hashable] = []
    for key in keys:
        seen[key] += 1
        numbered.append((key, seen[key]))
    return numbered


def _compared(row: RunRow, body: RunEntry) -> dict[str, Json]:
    fields = {
        "name": row.name,
        "status": row.status,
        "model": row.model,
        "inputs": body.inputs,
        "outputs": body.outputs,
        "error": row.error,
    }
    return {name: value for name, value in fields.items() if value is not None}


def _lasting(value: Any, *, is_call: bool = False) -> Json:
    if isinstance(value, list):
        return [_lasting(item, is_call=is_call) for item in value]
    if not isinstance(value, dict):
        return value
    left_out = _VOLATILE if is_call or ("role" in value and "content" in value) else ()
    return {k: _lasting(item, is_call=k == "tool_calls") for k, item in value.items() if k not in left_out}


def _differences(path: str, a: Json, b: Json) -> Iterator[Difference]:
    if isinstance(a, dict) and isinstance(b, dict):
        for key in a | b:
            yield from _differences(f"{path}.{key}" if path else key, a.get(key, UNSET), b.get(key, UNSET))
    elif isinstance(a, list) and isinstance(b, list):
        a_keys, b_keys = list(map(_key, a)), list(map(_key, b))
        for i, j in _aligned(a_keys, b_keys, pairs_unequal=True):
            if i is None or j is None or a_keys[i] != b_keys[j]:
                sides = UNSET if i is None else a[i], UNSET if j is None else b[j]
                yield from _differences(f"{path}[{i if j is None else j}]", *sides)
    elif a != b or isinstance(a, bool) != isinstance(b, bool):
        yield Difference(path, a, b)
