"""Bounds on what one run records. docs/reference.md states them; keep the two in step."""

MIB = 1 << 20

TEXT_BYTES = 11 * MIB
ITEMS = 500_000
ITEM_BYTES = 64  # roughly what an item costs in memory beside its text
# For the values that follow a cut, so that one huge argument spares the others. Half of each goes
# to the next argument, and all that is given out comes to less than twice these.
SPARE_TEXT_BYTES = 1 * MIB
SPARE_ITEMS = 50_000
DEPTH = 100

EVENTS = 1_000
EVENT_BYTES = 1 * MIB

TRACEBACK_FRAMES = 60
