"""Tells the run in which an error began from those that it only passed through."""

from collections.abc import Iterator
from typing import NamedTuple

from runtree.model import ids

type _Fingerprint = tuple[int, int, int]

_MOST_REMEMBERED = 4096


class _Sighting(NamedTuple):
    time_us: int
    frames: int  # of the traceback, in the run where the error began
    depth: int  # of that run


class Failures:
    """The errors that one trace's runs ended with. Holding them would keep their frames alive."""

    def __init__(self) -> None:
        self._seen: dict[_Fingerprint, _Sighting] = {}

    def note(self, error: BaseException, start_us: int, depth: int) -> bool:
        """Note the error of the run with this start and depth, and say whether it began there."""
        if len(self._seen) > _MOST_REMEMBERED:
            self._seen = dict(list(self._seen.items())[-_MOST_REMEMBERED // 2 :])
        now_us, began_here = max(ids.now_us(), start_us), False
        for mark, frames in _fingerprints(error, 0):
            seen = self._seen.get(mark)
            # A freed exception's id is soon reused, by a parallel run that fails on the same line.
            # One that was passed on has come further, through the stack or up the tree.
            if seen is None or seen.time_us < start_us or (frames <= seen.frames and depth >= seen.depth):
                seen, began_here = _Sighting(now_us, frames, depth), True
            self._seen[mark] = seen._replace(time_us=now_us)
        return began_here


def _fingerprints(error: BaseException, frames: int) -> Iterator[tuple[_Fingerprint, int]]:
    """One for an exception, or for each member of a group, with the frames that it has come through."""
    entry, place = error.__traceback__, (0, 0)
    while entry is not None:
        place, frames, entry = (id(entry.tb_frame.f_code), entry.tb_lasti), frames + 1, entry.tb_next
    if isinstance(error, BaseExceptionGroup):
        for member in error.exceptions:
            yield from _fingerprints(member, frames)
    else:
        yield (id(error), *place), frames
