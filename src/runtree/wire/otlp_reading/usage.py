"""A span's tokens and cost, and who charges for them."""

from typing import Any

from runtree.model.cost import Billing
from runtree.model.usage import Usage
from runtree.wire import otlp_attributes as names
from runtree.wire.otlp_reading.spans import Attributes
from runtree.wire.otlp_reading.vocabulary import COUNTS, take

_PLACES = {key: place for place, key in COUNTS.items()}
_COST_PARTS = ("llm.cost.prompt", "llm.cost.completion")
_PROVIDERS = {theirs: ours for ours, theirs in names.PROVIDERS.items()} | {
    "az.ai.openai": "azure",
    "gcp.gemini": "google_genai",
    "gemini": "google_genai",
    "vertex_ai": "google_vertexai",
    "mistralai": "mistral",
}
# The price list's names for those that LangChain calls otherwise.
_SELLERS = {"amazon_bedrock": "aws", "google_genai": "google", "google_vertexai": "google", "xai": "x-ai"}
_FRAMEWORKS = ("langchain", "_other")  # they stand where a provider's name belongs


def take_usage(attributes: Attributes) -> Usage | None:
    if _PLACES.keys().isdisjoint(attributes):
        return None
    usage: Usage = {}
    for key, (group, name) in _PLACES.items():
        if key not in attributes or (number := _number(attributes[key])) is None:
            continue
        del attributes[key]
        if group is None:
            usage[name] = number
        elif number:
            usage.setdefault(group, {})[name] = number
    for name in ("input_tokens", "output_tokens"):  # billed, and left out of the conventions' counts
        if compacted := _number(attributes.get(f"anthropic.usage.compaction.{name}")):
            usage[name] = usage.get(name, 0) + compacted
    if "cost" not in usage and _COST_PARTS[0] in attributes:
        usage["cost"] = sum(_number(attributes.get(key)) or 0 for key in _COST_PARTS)
    if details := usage.get("input_token_details"):
        cached = details.get("cache_read", 0) + details.get("cache_creation", 0)
        if cached > usage.get("input_tokens", cached):  # counted apart, as Anthropic's API does
            usage["input_tokens"] += cached
            usage.pop("total_tokens", None)
    return usage or None


def take_provider(attributes: Attributes) -> str | None:
    given = take(attributes, names.PROVIDER, str) or take(attributes, "llm.system", str)
    if not given or (name := given.lower()) in _FRAMEWORKS:
        return None
    return _PROVIDERS.get(name, name)


def billing_of(attributes: Attributes, provider: str | None, requested_model: str | None) -> Billing:
    address = attributes.get("gen_ai.openai.api_base") or attributes.get("gen_ai.openai.request.api_base")
    if address is None and type(host := attributes.get("server.address")) is str:
        address = f"https://{host}"
    seller = provider and _SELLERS.get(provider, provider)
    return Billing(seller, address if type(address) is str else None, requested_model)


def _number(value: Any) -> float | None:
    if type(value) is str:
        try:
            value = int(value) if value.isdecimal() else float(value)
        except ValueError:
            return None
    return value if type(value) in (int, float) and 0 <= value < 1 << 63 else None
