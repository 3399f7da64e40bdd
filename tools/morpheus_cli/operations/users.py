"""The people who may sign in to the web app, in the stage's Cognito user pool."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from agentcore.config.settings import PERSONA_ATTRIBUTE, personas_in
from morpheus_cdk.stages import find_project
from morpheus_cli.client.target import Target
from morpheus_cli.operations.smoke_plan import load_plan
from morpheus_llm.errors import MorpheusError
from morpheus_local.standins import credentials

_ADDRESS = r"[a-z0-9._%+'&=#/-]+@([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)+[a-z0-9-]{2,}"
_LONGEST_ADDRESS = 128  # of a user name in Cognito


@dataclass(frozen=True)
class User:
    email: str
    personas: list[str]
    status: Literal["active", "invited", "disabled"]


def address_in(typed: str) -> str:
    """In lower case, since the runtime keeps a user's data under the address as it is stored."""
    email = typed.strip().lower()
    if len(email) > _LONGEST_ADDRESS or not re.fullmatch(_ADDRESS, email):
        message = f"{typed!r} is not an email address. Give one alone, such as rita@example.com."
        raise MorpheusError("invalid_input", message)
    return email


class UserPool:
    def __init__(self, target: Target) -> None:
        _require_pool(target)
        self._target, self._cognito = target, target.aws.cognito
        self._id = target.output("UserPoolId")

    def everyone(self) -> list[User]:
        pages = self._cognito.get_paginator("list_users").paginate(UserPoolId=self._id)
        users = (_user(found, found["Attributes"]) for found in pages.search("Users[]"))
        return sorted(users, key=lambda user: user.email)

    def find(self, email: str) -> User | None:
        try:
            found = self._cognito.admin_get_user(UserPoolId=self._id, Username=email)
        except self._cognito.exceptions.UserNotFoundException:
            return None
        return _user(found, found["UserAttributes"])

    def add(self, email: str, personas: Sequence[str]) -> tuple[User, bool]:
        """Also says whether the user is new. With no `personas`, a known user keeps theirs."""
        personas, known = self._checked(personas), self.find(email)
        if not known:
            self._create(email, personas or [self._target.settings.default_persona])
        elif personas:
            self._cognito.admin_update_user_attributes(
                UserPoolId=self._id, Username=email, UserAttributes=[_attribute_of(personas)]
            )
        if self._target.local:  # which sends no mail
            self._cognito.admin_set_user_password(
                UserPoolId=self._id, Username=email, Password=credentials.PASSWORD, Permanent=True
            )
        elif known and known.status == "invited":  # the first invitation may have expired
            self._cognito.admin_create_user(
                UserPoolId=self._id,
                Username=email,
                MessageAction="RESEND",
                DesiredDeliveryMediums=["EMAIL"],
            )
        return self._require(email), not known

    def remove(self, email: str) -> User:
        user = self._require(email)
        self._cognito.admin_user_global_sign_out(UserPoolId=self._id, Username=email)
        self._cognito.admin_delete_user(UserPoolId=self._id, Username=email)
        return user

    def _create(self, email: str, personas: Sequence[str]) -> None:
        self._cognito.admin_create_user(
            UserPoolId=self._id,
            Username=email,
            UserAttributes=[
                {"Name": "email", "Value": email},
                # Its password arrives only by mail, so signing in proves the address.
                {"Name": "email_verified", "Value": "true"},
                _attribute_of(personas),
            ],
            DesiredDeliveryMediums=["EMAIL"],
        )

    def _require(self, email: str) -> User:
        if user := self.find(email):
            return user
        stage = self._target.name
        message = f"Stage {stage} has no user {email}. See `morpheus users list --stage {stage}`."
        raise MorpheusError("invalid_input", message)

    def _checked(self, typed: Sequence[str]) -> list[str]:
        names, stage = [*dict.fromkeys(personas_in(" ".join(typed).lower()))], self._target.settings
        if typed and not names:
            raise MorpheusError("invalid_input", "Give --persona a name, or leave it out.")
        if {*names} <= stage.agents.keys():  # so the extensions need not be imported
            return names
        workflows = load_plan(stage, find_project()).workflows.values()
        known = sorted({name for workflow in workflows for name in workflow.personas})
        if unknown := [name for name in names if name not in known]:
            message = f"Stage {stage.name} has no persona {unknown[0]}. Use: {', '.join(known)}."
            raise MorpheusError("invalid_input", message)
        return names


def _require_pool(target: Target) -> None:
    stage = target.settings
    is_off = f"The web app is off in {target.name}. Set web.enabled = true and deploy."
    if not stage.web.enabled:
        raise MorpheusError("not_configured", is_off)
    if not stage.has_user_pool:
        identity = stage.web.identity if stage.has_web_runtime else stage.identity
        claim = identity.persona_claim
        personas = f", and list their personas in the token's `{claim}` claim" if claim else ""
        raise MorpheusError(
            "not_configured",
            f"People sign in to {target.name} at your company's issuer. Add and remove them"
            f" there{personas}.",
        )
    if "RuntimeId" in target.outputs and "UserPoolId" not in target.outputs:  # as last deployed
        raise MorpheusError("not_configured", is_off)


def _attribute_of(personas: Sequence[str]) -> Any:
    return {"Name": PERSONA_ATTRIBUTE, "Value": " ".join(personas)}


def _user(found: Any, attributes: Any) -> User:
    values = {each["Name"]: each["Value"] for each in attributes}
    email, personas = values.get("email", found["Username"]), values.get(PERSONA_ATTRIBUTE, "")
    if not found["Enabled"]:
        return User(email, personas_in(personas), "disabled")
    is_invited = found["UserStatus"] == "FORCE_CHANGE_PASSWORD"
    return User(email, personas_in(personas), "invited" if is_invited else "active")
