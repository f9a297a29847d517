"""A trace's tokens and cost, kept right as runs arrive, at the price of their ancestors alone.

A run's usage counts unless a descendant has usage. So each run, arrived or not, has the sum of what its
children count for, and a change to one run is carried up from there.
"""

from collections.abc import Callable, Mapping
from operator import add, sub
from typing import NamedTuple

from runtree.store.facts import Facts, parsed
from runtree.store.trees import descent

TOP = ""  # stands for the parent of every root

_PICO = 10**12


class Sums(NamedTuple):
    """Whole numbers, so that the order of adding makes no difference."""

    calls: int = 0  # that have usage
    priced_calls: int = 0
    silent_calls: int = 0  # that gave an answer, and that no usage stands for
    input_tokens: int = 0
    output_tokens: int = 0
    total_tokens: int = 0
    picodollars: int = 0

    @property
    def cost(self) -> float | None:
        return self.picodollars / _PICO if self.priced_calls else None

    @property
    def unpriced_calls(self) -> int:
        return self.calls - self.priced_calls + self.silent_calls


NOTHING = Sums()
_SILENT = Sums(silent_calls=1)


class Link(NamedTuple):
    """A run's part in the totals."""

    parent: str | None = None
    own: Sums = NOTHING


NOT_ARRIVED = Link()


def link_of(facts: Facts) -> Link:
    if not (usage := parsed(facts.usage)):
        return Link(facts.parent_span_id, _SILENT if facts.is_answer else NOTHING)
    get = usage.get
    tokens = int(get("input_tokens", 0)), int(get("output_tokens", 0)), int(get("total_tokens", 0))
    return Link(
        facts.parent_span_id, Sums(1, int("cost" in usage), 0, *tokens, round(get("cost", 0) * _PICO))
    )


def recount(changed: Mapping[str, Link], held: Callable[[str], tuple[Link, Sums]]) -> dict[str, Sums]:
    """The new sums below each run whose sums change, and below `TOP`, which are the trace's.

    `held` gives a run's link and the sums below it as they were, also for one that has not arrived.
    """
    before: dict[str, Link] = {}
    was = {TOP: held(TOP)[1]}
    pending = [*changed, *(link.parent for link in changed.values())]
    while pending:
        if (span_id := pending.pop()) is not None and span_id not in before:
            before[span_id], was[span_id] = held(span_id)
            pending.append(before[span_id].parent)

    below = was.copy()
    if any(link is not NOT_ARRIVED for link in before.values()) or was[TOP] != NOTHING:
        for span_id, parent in _descent(before).items():
            _carry(below, parent, sub, _counted(before[span_id].own, was[span_id]))
    after = before | dict(changed)
    for span_id, parent in reversed(_descent(after).items()):
        _carry(below, parent, add, _counted(after[span_id].own, below[span_id]))
    return {span_id: sums for span_id, sums in below.items() if span_id == TOP or sums != was[span_id]}


def _descent(links: dict[str, Link]) -> dict[str, str | None]:
    return descent({span_id: link.parent for span_id, link in links.items()})


def _counted(own: Sums, below: Sums) -> Sums:
    return below if below.calls or (below.silent_calls and not own.calls) else own


def _carry(
    below: dict[str, Sums], parent: str | None, operation: Callable[[int, int], int], sums: Sums
) -> None:
    if sums is not NOTHING:
        held = below[parent or TOP]
        is_first = held is NOTHING and operation is add
        below[parent or TOP] = sums if is_first else Sums._make(map(operation, held, sums, strict=True))
