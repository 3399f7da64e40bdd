"""The parts of a stage's settings that the runtime and the Lambdas both use."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from morpheus_llm.models import resolve_model


class Settings(BaseModel):
    """A frozen table of settings that refuses unknown keys. Field docstrings become the docs."""

    # Not `use_attribute_docstrings`, which searches every loaded module as a class is imported.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def _usable(model: str) -> str:
    if "application-inference-profile/" in model:
        raise ValueError("name the model here, and put its profile's ARN in inference_profile")
    resolve_model(model)
    return model


SecretName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9]*([_-][a-z0-9]+)*$", max_length=40)]
ModelName = Annotated[str, AfterValidator(_usable)]
Url = Annotated[str, Field(pattern=r"^(https://\S+|http://127\.0\.0\.1:\d+\S*)$")]
_PROFILE_ARN = r"arn:aws[a-z-]*:bedrock:[a-z0-9-]+:\d{12}:application-inference-profile/[a-z0-9]+"
InferenceProfile = Annotated[str, Field(pattern=rf"^({_PROFILE_ARN})?$")]


class SecretSettings(Settings):
    description: str = Field(default="", max_length=200)
    """What to store in it. `morpheus secrets list` and `doctor` show this."""


OWN_SECRETS = {
    "hubspot": SecretSettings(description="HubSpot's service key"),
    "hubspot-oauth": SecretSettings(description="The grant of HubSpot's MCP connector"),
    "hubspot-webhook": SecretSettings(description="The client secret of HubSpot's webhook app"),
    "tavily": SecretSettings(description="Tavily's API key"),
}


def id_variable(secret: str) -> str:
    """The runtime's environment variable that holds the id of one of our own secrets."""
    return f"{secret.upper().replace('-', '_')}_SECRET_ID"


def id_output(secret: str) -> str:
    """The State stack's output that holds a secret's id."""
    return f"{secret.title().replace('-', '').replace('_', '')}SecretId"


class Endpoints(Settings):
    hubspot_api: Url = "https://api.hubapi.com"
    """HubSpot's REST API."""
    hubspot_mcp: Url = "https://mcp.hubspot.com/"
    """HubSpot's MCP server."""
    hubspot_token: Url = "https://mcp.hubspot.com/oauth/v3/token"
    """Where the MCP connector's tokens are refreshed."""
    tavily_mcp: Url = "https://mcp.tavily.com/mcp/"
    """Tavily's MCP server."""
