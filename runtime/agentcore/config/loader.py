"""What agents and tools may know about their stage: its settings, resources and secrets."""

import os
from functools import cache, cached_property
from pathlib import Path

from agentcore.config.resources import Resources
from agentcore.config.settings import (
    AgentSettings,
    Identity,
    RuntimeSettings,
    no_such_secret,
    no_such_value,
)
from agentcore.knowledge.corpus import SHIPPED_CORPORA
from morpheus_llm.aws.secrets import Secret
from morpheus_llm.errors import MorpheusError
from morpheus_llm.models import resolve_model
from morpheus_llm.types import AgentConfig

_BUNDLED = Path(__file__).with_name("bundled.json")


class AppConfig:
    """Making one reads nothing."""

    corpora_dirs: tuple[Path, ...] = (SHIPPED_CORPORA,)

    @cached_property
    def settings(self) -> RuntimeSettings:
        path = Path(os.environ.get("MORPHEUS_SETTINGS", _BUNDLED))
        if path == _BUNDLED and not path.exists():  # imported as a library, outside a bundle
            return RuntimeSettings()
        return RuntimeSettings.model_validate_json(path.read_bytes())

    @cached_property
    def resources(self) -> Resources:
        return Resources()

    @property
    def is_web_runtime(self) -> bool:
        """The second runtime of an IAM stage, which only the web app calls."""
        return os.environ.get("CALLERS") == "web"

    @property
    def identity(self) -> Identity:
        """How this runtime knows its callers."""
        return self.settings.web.identity if self.is_web_runtime else self.settings.identity

    def value(self, name: str) -> str:
        """A value from the stage's `[values]`, or one that app.py added."""
        if name in self.settings.values:
            return self.settings.values[name]
        if (added := self.resources.added_value(name)) is None:
            raise MorpheusError("not_configured", no_such_value(name))
        return added

    def secret(self, name: str) -> str:
        """The value of one of the stage's secrets, at most five minutes old."""
        if name not in self.settings.runtime_secrets:
            raise MorpheusError("not_configured", no_such_secret(name))
        return self.resources.secret_value(name)

    def persona(self, name: str) -> AgentSettings:
        """A persona that only code registers takes the default persona's model and prompt."""
        if name in self.settings.agents:
            return self.settings.agents[name]
        default = self.settings.agents[self.settings.default_persona]
        return AgentSettings(**default.model_dump(include={"model", "inference_profile", "prompt"}))

    def agent(self, name: str) -> AgentConfig:
        agent = self.persona(name)
        return AgentConfig(
            model_id=resolve_model(agent.model),
            system_prompt=agent.prompt,
            max_tokens=agent.max_tokens,
            max_turns=agent.max_turns,
            temperature=agent.temperature,
            inference_profile=agent.inference_profile,
        )

    @property
    def stage(self) -> str:
        return self.resources.stage

    @property
    def region(self) -> str:
        return os.environ.get("AWS_REGION") or self.resources.variable("AWS_DEFAULT_REGION")

    @property
    def table_name(self) -> str:
        return self.resources.variable("TABLE_NAME")

    @property
    def knowledge_base_id(self) -> str:
        return self.resources.variable("KNOWLEDGE_BASE_ID")

    @property
    def hubspot_queue_url(self) -> str | None:
        """The queue of enrichment's writer. It is set if the web app and enrichment are on."""
        return os.environ.get("HUBSPOT_QUEUE_URL")

    @property
    def hubspot_key(self) -> Secret:
        return self.resources.secret("hubspot")

    @property
    def tavily_api_key(self) -> str:
        return self.secret("tavily")

    @property
    def hubspot_client_id(self) -> str:
        return self.resources.hubspot_grant().client_id

    @property
    def hubspot_client_secret(self) -> str:
        return self.resources.hubspot_grant().client_secret

    @property
    def hubspot_refresh_token(self) -> str:
        return self.resources.hubspot_grant().refresh_token


@cache
def load_config() -> AppConfig:
    return AppConfig()
