"""`morpheus users` on a stage in AWS, where Cognito mails the invitations."""

import json
from unittest import mock

import pytest

from morpheus_cli.client.target import Target
from morpheus_cli.operations import users
from morpheus_cli.operations.smoke_plan import Plan, Workflow
from morpheus_llm import aws as aws_clients
from morpheus_llm.errors import MorpheusError
from tests.cli import morpheus

ANN = "ann@example.com"
DISCOVERY = "https://id.example.com/.well-known/openid-configuration"


@pytest.fixture
def run(aws):
    cognito = aws_clients.clients().configured(read_timeout=30).cognito
    persona = {"Name": "persona", "AttributeDataType": "String", "Mutable": True}
    made = cognito.create_user_pool(PoolName="p", UsernameAttributes=["email"], Schema=[persona])
    pool = {"UserPoolId": made["UserPool"]["Id"]}
    client = cognito.create_user_pool_client(**pool, ClientName="web")["UserPoolClient"]
    outputs = pool | {"WebClientId": client["ClientId"], "WebUrl": "https://sales.example.com"}
    plan = Plan(workflows={"chat": Workflow(personas=["sales_rep", "coach"], input=None)})
    with (
        mock.patch.object(Target, "outputs", outputs),
        mock.patch("morpheus_cli.output.parse_settings", return_value={"web.enabled": "true"}),
        mock.patch.object(users, "load_plan", return_value=plan),
    ):
        yield lambda *args: morpheus("users", *args, "--stage", "dev")


def sent(standins, operation):
    return [json.loads(call.body) for call in standins["aws"].calls if call.operation == operation]


def test_cognito_mails_the_invitation_and_no_password_is_set_or_shown(run, standins):
    added = run("add", " Ann@Example.COM ", "--json").json
    assert (added["email"], added["personas"], added["status"]) == (ANN, ["sales_rep"], "invited")
    assert added["created"] and "password" not in added
    (request,) = sent(standins, "AdminCreateUser")
    assert request["DesiredDeliveryMediums"] == ["EMAIL"]
    assert not request.keys() & {"MessageAction", "TemporaryPassword"}
    assert not sent(standins, "AdminSetUserPassword")


def test_adding_again_repeats_the_invitation_and_keeps_the_personas(run, standins):
    run("add", ANN, "--persona", "researcher")
    assert run("add", ANN, "--json").json["personas"] == ["researcher"]
    assert sent(standins, "AdminCreateUser")[-1]["MessageAction"] == "RESEND"


def test_personas_are_taken_as_typed_and_may_come_from_an_extension(run):
    run("add", ANN, "--persona", "Coach,sales_rep", "--persona", "coach")
    (listed,) = run("list", "--json").json
    assert listed["personas"] == ["coach", "sales_rep"]


@pytest.mark.parametrize(
    ("args", "remedy"),
    [
        (["add", ANN, "--persona", "boss"], "no persona boss. Use: coach, sales_rep"),
        (["add", ANN, "--persona", ""], "Give --persona a name"),
        (["add", "ann"], "such as rita@example.com"),
        (["add", f"Ann <{ANN}>"], "Give one alone"),
        (["add", f"{ANN},bo@example.com"], "Give one alone"),
        (["remove", ANN], "morpheus users list --stage dev"),
    ],
)
def test_bad_input_gets_a_remedy_and_adds_nobody(run, args, remedy):
    ran = run(*args)
    assert ran.code == 1 and remedy in ran.stderr
    assert run("list", "--json").json == []


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"web.enabled": "false"}, "Set web.enabled = true"),
        ({"web.oidc.discovery_url": DISCOVERY, "web.oidc.client_id": "c"}, "`persona` claim"),
    ],
)
def test_a_stage_with_no_pool_says_what_to_do(settings, remedy):
    with pytest.raises(MorpheusError, match=remedy):
        users.UserPool(Target("dev", {"web.enabled": "true"} | settings))
