"""The baseline: a plain Strands agent on AgentCore, as the SDKs' guides would have it.

Secrets are read at import and the access token is cached. Each request makes a model, an MCP
connection and a Memory session manager. It runs inside the runtime's bundle, on the same packages.
"""

import json
import os
from contextlib import asynccontextmanager
from functools import lru_cache
from pathlib import Path

import boto3
import httpx2
from bedrock_agentcore.memory.integrations.strands.config import AgentCoreMemoryConfig
from bedrock_agentcore.memory.integrations.strands.session_manager import (
    AgentCoreMemorySessionManager,
)
from bedrock_agentcore.runtime import BedrockAgentCoreApp
from mcp.client.streamable_http import streamable_http_client
from strands import Agent
from strands.models import BedrockModel
from strands.tools.mcp import MCPClient

ENDPOINTS = json.loads(Path("agentcore/config/bundled.json").read_text())["endpoints"]
secret = boto3.client("secretsmanager").get_secret_value(
    SecretId=os.environ["HUBSPOT_OAUTH_SECRET_ID"]
)
GRANT = json.loads(secret["SecretString"])
app = BedrockAgentCoreApp()


@lru_cache
def access_token():
    # The stand-in's refresh tokens work once, so this takes the token that Morpheus stored.
    return GRANT["access_token"]


@asynccontextmanager
async def hubspot():
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {access_token()}"}) as client,
        streamable_http_client(
            ENDPOINTS["hubspot_mcp"], http_client=client, terminate_on_close=False
        ) as streams,
    ):
        yield streams


@app.entrypoint
def invoke(payload, context):
    memory = AgentCoreMemoryConfig(
        memory_id=os.environ["MEMORY_ID"],
        session_id=context.session_id,
        actor_id=payload["actor_id"],
    )
    agent = Agent(
        model=BedrockModel(model_id="us.anthropic.claude-sonnet-4-6", max_tokens=2048),
        system_prompt="You help a sales rep before and after phone calls.",
        tools=[MCPClient(hubspot, startup_timeout=300)],
        session_manager=AgentCoreMemorySessionManager(memory),
        callback_handler=None,
    )
    try:
        return {"ok": True, "output": {"text": str(agent(payload["prompt"]))}}
    finally:
        agent.cleanup()


if __name__ == "__main__":
    app.run(host=os.environ["HOST"], port=int(os.environ["PORT"]))
