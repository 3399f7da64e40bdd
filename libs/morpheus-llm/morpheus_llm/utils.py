"""The import path for model ids."""

from morpheus_llm.models import AgentModelIds

__all__ = ["AgentModelIds"]
