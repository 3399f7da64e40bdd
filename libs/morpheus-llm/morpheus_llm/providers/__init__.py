"""Agent services: a model SDK behind one stable interface."""

from morpheus_llm.providers.base_service import BaseAgentService
from morpheus_llm.providers.claude_service import ClaudeAgentService, make_bedrock_model

__all__ = ["BaseAgentService", "ClaudeAgentService", "make_bedrock_model"]
