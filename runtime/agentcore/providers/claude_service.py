from morpheus_llm.providers.claude_service import ClaudeAgentService

__all__ = ["ClaudeAgentService"]
