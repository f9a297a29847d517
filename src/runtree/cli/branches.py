"""The lines that draw a tree."""

from collections.abc import Sequence

from runtree.cli import output

_MOST_LEVELS = 12


def guides(depths: Sequence[int]) -> list[str]:
    """What goes before each name, for runs in depth-first order."""
    fancy = ("├─ ", "└─ ", "│  ")
    has_lines = output.screen().showable("".join(fancy)) == "".join(fancy)
    middle, last, passing = fancy if has_lines else ("|- ", "`- ", "|  ")
    has_later: list[bool] = []  # by depth: whether a sibling follows
    drawn = []
    for depth in reversed(depths):
        has_later[depth + 1 :] = []
        has_later += [False] * (depth + 1 - len(has_later))
        levels = has_later[max(1, depth - _MOST_LEVELS + 1) : depth]
        stem = "".join(passing if follows else "   " for follows in levels)
        mark = f"({depth}) " if depth > _MOST_LEVELS else ""
        drawn.append(stem + (middle if has_later[depth] else last) + mark if depth else "")
        has_later[depth] = True
    return drawn[::-1]
