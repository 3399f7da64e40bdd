"""The personas by voice, over a WebSocket."""

from agentcore.voice.call import converse

__all__ = ["converse"]
