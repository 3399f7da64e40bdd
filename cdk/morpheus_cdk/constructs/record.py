"""Puts the stage's record in a template."""

import hashlib
import json

import jsii
from aws_cdk import Aspects, IAspect, Stack, Token
from aws_cdk import aws_ssm as ssm
from constructs import Construct, IConstruct

from morpheus_cdk import record
from morpheus_cdk.settings import stage as settings


class Record(Construct):
    """A parameter holds its digest, since CloudFormation may skip a change to metadata alone."""

    def __init__(
        self, scope: Construct, id: str, *, stage: settings.Stage, stacks: list[Stack]
    ) -> None:
        super().__init__(scope, id)
        name = f"/{Stack.of(self).stack_name}/Record"
        parameter = ssm.CfnParameter(self, "Resource", name=name, type="String", value="unset")
        Aspects.of(parameter).add(_WriteRecord(parameter, stage, stacks))


@jsii.implements(IAspect)
class _WriteRecord:
    """Runs at synthesis, when the list has all the stage's stacks."""

    def __init__(
        self, parameter: ssm.CfnParameter, stage: settings.Stage, stacks: list[Stack]
    ) -> None:
        self._parameter, self._stage, self._stacks = parameter, stage, stacks

    def visit(self, node: IConstruct) -> None:
        regions = {
            stack.stack_name: self._stage.region
            if Token.is_unresolved(stack.region)
            else stack.region
            for stack in self._stacks
        }
        content = record.write_record(self._stage, regions)
        self._parameter.add_metadata(record.KEY, content)
        digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode())
        self._parameter.value = digest.hexdigest()[:16]
