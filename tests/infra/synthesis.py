"""Synthesizes each variant once, in this process, with cdk-nag on and bundling skipped."""

import json
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from morpheus_cdk.settings.stage import Stage
from morpheus_cdk.stages import load_stage

PROJECT = Path(__file__).parents[2]
CUSTOM_ADDRESS = {
    "web.domain": "sales.example.com",
    "web.certificate_arn": "arn:aws:acm:us-east-1:123456789012:certificate/0123-abcd",
    "web.acl_arn": "arn:aws:wafv2:us-east-1:123456789012:global/webacl/sales/0123-abcd",
}
EVERYTHING = {
    "account": "123456789012",
    "region": "eu-central-1",
    "agents.dialler.tools": "shell,editor,python_repl",
    "agents.researcher.tools": "browser",
    "identity.mode": "jwt",
    "identity.discovery_url": "https://login.example.com/.well-known/openid-configuration",
    "identity.audiences": "morpheus",
    "web.enabled": "true",
    "web.oidc.client_id": "morpheus",
    **CUSTOM_ADDRESS,
    "voice.enabled": "true",
    "knowledge.store": "knowledge_base",
    "monitoring.alarm_email": "oncall@example.com",
    "monitoring.monthly_budget_usd": "500",
    "monitoring.transaction_search": "true",
    "network.subnet_ids": "subnet-0123456789abcdef0,subnet-0123456789abcdef1",
    "network.security_group_ids": "sg-0123456789abcdef0",
    "permissions_boundary": "company-boundary",
    "bootstrap_qualifier": "sales1",
    "tags.cost-centre": "4711",
    "pipeline.repository": "acme/morpheus",
}


@dataclass
class Synthesized:
    stage: Stage
    templates: dict  # by "State", "Runtime", "Enrichment" and "Pipeline"
    manifest: dict
    metadata: dict  # each construct's entries, by path

    @property
    def state(self):
        return self.templates["State"]

    @property
    def runtime(self):
        return self.templates["Runtime"]

    @property
    def enrichment(self):
        return self.templates["Enrichment"]

    def of_type(self, stack, kind):
        """Resources by logical id. `stack` is a template, its name, or None for all of them."""
        stack = self.templates[stack.title()] if isinstance(stack, str) else stack
        return {
            id: resource
            for template in ([stack] if stack else self.templates.values())
            for id, resource in template["Resources"].items()
            if resource["Type"] == kind
        }

    def only(self, stack, kind):
        (resource,) = self.of_type(stack, kind).values()
        return resource

    def statements(self, stack):
        """Every statement of the stack's policies, with actions and resources as lists."""
        return [
            {**found, "Action": listed(found["Action"]), "Resource": listed(found["Resource"])}
            for policy in self.of_type(stack, "AWS::IAM::Policy").values()
            for found in policy["Properties"]["PolicyDocument"]["Statement"]
        ]

    def actions(self, stack):
        return {action for statement in self.statements(stack) for action in statement["Action"]}


def listed(value):
    return value if isinstance(value, list) else [value]


def text_of(value):
    """A template value as one string, with `<name>` for what CloudFormation fills in."""
    match value:
        case {"Fn::Join": [separator, parts]}:
            return separator.join(map(text_of, parts))
        case (
            {"Ref": name} | {"Fn::GetAtt": [name, _]} | {"Fn::GetStackOutput": {"OutputName": name}}
        ):
            return f"<{name}>"
    return value if isinstance(value, str) else json.dumps(value)


@cache
def synthesize(stage="dev", alter=None, **overrides):
    """Raises if cdk-nag objects. `alter` is called with the stacks before they are checked."""
    from aws_cdk import App, Validations
    from cdk_nag import AwsSolutionsChecks

    from morpheus_cdk.app import add_stage

    settings = load_stage(stage, overrides, PROJECT)
    with tempfile.TemporaryDirectory() as out:
        # cfn-lint has a test of its own, which does the built-in validation's work once for all.
        app = App(
            outdir=out,
            context={"aws:cdk:bundling-stacks": []},
            builtin_cloud_formation_validation=False,
        )
        stacks = add_stage(app, settings, PROJECT)
        if alter:
            alter(stacks)
        Validations.of(app).add_plugins(AwsSolutionsChecks(app))
        app.synth()
        templates = {
            path.name.removesuffix(".template.json").split("-")[-1]: json.loads(path.read_text())
            for path in sorted(Path(out).glob("*.template.json"))
        }
        metadata = {}
        for path in Path(out).glob("*.metadata.json"):
            metadata |= json.loads(path.read_text())
        manifest = json.loads(Path(out, "manifest.json").read_text())
        return Synthesized(settings, templates, manifest, metadata)
