"""What research costs at list prices: usually, at worst, and at the most that a stage allows."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from morpheus_llm.models import cost_usd, facts_of, prices_of, resolve_model

if TYPE_CHECKING:
    from morpheus_sales.settings import EnrichmentSettings

USD_PER_TAVILY_CALL = 0.008  # one credit: a basic search, or an extract of up to five pages
OPENING_CALLS = 3  # two searches and an extract
CHARACTERS_PER_TOKEN = 4
UNKNOWN_MODEL_PRICES = (30, 150)  # six times those of the dearest model in the table
_PROMPT_TOKENS = 1500  # instructions and tool schemas
_ANSWER_TOKENS_PER_FIELD = 80
_UNSEEN_TOKENS = 1000  # the instructions on tool use that Bedrock adds to a request


def known_prices(
    settings: "EnrichmentSettings", prompt_tokens: int = 0
) -> tuple[float, float] | None:
    listed = prices_of(resolve_model(settings.model), prompt_tokens)
    return settings.usd_per_million_tokens or (listed if any(listed) else None)


def model_usd(settings: "EnrichmentSettings", usage: Mapping[str, int]) -> float:
    """What one model call with this usage costs."""
    read = sum(count for kind, count in usage.items() if kind.lower().endswith("inputtokens"))
    return cost_usd(usage, known_prices(settings, read) or UNKNOWN_MODEL_PRICES)


def worst_call_usd(settings: "EnrichmentSettings", request_bytes: int, max_tokens: int) -> float:
    """Every byte is a token and is written to the cache, and the answer runs to its limit."""
    usage = {"cacheWriteInputTokens": request_bytes + _UNSEEN_TOKENS, "outputTokens": max_tokens}
    return model_usd(settings, usage)


def first_answer_usd(settings: "EnrichmentSettings", searches: int = OPENING_CALLS) -> float:
    """The worst case of the opening searches and one model call, for pages in Latin script."""
    page_bytes = settings.max_page_tokens * CHARACTERS_PER_TOKEN // 2
    return searches * USD_PER_TAVILY_CALL + _worst_call_with(settings, page_bytes)


def seller_ceiling(settings: "EnrichmentSettings") -> float:
    """By default, the worst case of an attempt that uses every search and turn, in any script."""
    page_bytes = 3 * settings.max_page_tokens * CHARACTERS_PER_TOKEN
    turns = settings.max_turns * _worst_call_with(settings, page_bytes)
    default = _whole_cents(settings.max_searches * USD_PER_TAVILY_CALL + turns)
    # A call that fits no day must fail its seller, which would otherwise wait for ever.
    return min(settings.usd_per_seller or default, settings.usd_per_day or math.inf)


def day_ceiling(settings: "EnrichmentSettings") -> float:
    """By default, a first answer for each of the day's sellers, and one seller's ceiling more."""
    default = settings.sellers_per_day * first_answer_usd(settings) + seller_ceiling(settings)
    return settings.usd_per_day or _whole_cents(default)


def refresh_ceiling(settings: "EnrichmentSettings") -> float:
    """Refreshes stop once a quarter of the day's money is spent. The rest is kept for people."""
    return max(day_ceiling(settings) / 4, first_answer_usd(settings))


def estimate_usd(settings: "EnrichmentSettings", sellers: int, without_domain: int) -> float:
    """For sellers that need no follow-up search. A name alone first costs a look-up."""
    tokens = {
        "inputTokens": _PROMPT_TOKENS + settings.max_page_tokens // 2,
        "outputTokens": _ANSWER_TOKENS_PER_FIELD * len(settings.active_fields),
    }
    research = OPENING_CALLS * USD_PER_TAVILY_CALL + model_usd(settings, tokens)
    look_up = USD_PER_TAVILY_CALL + model_usd(settings, {"inputTokens": _PROMPT_TOKENS})
    return sellers * research + without_domain * look_up


def _worst_call_with(settings: "EnrichmentSettings", page_bytes: int) -> float:
    fields = "".join(field.model_dump_json() for field in settings.active_fields.values())
    prompt_bytes = _PROMPT_TOKENS * CHARACTERS_PER_TOKEN // 2 + len(fields.encode())
    thinking = facts_of(resolve_model(settings.model)).thinking_tokens
    return worst_call_usd(settings, prompt_bytes + page_bytes, settings.max_tokens + thinking)


def _whole_cents(usd: float) -> float:
    return math.ceil(usd * 100) / 100
