"""Work done before the first healthy ping, when Runtime V2 takes the snapshot that sessions share.

Nothing here may read a secret, open a socket or draw a random number that outlives it.
"""

from agentcore import tools
from agentcore.config.loader import load_config
from morpheus_llm import aws

_SERVICES = ("bedrock-runtime", "bedrock-agentcore", "secretsmanager", "dynamodb")


def warm_up() -> None:
    config = load_config()
    tools.warm_up(config)
    for service in _SERVICES:
        # Loads the service's model. The made-up keys keep botocore from fetching the role's.
        aws.session().client(service, aws_access_key_id="-", aws_secret_access_key="-")
