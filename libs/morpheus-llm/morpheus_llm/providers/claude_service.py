"""Claude and other Converse models on Bedrock, authenticated by the process's IAM role."""

from functools import cache
from types import SimpleNamespace
from typing import Any

from strands import Agent
from strands.models import BedrockModel, CacheConfig, ModelInfo

from morpheus_llm import aws
from morpheus_llm.deadline import remaining
from morpheus_llm.errors import MorpheusError
from morpheus_llm.models import facts_of, profile_for
from morpheus_llm.providers.base_service import BaseAgentService
from morpheus_llm.types import AgentConfig, RunOptions

SILENCE_SECONDS = 120


class ClaudeAgentService(BaseAgentService):
    def _make_agent(self, options: RunOptions | None = None) -> Agent:
        config = self._config
        return Agent(
            model=make_bedrock_model(config),
            system_prompt=(options and options.system_prompt) or config.system_prompt,
            tools=self._resolve_tools(),
            retry_strategy=None,  # botocore retries
        )


def make_bedrock_model(config: AgentConfig, **settings: Any) -> BedrockModel:
    """On the shared client, with the region's profile. `settings` are BedrockModel's."""
    client = _within_deadline(aws.clients().bedrock_runtime)
    region = client.meta.region_name
    try:
        model_id = profile_for(config.model_id, region)
    except ValueError as error:
        raise MorpheusError("not_configured", f"{error}.") from error
    facts = facts_of(model_id)
    settings |= {
        "model_id": model_id,
        "max_tokens": config.max_tokens + facts.thinking_tokens,
    }
    if config.temperature is not None:
        settings.setdefault("temperature", config.temperature)
    if facts.caches:
        settings["cache_config"] = CacheConfig(strategy="anthropic")
    # BedrockModel takes no client, only a session to make one from.
    session: Any = SimpleNamespace(region_name=region, client=lambda **_: client)
    model = _Model(boto_session=session, **settings)
    model.inference_profile = config.inference_profile
    return model


_model_infos: dict[str, ModelInfo] = {}  # by the model's settings


class _Model(BedrockModel):
    inference_profile = ""

    @property
    def model_info(self) -> ModelInfo:
        """Kept, because Strands would work this out again at each use."""
        if (key := repr(self.config)) not in _model_infos:
            _model_infos[key] = super().model_info
        return _model_infos[key]

    def format_request(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Strands tells what a model takes from its id, which a profile's ARN does not show."""
        request = super().format_request(*args, **kwargs)
        return request | {"modelId": self.inference_profile or request["modelId"]}


@cache
def _within_deadline(client: Any) -> Any:
    """Keep botocore from waiting on a model call, or paying for it again, after the deadline."""

    def bound(request: Any, **_: Any) -> None:
        request.context["read_timeout"] = remaining(SILENCE_SECONDS)

    client.meta.events.register("request-created.bedrock-runtime", bound)
    return client
