"""The prices that genai-prices ships, read offline. The library is imported when first asked."""

import functools
import os
import threading
import time
from contextlib import suppress
from typing import Any

from runtree.model.faults import contain
from runtree.model.tariffs import UNITS, Tariff

type Terms = tuple[tuple[str, str], ...]
"""What a call was served on, such as its service tier."""

_LONGEST_LOAD_SECONDS = 10.0
# Whose lists to try. With none, the library goes by the model's name, but misses OpenAI's embedding
# models. Gateways serve Claude through OpenAI's API; an open model there may well be self-hosted.
_SELLERS = {None: (None, "openai"), "openai": ("openai", "anthropic")}
_PRICE_KEYS = {
    unit: (unit.replace("_tokens", "_mtok"), 1e6) if unit.endswith("_tokens") else (f"{unit}_kcount", 1e3)
    for unit in UNITS
}


def listed_tariff(model: str, provider: str | None, address: str | None, terms: Terms) -> Tariff | None:
    """`address` decides whose prices apply where it is a known provider's, and else `provider` does."""
    return _look_up(model, provider, address, terms, time.time() // 60)


@functools.lru_cache(1024)
def _look_up(
    model: str, provider: str | None, address: str | None, terms: Terms, minute: float
) -> Tariff | None:
    """Some prices depend on the date or the time of day, so an answer is kept for its `minute` alone."""
    library = _library()
    if library is None:
        return None
    with suppress(LookupError):
        if address:
            provider = library.data_snapshot.get_snapshot().find_provider(None, None, address).id
    for seller in _SELLERS.get(provider, (provider,)):
        with suppress(LookupError):
            found = library.calc_price(library.Usage(), model, provider_id=seller, price_context=dict(terms))
            return _tariff(vars(found.model_price))
    return None


def _tariff(listed: dict[str, Any]) -> Tariff | None:
    prices = {
        unit: (listed[key], per) for unit, (key, per) in _PRICE_KEYS.items() if listed.get(key) is not None
    }
    if "input_tokens" not in prices and any(
        listed.values()
    ):  # it is sold by something that runs do not count
        return None
    ends = sorted({tier.start for price, _ in prices.values() for tier in getattr(price, "tiers", ())})
    rates = [
        {unit: _price_above(price, end) / per for unit, (price, per) in prices.items()} for end in (-1, *ends)
    ]
    return Tariff(tuple(rates), tuple(ends))


def _price_above(price: Any, input_tokens: int) -> float:
    reached = [tier.price for tier in getattr(price, "tiers", ()) if tier.start <= input_tokens]
    return float(reached[-1] if reached else getattr(price, "base", price))


@functools.cache
def _library() -> Any:
    """A fork waits for this: its child would inherit import locks that no thread is there to release."""
    # Fork hooks run last first, and logging's takes a lock that these imports need.
    import logging  # noqa: F401

    loaded, loader = threading.Event(), threading.get_ident()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lambda: threading.get_ident() == loader or loaded.wait(_LONGEST_LOAD_SECONDS)
        )
    try:
        import genai_prices

        # Its first calculation imports the rest of it.
        genai_prices.calc_price(genai_prices.Usage(input_tokens=1), "gpt-4o", provider_id="openai")
    except Exception as error:
        contain(error, "genai-prices could not be loaded, so no call has a cost")
        return None
    finally:
        loaded.set()
    return genai_prices
