"""What research costs, at list prices."""

from enrichment.settings import EnrichmentSettings
from morpheus_llm.models import cost_usd, resolve_model

USD_PER_TAVILY_CALL = 0.008  # one credit: a basic search, or an extract of up to five pages
OPENING_CALLS = 3  # two searches and an extract
_PROMPT_TOKENS = 1500  # instructions and tool schemas
_ANSWER_TOKENS_PER_FIELD = 80


def estimate_usd(settings: EnrichmentSettings, sellers: int, without_domain: int) -> float:
    """For sellers that need no follow-up search. A name alone first costs a look-up."""
    model = resolve_model(settings.model)
    tokens = {
        "inputTokens": _PROMPT_TOKENS + settings.max_page_tokens // 2,
        "outputTokens": _ANSWER_TOKENS_PER_FIELD * len(settings.active_fields),
    }
    research = OPENING_CALLS * USD_PER_TAVILY_CALL + cost_usd(model, tokens)
    look_up = USD_PER_TAVILY_CALL + cost_usd(model, {"inputTokens": _PROMPT_TOKENS})
    return sellers * research + without_domain * look_up
