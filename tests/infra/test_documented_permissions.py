"""Every role, against the permissions that botocore's documentation names for its operations."""

import re
from functools import cache

import botocore.session

from tests.infra.synthesis import text_of

APIS = {
    "bedrock": ("bedrock-runtime", "bedrock-agent-runtime"),
    "bedrock-agentcore": ("bedrock-agentcore", "bedrock-agentcore-control"),
    "servicequotas": ("service-quotas",),
}
OPERATIONS = {
    "bedrock:InvokeModel": ("InvokeModel", "Converse"),
    "bedrock:InvokeModelWithResponseStream": ("ConverseStream",),
    "lambda:InvokeFunction": ("Invoke",),
    "s3:ListBucket": ("ListObjectsV2",),
    "sqs:SendMessage": ("SendMessage", "SendMessageBatch"),
    "bedrock-agentcore:ConnectBrowserAutomationStream": (),  # a WebSocket
}
# Named in an action's documentation, for a case that is not ours.
NOT_NEEDED = {
    "bedrock:InvokeModel": {"bedrock:InvokeModelWithResponseStream": "It is about denying access."},
    "bedrock:InvokeModelWithResponseStream": {"bedrock:InvokeModel": "It is about denying access."},
    "bedrock-agentcore:InvokeAgentRuntime": {
        "bedrock-agentcore:InvokeAgentRuntimeForUser": "The smoke test sends no user id."
    },
    "ssm:GetParameterHistory": {"ssm:GetParameter.*": "It is about denying access."},
    "s3:GetObject": {
        "s3:GetObjectVersion": "No version is asked for.",
        "s3:ListBucket": "It only turns a 403 into a 404.",
        "s3express:CreateSession": "Ours are not directory buckets.",
        "kms:Decrypt|kms:GenerateDataKey": "Keys that AWS manages encrypt these buckets.",
    },
    "s3:PutObject": {
        "s3:PutObject(Acl|Tagging)": "No ACL or tag is sent.",
        "s3express:CreateSession": "Ours are not directory buckets.",
        "kms:Decrypt|kms:GenerateDataKey": "S3's own keys encrypt the page's bucket.",
    },
    "s3:DeleteObject": {
        "s3:DeleteObjectVersion": "The page's bucket keeps no versions.",
        "s3:PutLifeCycleConfiguration": "It is about denying access.",
        "s3express:CreateSession": "Ours are not directory buckets.",
    },
    "s3:ListBucket": {"s3express:CreateSession": "Ours are not directory buckets."},
}


@cache
def api_model(api):
    return botocore.session.get_session().get_service_model(api)


def documentation(action):
    service, name = action.split(":")
    pages = [
        model.operation_model(operation).documentation
        for operation in OPERATIONS.get(action, (name,))
        for model in map(api_model, APIS.get(service, (service,)))
        if operation in model.operation_names
    ]
    assert pages or action in OPERATIONS, f"Say in OPERATIONS which operation {action} allows."
    return re.sub(r"<[^>]+>", "", " ".join(pages))


def roles(stage):
    for id, policy in stage.of_type(None, "AWS::IAM::Policy").items():
        yield id, stage.statements({"Resources": {id: policy}})


def test_each_role_holds_what_its_operations_are_documented_to_need(everything):
    missing = set()
    for role, statements in roles(everything):
        held = {action for statement in statements for action in statement["Action"]}
        # Services call KMS and EC2 on a role's behalf. Those pages list every use of a key.
        for action in (action for action in held if not action.startswith(("kms:", "ec2:"))):
            named = set(re.findall(r"\b(?!aws:)[a-z][a-z0-9-]+:[A-Z]\w+", documentation(action)))
            excused = "|".join(NOT_NEEDED.get(action, ()))
            missing |= {(role, action, n) for n in named - held if not re.fullmatch(excused, n)}
    assert missing == set()


def test_whoever_calls_a_model_may_do_so_in_the_default_project(everything):
    project, callers = "arn:aws:bedrock:eu-central-1:123456789012:project/default", set()
    for role, statements in roles(everything):
        on_project = {
            action
            for statement in statements
            if project in map(text_of, statement["Resource"]) and "Condition" not in statement
            for action in statement["Action"]
        }
        held = {a for found in statements for a in found["Action"] if a.startswith("bedrock:")}
        assert on_project == {a for a in held if "default project" in documentation(a)}, role
        callers |= {re.sub("Role.*|DefaultPolicy.*", "", role)} if on_project else set()
    assert callers == {"Agents", "Scorer", "Knowledge", "Deploy"}
