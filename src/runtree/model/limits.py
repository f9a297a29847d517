"""Bounds on what one run records. docs/reference.md states them; keep the two in step."""

MIB = 1 << 20

TEXT_BYTES = 11 * MIB
ITEMS = 500_000
# Shared by the values that follow a cut, so that one huge argument spares the others.
SPARE_TEXT_BYTES = 1 * MIB
SPARE_ITEMS = 50_000
DEPTH = 100

EVENTS = 1_000
EVENT_BYTES = 1 * MIB

TRACEBACK_FRAMES = 60
