"""Puts recorded calls to an IAM evaluator, with the policies that a stage synthesizes."""

import json
import subprocess
from pathlib import Path

from morpheus_llm.models import foundation_model
from tests.infra.synthesis import listed

HERE = Path(__file__).parent
ACCOUNT, REGION = "123456789012", "us-east-1"
_ARNS = {
    "AWS::Bedrock::Guardrail": ("bedrock", "guardrail/"),
    "AWS::Bedrock::KnowledgeBase": ("bedrock", "knowledge-base/"),
    "AWS::BedrockAgentCore::Memory": ("bedrock-agentcore", "memory/"),
    "AWS::DynamoDB::Table": ("dynamodb", "table/"),
    "AWS::KMS::Key": ("kms", "key/"),
    "AWS::Logs::LogGroup": ("logs", "log-group:"),
    "AWS::SecretsManager::Secret": ("secretsmanager", "secret:"),
    "AWS::SQS::Queue": ("sqs", ""),
}
_SINGLE = {
    "guardrail": "AWS::Bedrock::Guardrail",
    "key": "AWS::KMS::Key",
    "knowledge-base": "AWS::Bedrock::KnowledgeBase",
    "memory": "AWS::BedrockAgentCore::Memory",
    "table": "AWS::DynamoDB::Table",
}


class Roles:
    """Every resource's ARN is made from its logical id."""

    def __init__(self, synthesized):
        self.synthesized = synthesized
        self.resources = {
            id: resource
            for template in synthesized.templates.values()
            for id, resource in template["Resources"].items()
        }
        self.parameters = synthesized.runtime["Parameters"] | synthesized.enrichment["Parameters"]
        self.statements = {}
        for component in ("Agents", "Intake", "Scorer", "Writer", "WebKeeper"):
            policy = self.resources[self._id("AWS::IAM::Policy", f"{component}Role")]
            written = policy["Properties"]["PolicyDocument"]["Statement"]
            self.statements[component] = self._resolve(written)

    def actions(self, component):
        return {a for statement in self.statements[component] for a in listed(statement["Action"])}

    def denied(self, calls):
        asked = [(call, *request) for call in sorted(calls) for request in self._requests(call)]
        simulations = [
            {
                "identityPolicies": [{"name": "role", "policy": self._policy(call.component)}],
                "serviceControlPolicies": [],
                "resourceControlPolicies": [],
                "resourcePolicy": self._key_policy() if call.action.startswith("kms:") else None,
                "request": {
                    "action": call.action,
                    "principal": f"arn:aws:iam::{ACCOUNT}:role/{call.component}",
                    "resource": {"accountId": ACCOUNT, "resource": arn},
                    "contextVariables": context,
                },
            }
            for call, arn, context in asked
        ]
        verdicts = zip(asked, _judge(simulations), strict=True)
        return {call: verdict for (call, *_), verdict in verdicts if verdict != "Allowed"}

    def _policy(self, component):
        return {"Version": "2012-10-17", "Statement": self.statements[component]}

    def _key_policy(self):
        return self._resolve(self.resources[self._id(_SINGLE["key"])]["Properties"]["KeyPolicy"])

    def _requests(self, call):
        """The ARNs that AWS authorizes for one call, each with its condition keys."""
        kind, _, name = call.resource.partition("/")
        if kind == "model":
            profile = f"arn:aws:bedrock:{REGION}:{ACCOUNT}:inference-profile/{name}"
            yield profile, {}
            yield f"arn:aws:bedrock:{REGION}:{ACCOUNT}:project/default", {}
            for region in ("us-east-1", "us-east-2", "us-west-2"):  # where the profile routes
                model = f"arn:aws:bedrock:{region}::foundation-model/{foundation_model(name)}"
                yield model, {"bedrock:InferenceProfileArn": profile}
        elif kind in ("browser", "code-interpreter"):
            yield f"arn:aws:bedrock-agentcore:{REGION}:aws:{call.resource}", {}
        elif kind == "bucket":
            bucket, slash, key = name.partition("/")
            upload = self.resources[self._id("Custom::PageUpload")]["Properties"]
            real = {"page": "WebFiles", "cdk-assets": upload["ZipBucket"]}[bucket]
            yield f"arn:aws:s3:::{real}{slash}{key}", {}
        elif kind == "secret":
            yield self._resolve(self._output(f"{name.title().replace('-', '')}SecretId")), {}
        elif kind == "queue":
            yield self._resolve(self._output(f"{name}QueueUrl")), {}
        elif kind == "key":
            via = {"kms:ViaService": f"{name}.{REGION}.amazonaws.com"}
            yield self._arn(self._id(_SINGLE[kind])), via
        else:
            keys = {"dynamodb:LeadingKeys": [f"{prefix}#any" for prefix in call.keys]}
            arn = self._arn(self._id(_SINGLE[kind])) + (name and f"/{name}")
            yield arn, keys if call.keys else {}

    def _id(self, kind, start=""):
        (id,) = (i for i, r in self.resources.items() if r["Type"] == kind and i.startswith(start))
        return id

    def _output(self, name):
        outputs = (template.get("Outputs", {}) for template in self.synthesized.templates.values())
        return next(found[name]["Value"] for found in outputs if name in found)

    def _published(self, name):
        found = self.synthesized.of_type(None, "AWS::SSM::Parameter").values()
        return next(p["Properties"]["Value"] for p in found if p["Properties"]["Name"] == name)

    def _arn(self, id):
        if self.resources[id]["Type"] == "AWS::S3::Bucket":
            return f"arn:aws:s3:::{id}"
        service, prefix = _ARNS[self.resources[id]["Type"]]
        return f"arn:aws:{service}:{REGION}:{ACCOUNT}:{prefix}{id}"

    def _resolve(self, value):
        match value:
            case {"Fn::Join": [separator, parts]}:
                return separator.join(self._resolve(parts))
            case {"Fn::GetStackOutput": {"OutputName": name}}:
                return self._resolve(self._output(name))
            case {"Ref": id} if id in self.parameters:
                return self._resolve(self._published(self.parameters[id]["Default"]))
            case {"Ref": id} | {"Fn::GetAtt": [id, _]}:
                return {"AWS::Partition": "aws", "AWS::AccountId": ACCOUNT}.get(id) or self._arn(id)
            case dict():
                return {key: self._resolve(item) for key, item in value.items()}
            case list():
                return [self._resolve(item) for item in value]
        return value


def _judge(simulations):
    if not (HERE / "node_modules").exists():
        install = ["npm", "install", "--silent", "--no-package-lock", "--ignore-scripts"]
        subprocess.run(install, cwd=HERE, check=True)
    given = json.dumps([{k: v for k, v in s.items() if v is not None} for s in simulations])
    return json.loads(
        subprocess.check_output(["node", "judge.mjs"], input=given.encode(), cwd=HERE)
    )
