from morpheus_llm.providers.base_service import BaseAgentService

__all__ = ["BaseAgentService"]
