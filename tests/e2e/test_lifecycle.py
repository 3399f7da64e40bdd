"""A stage's whole life. It has a deployment of its own, which it ends by destroying."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from botocore.exceptions import ClientError

import agentcore
from morpheus_local import deployment as local
from tests.e2e.browser import Browser
from tests.e2e.conftest import deployed
from tests.waiting import eventually, processes_of

pytestmark = pytest.mark.deploys

WEBHOOK_SECRET = "set-by-the-operator"
MARKER = "This is the changed code"


def chat(deployment, prompt, session="lifecycle"):
    ran = deployment.morpheus("chat", prompt, "--session", session, "--actor", "bo", "--json")
    assert ran.code == 0, ran.stderr
    return ran.json["output"]["text"]


def stacks(deployment):
    found = deployment.client("cloudformation").describe_stacks()["Stacks"]
    return {
        stack["StackName"]: stack.get("LastUpdatedTime")
        for stack in found
        if stack["StackName"].startswith("Morpheus-") and stack["StackStatus"] != "DELETE_COMPLETE"
    }


def serving(deployment):
    """What callers get: each runtime's and Lambda's version, and a part of the rubric and page."""
    outputs, lambda_ = deployment.outputs, deployment.client("lambda")
    control, found = deployment.client("bedrock-agentcore-control"), {}
    for part in ("Runtime", "WebRuntime"):
        found[part] = control.get_agent_runtime_endpoint(
            agentRuntimeId=outputs[f"{part}Id"], endpointName="live"
        )["liveVersion"]
    for part in ("Scorer", "Writer", "Intake"):
        alias = lambda_.get_alias(FunctionName=outputs[f"{part}FunctionName"], Name="live")
        found[part] = alias["FunctionVersion"]
    rubric = deployment.client("dynamodb").get_item(
        TableName=outputs["TableName"], Key={"pk": {"S": "rubric#deployed"}, "sk": {"S": "rubric"}}
    )
    coverage = json.loads(rubric["Item"]["settings"]["S"])["min_coverage"]
    return found | {"coverage": coverage, "notice": Browser(outputs["WebUrl"]).config["notice"]}


def test_a_stages_whole_life(tmp_path):
    with deployed(tmp_path) as deployment:
        callers_get_a_version_only_once_it_has_passed_and_until_a_rollback(deployment)
        data_outlives_a_deploy_with_new_code_and_one_with_no_change(deployment, tmp_path)
        destroy_leaves_nothing(deployment)
        down_leaves_no_process_and_no_data(deployment)


def callers_get_a_version_only_once_it_has_passed_and_until_a_rollback(deployment):
    def answer(endpoint="live"):
        reply = deployment.client("bedrock-agentcore").invoke_agent_runtime(
            agentRuntimeArn=deployment.outputs["RuntimeArn"],
            qualifier=endpoint,
            payload='{"prompt": "Charge 4111 1111 1111 1111"}',
        )
        return json.load(reply["response"])["output"]["text"], model.calls[-1].path

    good, model = serving(deployment), deployment.standins["model"]
    changes = ["agents.sales_rep.model=NOVA_LITE", "guardrail.enabled=true"]
    changes += ["enrichment.min_coverage=0.25", "evals.gate=[]", "web.notice=New"]
    deploy = ["deploy", "--stage", "local", "--yes", *(f"-c{change}" for change in changes)]
    model.fail("401", times=1000)
    try:
        failed = deployment.morpheus(*deploy)
    finally:
        model.recover()
    assert failed.code == 1 and f"`live` stays on version {good['Runtime']}" in failed.stderr
    assert 'agents.sales_rep.model: "CLAUDE_SONNET_4_6" → "NOVA_LITE"' in failed.stderr
    assert serving(deployment) == good and "sonnet" in answer()[1]
    with pytest.raises(ClientError, match="explicit deny"):
        answer("DEFAULT")
    newest = {part: deployment.outputs[f"{part}Version"] for part in good if part[0].isupper()}
    assert not newest.items() & good.items()
    assert "no version" in deployment.morpheus("rollback", "--to", newest["Runtime"]).stderr

    passed = deployment.morpheus(*deploy)
    assert passed.code == 0, passed.stderr
    for change in ("agents.sales_rep.model: ", "enrichment.min_coverage: "):  # against `live`
        assert change in passed.stderr
    assert serving(deployment) == newest | {"coverage": 0.25, "notice": "New"}
    text, path = answer()
    assert "nova-lite" in path and "{CREDIT_DEBIT_CARD_NUMBER}" in text and "4111" not in text

    assert deployment.morpheus("rollback", "--json").json["live_version"] == good["Runtime"]
    assert serving(deployment) == good and "sonnet" in answer()[1]


def data_outlives_a_deploy_with_new_code_and_one_with_no_change(deployment, tmp_path):
    assert deployment.morpheus("secrets", "set", "hubspot-webhook", input=WEBHOOK_SECRET).code == 0
    chat(deployment, "My nickname is Zephyr.")

    outputs = deployment.outputs

    changed = shutil.copytree(Path(agentcore.__file__).parent, tmp_path / "code/agentcore")
    main = changed / "main.py"
    main.write_text(main.read_text().replace("import gc\n", f"import gc\nprint({MARKER!r})\n"))
    contacts = tmp_path / "contacts.csv"
    contacts.write_text("First Name,Last Name,Phone Number\nMina,Park,+1 202 555 0199\n")
    env = {"PYTHONPATH": os.pathsep.join([str(changed.parent), *sys.path])}
    again = deployment.morpheus("local", "up", "--contacts", contacts, "--json", env=env)
    assert again.code == 0, again.stderr
    now = again.json["outputs"]
    assert int(now["RuntimeVersion"]) > int(outputs["RuntimeVersion"])
    assert serving(deployment)["Runtime"] == now["RuntimeVersion"]  # whatever was rolled back
    assert now["MemoryId"] == outputs["MemoryId"]

    updated = stacks(deployment)
    unchanged = deployment.morpheus("local", "up", "--json", env=env).json
    assert unchanged["outputs"] == now and unchanged["web"]["url"] == now["WebUrl"]
    assert [bool(user["password"]) for user in unchanged["web"]["users"]] == [True, True]
    assert stacks(deployment) == updated and len(updated) == 3

    assert "Zephyr" in chat(deployment, "Hello again")
    assert "Zephyr" in chat(deployment, "Hello again", session="a-new-session")
    secret = deployment.client("secretsmanager").get_secret_value(
        SecretId=now["HubspotWebhookSecretId"]
    )
    assert secret["SecretString"] == WEBHOOK_SECRET
    assert "Mina Park" in deployment.morpheus("brief", "+1 202 555 0199").stdout
    assert MARKER in deployment.morpheus("logs", "runtime").stdout  # printed before the snapshot
    prefix = now["RuntimeLogGroup"].removesuffix("live")
    groups = deployment.client("logs").describe_log_groups(logGroupNamePrefix=prefix)["logGroups"]
    assert [group["retentionInDays"] for group in groups] == [30, 30, 30]


def destroy_leaves_nothing(deployment):
    outputs = deployment.outputs
    local.cdk(deployment.state, "destroy", "--all", "--force")
    assert stacks(deployment) == {}
    assert deployment.client("secretsmanager").list_secrets()["SecretList"] == []
    assert deployment.client("dynamodb").list_tables()["TableNames"] == []
    assert deployment.client("cognito-idp").list_user_pools(MaxResults=9)["UserPools"] == []
    assert outputs["WebBucketName"] not in str(deployment.client("s3").list_buckets())
    assert deployment.standins["runtime"].get("pids") == []
    with pytest.raises(ClientError, match="ResourceNotFound"):
        deployment.client("bedrock-agentcore").list_actors(memoryId=outputs["MemoryId"])


def down_leaves_no_process_and_no_data(deployment):
    state = deployment.state
    assert processes_of(state.pid)
    assert deployment.morpheus("local", "down", "--json").json == {"ok": True, "stopped": True}
    eventually(lambda: not processes_of(state.pid))
    assert not Path(state.folder).exists()
    assert "morpheus local up" in deployment.morpheus("brief", "123").stderr
