"""What a model call costs, in US dollars: at the user's own prices, or else at the listed ones."""

import re
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from runtree.model.faults import contain
from runtree.model.price_list import Terms, listed_tariff
from runtree.model.tariffs import Counts, Tariff
from runtree.model.usage import ADVISORS, Usage

_DATE_SUFFIX = r"[-@]\d{4}-?\d\d-?\d\d$"

own_tariffs: dict[str, Tariff] = {}
"""By model name or pattern. It is replaced, never changed, so any thread may read it."""


class Billing(NamedTuple):
    """What bears on a call's price beside its model and its usage."""

    provider: str | None = None
    address: str | None = None
    requested_model: str | None = None
    terms: Terms = ()


def cost_of(usage: Usage, model: str, billing: Billing) -> float | None:
    """None where the price is unknown. Never raises."""
    if "input_tokens" not in usage:
        return None
    try:
        counts, tier = _billed_counts(usage)
        if not any(counts.values()):  # a server that counts nothing sends zeros
            return None
        terms = (("service_tier", tier),) if tier else billing.terms
        tariff = _own_tariff(model, billing.requested_model) if own_tariffs else None
        tariff = tariff or listed_tariff(model, billing.provider, billing.address, terms)
        cost = tariff.cost(counts) if tariff else None
        for name, advice in _details(usage, ADVISORS).items():
            further = cost_of(advice, name, billing._replace(requested_model=None, terms=()))
            cost = None if cost is None or further is None else cost + further
        return cost
    except Exception as error:
        contain(error, "a call could not be priced")
        return None


def _billed_counts(usage: Usage) -> tuple[Counts, str | None]:
    inputs, outputs = _details(usage, "input_token_details"), _details(usage, "output_token_details")
    # LangChain reports OpenAI's service tier as a detail, and puts its name before the others.
    tier = "priority" if "priority" in inputs else "flex" if "flex" in inputs else None
    prefix = f"{tier}_" if tier else ""
    briefly, for_an_hour = (
        inputs.get("ephemeral_5m_input_tokens", 0),
        inputs.get("ephemeral_1h_input_tokens", 0),
    )
    details = {
        "output_tokens": usage.get("output_tokens"),
        "cache_read_tokens": inputs.get(f"{prefix}cache_read"),
        "cache_write_tokens": inputs.get(f"{prefix}cache_creation") or briefly + for_an_hour,
        "cache_write_5m_tokens": briefly,
        "cache_write_1h_tokens": for_an_hour,
        "input_audio_tokens": inputs.get("audio"),
        "output_audio_tokens": outputs.get("audio"),
        "output_reasoning_tokens": outputs.get(f"{prefix}reasoning"),
        "web_searches": usage.get("web_searches"),
    }
    return {"input_tokens": usage["input_tokens"]} | {key: n for key, n in details.items() if n}, tier


def _details(usage: Usage, key: str) -> dict[str, Any]:
    details = usage.get(key)
    return details if type(details) is dict else {}


def _own_tariff(model: str, requested_model: str | None) -> Tariff | None:
    """A name beats a pattern. A provider often answers under a dated form of the name that was asked for."""
    table = own_tariffs
    names = [model, re.sub(_DATE_SUFFIX, "", model), requested_model or model]
    exact = (table[name] for name in names if name in table)
    matching = (table[key] for key in table if any(fnmatchcase(name, key) for name in names))
    return next(exact, None) or next(matching, None)
