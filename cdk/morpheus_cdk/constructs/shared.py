"""Values that the State stack hands to other stacks, through Parameter Store.

A plain reference becomes one `Fn::GetStackOutput` for each use, and CloudFormation throttles a
deploy that has about 75. A template parameter is read once, however often it is used.
"""

import json
import re
from collections.abc import Callable
from functools import cache

import jsii
from aws_cdk import (
    CfnOutput,
    CfnParameter,
    IResolveContext,
    IStringProducer,
    Lazy,
    Stack,
    Token,
)
from aws_cdk import aws_ssm as ssm
from constructs import Construct, IConstruct


def shared(owner: IConstruct, value: str) -> str:
    """Stands for `value`, an id or attribute of a resource in `owner`'s stack, in any stack."""
    if not Token.is_unresolved(value):
        return value
    home = Stack.of(owner)
    reference = json.dumps(home.resolve(value), separators=(",", ":"))
    name = re.sub(r"Fn::GetAtt|\"Ref\"|\W", "", reference)
    folder = home.node.try_find_child("Publish") or Construct(home, "Publish")
    assert isinstance(folder, Construct)
    published = folder.node.try_find_child(name)
    if not isinstance(published, _Published):
        published = _Published(folder, name, value)
        # Under the id that CDK gives a plain reference's output. A deployed template may still
        # name it, and CloudFormation needs that template until its own update has succeeded.
        CfnOutput(folder, f"Output{reference}", value=value)
    return published.token


class _Published(Construct):
    def __init__(self, scope: Construct, name: str, value: str) -> None:
        super().__init__(scope, name)
        home = Stack.of(self)
        path = f"/{home.stack_name}/{name}"
        ssm.CfnParameter(self, "Resource", name=path, type="String", value=value)
        self.token = Lazy.uncached_string(_ValueInStack(home, name, path, value))


_stack_of: Callable[..., Stack] = cache(Stack.of)


@jsii.implements(IStringProducer)
class _ValueInStack:
    """Gives each stack that uses the value a parameter for it."""

    def __init__(self, home: Stack, name: str, path: str, value: str) -> None:
        self._home, self._name, self._path = home, name, path
        self._by_stack = {home: value}

    def produce(self, context: IResolveContext) -> str:
        """This runs hundreds of times, and each call to CDK counts."""
        stack = _stack_of(jsii.get(context, "scope"))  # `context.scope` would ask twice
        if stack not in self._by_stack:
            self._by_stack[stack] = self._parameter_in(stack).value_as_string
        return self._by_stack[stack]

    def _parameter_in(self, stack: Stack) -> CfnParameter:
        id, kind = f"State{self._name}", "AWS::SSM::Parameter::Value<String>"
        if isinstance(found := stack.node.try_find_child(id), CfnParameter):
            return found  # a stack that CDK made itself may come as a new object each time
        stack.add_stack_dependency(self._home)
        return CfnParameter(stack, id, type=kind, default=self._path)
