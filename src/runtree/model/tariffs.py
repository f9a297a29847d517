"""A model's prices as plain numbers, and what a call comes to at them.

genai-prices can do this sum, but takes about as long over it as all the rest of tracing a call.
"""

from bisect import bisect_left
from typing import NamedTuple

type Counts = dict[str, float]
"""What a call used, under genai-prices' names. A count includes those that are a part of it."""

# Each part comes before the count that it is a part of.
_PART_OF = {
    "cache_write_1h_tokens": "cache_write_tokens",
    "cache_write_5m_tokens": "cache_write_tokens",
    "cache_write_tokens": "input_tokens",
    "cache_read_tokens": "input_tokens",
    "input_audio_tokens": "input_tokens",
    "output_audio_tokens": "output_tokens",
    "output_reasoning_tokens": "output_tokens",
}
_OVERLAPPING = frozenset({"input_audio_tokens", "cache_read_tokens"})
UNITS = (*_PART_OF, "input_tokens", "output_tokens", "web_searches", "requests")


class Tariff(NamedTuple):
    rates: tuple[dict[str, float], ...]  # dollars for one of each unit, in each tier
    tier_ends: tuple[int, ...] = ()  # a call with more input tokens than this is wholly in the next tier

    def cost(self, counts: Counts) -> float | None:
        """A part with no rate of its own is paid for with its whole. None where the counts cannot tell."""
        rates = self.rates[bisect_left(self.tier_ends, counts["input_tokens"])]
        if counts.keys() >= _OVERLAPPING and rates.keys() >= _OVERLAPPING:
            return None  # how much of the audio was cached is unknown
        dollars, left = rates.get("requests", 0.0), counts.copy()
        for unit in UNITS:
            if unit in left and unit in rates:
                if (count := left[unit]) < 0:
                    return None
                dollars += count * rates[unit]
                whole = unit
                while whole := _PART_OF.get(whole, ""):
                    left[whole] = left.get(whole, 0) - count
        return round(dollars, 12)
