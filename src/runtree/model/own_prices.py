"""`set_prices`: the user's own prices, checked."""

import math
from collections.abc import Mapping
lazy from decimal import Decimal

from runtree.model import cost
from runtree.model.options import check_text, shown
from runtree.model.tariffs import Tariff

_UNITS = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cache_read": "cache_read_tokens",
    "cache_creation": "cache_write_tokens",
    "reasoning": "output_reasoning_tokens",
}
_EXAMPLE = '{"input": 0.15, "output": 0.6}'


def set_prices(prices: Mapping[str, Mapping[str, float]]) -> None:
    """Price these models yourself, in US dollars per million tokens. It replaces an earlier call's prices.

    A key is a model's name, or a pattern such as `"llama-*"`. Each needs `input` and `output`.
    `cache_read` and `cache_creation` default to `input`, and `reasoning` to `output`.
    """
    if not isinstance(prices, Mapping):
        raise TypeError(f'prices={shown(prices)} is not allowed; pass a dict, as {{"my-model": {_EXAMPLE}}}')
    cost.own_tariffs = {check_text("model", model): _check_rates(model, prices[model]) for model in prices}


def _check_rates(model: str, rates: object) -> Tariff:
    where = f"prices[{shown(model)}]"
    if not isinstance(rates, Mapping):
        raise TypeError(f"{where}={shown(rates)} is not allowed; pass a dict, as {_EXAMPLE}")
    for name, rate in rates.items():
        if name not in _UNITS:
            raise ValueError(f"{where} has the unknown key {shown(name)}; use {', '.join(_UNITS)}")
        if (
            isinstance(rate, bool)
            or not isinstance(rate, int | float | Decimal)
            or not 0 <= float(rate) < math.inf
        ):
            raise ValueError(
                f"{where}[{name!r}]={shown(rate)} is not allowed; pass dollars per million tokens, from 0 up"
            )
    for name in ("input", "output"):
        if name not in rates:
            raise ValueError(f"{where} has no {name!r}; give both, as {_EXAMPLE}, with 0 for what is free")
    return Tariff(({_UNITS[name]: float(rate) / 1e6 for name, rate in rates.items()},))
