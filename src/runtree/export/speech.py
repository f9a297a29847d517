"""What a model has said so far, as masked pieces that can be stored before it has finished."""

import re
from collections import deque
from typing import Any

from runtree.model.entries import TextEntry
from runtree.model.fields import Message
from runtree.model.limits import MIB
from runtree.model.run import Run
from runtree.model.secrets import LONGEST_KEY, without_unfinished_word
from runtree.model.snapshot import snapshot

MOST_CHARACTERS = MIB
RULE_REACH = 128  # a user's rule may match several words, so this many more characters are held back

_WINDOW = 2048
_LONGEST_TAIL = 65_536
_UNFINISHED_URL = re.compile(r"(?<=://)[!-~]++\Z")


class Speech:
    """Only the tail is masked again for each piece, so the time stays in proportion to the text."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._heard: deque[str] = deque()
        self._room = MOST_CHARACTERS
        self._tail = self._sent_tail = ""  # as it was said, and as it was masked
        self._tail_offset = self._pieces = 0

    def hear(self, chunk: Any) -> bool:
        text = chunk.get("content") if type(chunk) is Message else chunk
        if type(text) is not str or not text:
            return False
        self._room -= len(text)
        if self._room >= 0:
            self._heard.append(text)
        return self._room >= 0

    def next_piece(self) -> TextEntry | None:
        """For one thread, which need not be the one that hears."""
        if not self._heard or len(self._tail) > _LONGEST_TAIL:
            return None
        self._tail += "".join([self._heard.popleft() for _ in range(len(self._heard))])
        held_back = RULE_REACH if self._run._state.redactor.has_rules else 0
        masked = self._mask(_settled(self._tail))
        shown = masked[: max(0, len(masked) - held_back)]
        if shown == self._sent_tail:
            return None
        # Later words can show earlier ones to be a secret, and the whole tail is then replaced.
        same = len(self._sent_tail) if shown.startswith(self._sent_tail) else 0
        run, self._sent_tail = self._run, shown
        self._pieces += 1
        piece = TextEntry(
            run.trace_id, run.span_id, self._pieces, self._tail_offset + same, shown[same:], run.project
        )
        self._shorten_tail(masked)
        return piece

    def _shorten_tail(self, masked: str) -> None:
        """Let go of its start, unless a secret spans the cut."""
        if len(self._tail) < 2 * _WINDOW:
            return
        head = _settled(self._tail[:-_WINDOW])
        rest = self._tail[len(head) :]
        masked_head = self._mask(head)
        is_clean = masked_head + self._mask(_settled(rest)) == masked
        if is_clean and self._sent_tail.startswith(masked_head):
            self._tail, self._sent_tail = rest, self._sent_tail[len(masked_head) :]
            self._tail_offset += len(masked_head)

    def _mask(self, text: str) -> str:
        taken = snapshot(text)
        taken.unfinished = True
        masked: str = self._run._state.redactor.view(taken)
        return masked


def _settled(text: str) -> str:
    """Without a last word or URL, where only a later `@` would show what came before to be a secret."""
    url = _UNFINISHED_URL.search(text, max(0, len(text) - LONGEST_KEY))
    return text[: url.start()] if url else without_unfinished_word(text)
