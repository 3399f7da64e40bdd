"""The parts of a stage's settings that the runtime and the Lambdas both use."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from morpheus_llm.models import resolve_model


class Settings(BaseModel):
    """A frozen table of settings that refuses unknown keys. Field docstrings become the docs."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, defer_build=True
    )


def _usable(model: str) -> str:
    resolve_model(model)
    return model


SecretName = Literal["hubspot", "hubspot-oauth", "hubspot-webhook", "tavily"]
ModelName = Annotated[str, AfterValidator(_usable)]
Url = Annotated[str, Field(pattern=r"^(https://\S+|http://127\.0\.0\.1:\d+\S*)$")]


class Endpoints(Settings):
    hubspot_api: Url = "https://api.hubapi.com"
    """HubSpot's REST API."""
    hubspot_mcp: Url = "https://mcp.hubspot.com/"
    """HubSpot's MCP server."""
    hubspot_token: Url = "https://mcp.hubspot.com/oauth/v3/token"
    """Where the MCP connector's tokens are refreshed."""
    tavily_mcp: Url = "https://mcp.tavily.com/mcp/"
    """Tavily's MCP server."""
