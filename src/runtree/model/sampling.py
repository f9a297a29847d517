"""Which traces are exported. The id alone decides, so services with one rate agree without a word."""

_RANDOM_DIGITS = 14  # the 56 bits that W3C Trace Context and UUID versions 4 and 7 all leave to chance
_OUTCOMES = 1 << 4 * _RANDOM_DIGITS


def keeps(trace_id: str, rate: float) -> bool:
    """A trace that one rate keeps is kept by every higher rate."""
    chance = int(trace_id.replace("-", "")[-_RANDOM_DIGITS:], 16)
    return chance >= _OUTCOMES - round(rate * _OUTCOMES)
