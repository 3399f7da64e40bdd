"""The code that runs in AgentCore Runtime."""
