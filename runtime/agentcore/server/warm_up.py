"""Work done before the first healthy ping, when Runtime V2 takes the snapshot that sessions share.

Nothing here may read a secret, open a socket or draw a random number that outlives it.
"""

import os
import random
import ssl
from functools import cache, partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from strands import Agent
from strands.models import BedrockModel

from agentcore import tools
from agentcore.config.loader import load_config
from agentcore.server import LATE_IMPORTS
from agentcore.server.version import version_of
from morpheus_llm import aws, http

_SERVICES = ("bedrock-runtime", "bedrock-agentcore", "secretsmanager", "dynamodb", "ssm")


def warm_up() -> None:
    tools.warm_up(load_config())
    version_of(load_config().settings)
    for module in LATE_IMPORTS:
        import_module(module)
    http.tls()
    # A client loads its service's model. The made-up keys keep it from fetching the role's.
    session = aws.clients().session
    keyless: Any = partial(session.client, aws_access_key_id="-", aws_secret_access_key="-")
    for service in _SERVICES:
        keyless(service)
    # Strands imports parts of itself when it makes its first agent.
    offline: Any = SimpleNamespace(region_name=session.region_name, client=keyless)
    Agent(model=BedrockModel(boto_session=offline, model_id="-"))


@cache
def after_restore() -> None:
    """Call on each request. Every session restored from the snapshot has the same random state."""
    random.seed()
    ssl.RAND_add(os.urandom(32), 32)  # or sessions could share their TLS keys
