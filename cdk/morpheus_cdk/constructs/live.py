"""Which version callers get. Only CloudFormation moves it, so a stack's rollback restores it."""

import hashlib
import json
from collections.abc import Sequence

import jsii
from aws_cdk import (
    Acknowledgment,
    AspectPriority,
    Aspects,
    CfnCondition,
    CfnOutput,
    CfnParameter,
    CfnResource,
    Fn,
    IAspect,
    RemovalPolicy,
    Stack,
    Token,
    Validations,
)
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_ssm as ssm
from constructs import Construct, IConstruct

from morpheus_cdk.constructs.function import PythonFunction
from morpheus_cdk.constructs.l1 import resource_of
from morpheus_cdk.release import NEWEST, NONE, parameter_name


class LiveVersion(Construct):
    """`.version` is `newest`, unless `morpheus deploy` or `rollback` has set the parameter."""

    def __init__(self, scope: Construct, id: str, *, part: str, newest: str) -> None:
        super().__init__(scope, id)
        self.part = part
        self.parameter = CfnParameter(
            self,
            "Parameter",
            default=NEWEST,
            allowed_pattern=f"{NEWEST}|{NONE}|[0-9]+",
            description=f"The version of the {part} that callers get.",
        )
        chosen = self.parameter.value_as_string
        is_none = Fn.condition_equals(chosen, NONE)
        self.exists = CfnCondition(self, "Exists", expression=Fn.condition_not(is_none))
        no_number = Fn.condition_or(Fn.condition_equals(chosen, NEWEST), is_none)
        follows = CfnCondition(self, "Follows", expression=no_number)
        self.version = Token.as_string(Fn.condition_if(follows.logical_id, newest, chosen))
        CfnOutput(Stack.of(self), f"{part}Version", value=newest)
        self.release = _release_of(Stack.of(self))

    def excuse_default_in(self, resource: CfnResource) -> None:
        """Call it on each resource that takes `.version`, or CDK's linter warns of `newest`."""
        reason = "CDK checks the parameter's default, which a condition keeps from the resource."
        Validations.of(resource).acknowledge(
            Acknowledgment(id="CloudFormation-Validate::F3031", reason=reason)
        )

    def omit_until_promoted(self, construct: IConstruct) -> None:
        """Leave a resource out until a first version has been promoted."""
        resource = resource_of(construct, CfnResource)
        resource.cfn_options.condition = self.exists


def _release_of(stack: Stack) -> ssm.CfnParameter:
    """Holds the release's digest, since CloudFormation skips an update that changes no resource.

    A new prompt would otherwise only rename the Enrichment stack's parameters.
    """
    if isinstance(found := stack.node.try_find_child("Release"), ssm.CfnParameter):
        return found
    name = f"/{stack.stack_name}/Release"
    return ssm.CfnParameter(stack, "Release", name=name, type="String", value="unset")


class LiveAlias(LiveVersion):
    """Publishes each change of a function as a version. Callers use `.alias`."""

    def __init__(
        self, scope: Construct, id: str, *, part: str, worker: PythonFunction, table_name: str
    ) -> None:
        function = worker.function
        newest = function.current_version
        super().__init__(scope, id, part=part, newest=newest.version)
        resource = resource_of(newest, lambda_.CfnVersion)
        resource.apply_removal_policy(RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE)
        self.bundle_key = worker.bundle_key
        self.label = resource.logical_id  # which CDK ends with a hash of the function
        Aspects.of(function).add(_DescribeFunction(resource), priority=AspectPriority.READONLY)
        # That hash cannot see a replaced table, which changes the function's environment.
        resource.description = f"{self.label} {table_name}"
        self.alias = lambda_.Alias(self, "Alias", alias_name="live", version=newest)
        alias = resource_of(self.alias, lambda_.CfnAlias)
        alias.function_version = self.version
        self.excuse_default_in(alias)


@jsii.implements(IAspect)
class _DescribeFunction:
    """Gives a function its version's label as its description.

    Lambda refuses to publish an unchanged function, and CDK's hash can change alone: when a stage
    is pinned to its account, say, or CDK is upgraded.
    """

    def __init__(self, version: lambda_.CfnVersion) -> None:
        self._version = version

    def visit(self, node: IConstruct) -> None:
        if isinstance(node, lambda_.CfnFunction):
            label = Stack.of(node).resolve(self._version.logical_id)
            self._version.override_logical_id(label)  # or the description would change it
            node.description = label


def name_parameters_after_release(runtime: CfnResource, parts: Sequence[LiveVersion]) -> None:
    """End each parameter's name with a digest of the release.

    `cdk deploy` keeps a parameter's last value. Under a new name it has none, so a plain deploy
    makes a changed release live, and leaves a rolled-back one alone.
    """
    Aspects.of(runtime).add(_NameParameters(parts))


@jsii.implements(IAspect)
class _NameParameters:
    """Runs at synthesis, when `app.py` has made its changes."""

    def __init__(self, parts: Sequence[LiveVersion]) -> None:
        self._parts = parts

    def visit(self, node: IConstruct) -> None:
        assert isinstance(node, CfnResource)
        properties = Stack.of(node).resolve({**node._cfn_properties, "tags": None})
        digest = hashlib.sha256(json.dumps(properties, sort_keys=True).encode()).hexdigest()
        for live in self._parts:
            live.parameter.override_logical_id(parameter_name(live.part, digest[:16]))
            live.release.value = digest[:16]
