"""Each role allows every call that its component makes, and little else.

This module runs after the unit tests and judges their calls too. Its own tour of the features is
enough for it to run alone.
"""

# ruff: noqa: F401, F811 (fixtures imported from another folder)
import json
import re
from pathlib import Path

import pytest

from agentcore import tools
from morpheus_llm import aws as aws_clients
from morpheus_local.standins.bedrock.model import ToolCall
from morpheus_sales.identity import Seller
from morpheus_sales.queues import Queue
from morpheus_sales.sellers import erasure, lists
from tests.aws_calls import CALLS
from tests.infra.iam.roles import Roles
from tests.infra.synthesis import EVERYTHING, listed, synthesize
from tests.unit.cdk.test_page_files import bucket
from tests.unit.enrichment.conftest import crm, later, pipeline
from tests.unit.enrichment.test_migration import store_format_1
from tests.unit.enrichment.webhooks import change, signature_headers
from tests.unit.runtime.web.conftest import bob, hubspot_queue, sign_in

POLLING = "Lambda polls the queue with the function's role."
LAMBDA = {
    "logs:(CreateLogStream|PutLogEvents)": "Lambda writes the function's output.",
    "ec2:.*": "Lambda attaches the function to the VPC. A condition keeps our code out.",
}
WORKER = LAMBDA | {"sqs:(ReceiveMessage|DeleteMessage|GetQueueAttributes)": POLLING}
# Actions that no recorded call uses, and why each role holds them.
REASONS = {
    "Agents": {
        "logs:.*": "AgentCore and the tracing distro write the runtime's logs.",
        "xray:.*|cloudwatch:PutMetricData": "For tracing, as in AWS's own role for runtimes.",
        "s3:GetObject": "AgentCore fetches the code zip.",
        "kms:DescribeKey": "Memory checks the key on the caller's behalf.",
        "bedrock:InvokeModel": "Nova Sonic's stream does not go through botocore.",
        "bedrock-agentcore:ConnectBrowserAutomationStream": "It is a signed WebSocket.",
    },
    "Intake": LAMBDA,
    "Scorer": LAMBDA | {"sqs:(ReceiveMessage|DeleteMessage)": POLLING},
    "Writer": WORKER,
    "WebKeeper": LAMBDA,
}
# AWS offers no resource to name for these.
ANY_RESOURCE = r"xray:.*|cloudwatch:PutMetricData|ec2:.*|.*:ConnectBrowserAutomationStream"


@pytest.fixture(scope="module")
def stage():
    return synthesize("prod", **EVERYTHING | {"region": "us-east-1"})


def tour_the_runtime(invoke, configure, standins, monkeypatch):
    monkeypatch.setenv("GUARDRAIL_ID", "abc123")
    monkeypatch.setenv("GUARDRAIL_VERSION", "1")
    monkeypatch.setenv("KNOWLEDGE_BASE_ID", "KB12345678")
    extras = {"dialler": {"tools": ["shell"]}, "researcher": {"tools": ["browser"]}}
    configure(agents=extras, knowledge={"store": "knowledge_base"})
    standins["sandbox"].browser_stream = standins.url.replace("http", "ws")
    who = {"phone": "+44 20 7946 0958"}
    assert invoke({"workflow": "dialler", "input": who})["ok"]
    assert invoke({"workflow": "today", "input": {}, "actor_id": "rita@morpheus.example"})["ok"]
    wrap_up = {"workflow": "wrap_up", "actor_id": "ana"}
    draft = invoke(wrap_up | {"input": who | {"notes": "Send prices."}})["output"]["draft"]
    assert invoke(wrap_up | {"input": {"confirm": draft["id"]}})["ok"]
    for persona, tool, arguments in [
        ("sales_rep", "search_playbook", {"query": "pricing"}),
        ("dialler", "shell", {"command": "true"}),
        ("researcher", "browser", {"action": "navigate", "target": standins.url}),
        ("research", "tavily_search", {"query": "acme"}),
    ]:
        standins["model"].script(ToolCall(tool, arguments), "Done.")
        assert invoke({"prompt": "Go.", "persona": persona, "actor_id": "ana"})["ok"]
    tools.shut_down()
    monkeypatch.delenv("GUARDRAIL_ID")  # the Lambdas have none


def tour_enrichment(pipeline, crm, later):
    """Each message also goes through SQS, and each worker meets a fault that it must wait out."""
    for name, held in (("Research", pipeline.research_queue), ("Hubspot", pipeline.hubspot_queue)):
        real = Queue(aws_clients.clients().sqs.create_queue(QueueName=name)["QueueUrl"])

        def send(messages, delay=0, hold=held.send, real=real):
            real.send(messages := list(messages), delay)
            hold(messages)

        held.send, held.backlog = send, lambda real=real: real.backlog() * 0
    store_format_1(pipeline, later)
    pipeline.sweep()
    company = crm.create("companies", {"name": "Tour", "domain": "tour.example"})
    body = json.dumps([change(company)])
    headers = signature_headers("https://api.example/hubspot", body.encode())
    request = {"requestContext": {"domainName": "api.example"}, "rawPath": "/hubspot"}
    assert pipeline.intake(request | {"headers": headers, "body": body})["statusCode"] == 200
    pipeline.standins["hubspot"].fail("500", times=3)
    pipeline.standins["tavily"].hide_error(429)
    for _ in range(6):
        pipeline.write()
        pipeline.score()
        later(1000)
    assert pipeline["tour.example"].research
    pipeline.standins["model"].fail(401)  # so that pages are kept, and then used
    assert [pipeline.enrich("kept.example").status for _ in range(2)] == ["failed", "scored"]
    pipeline.ask(name := Seller("Kept", None))  # which leads to a seller that is then erased
    rows = [lists.Row(number=2, key=name.key, name=name.name)]
    lists.save(pipeline.table, lists.new_list(pipeline.table, "tour", Path(), [], rows), rows)
    erasure.forget(pipeline.store, "kept.example")
    pipeline.score()
    pipeline.configure(sellers_per_day=1)
    later(400 * 86_400)
    pipeline.sweep()
    pipeline.score()


def tour_the_web_app(user):
    seller = {"key": "tour.example"}
    assert user.ask("Hello") and user.run("conversations")["conversations"]
    assert user.run("sellers", {"query": "tour.example"})["sellers"]
    assert user.run("sellers", {"query": "Tour", "list": "tour"})
    assert user.run("correct", seller | {"field": "employees", "value": "7"})


def tour_the_page(bucket):
    bucket.tell("PageBucket", "Create")
    bucket.upload(1)
    bucket.publish(1)
    bucket.tell("PageBucket", "Delete")


def test_every_call_is_allowed_and_every_action_is_used(
    stage,
    invoke,
    configure,
    standins,
    monkeypatch,
    pipeline,
    crm,
    later,
    bucket,
    request,
):
    # Other tests set models that this stage does not, and secrets of their own.
    CALLS.difference_update([c for c in CALLS if c.resource.startswith(("model/", "test's"))])
    standins["hubspot"].load_samples()
    tour_the_runtime(invoke, configure, standins, monkeypatch)
    tour_enrichment(pipeline, crm, later)
    request.getfixturevalue("hubspot_queue")
    tour_the_web_app(request.getfixturevalue("bob"))
    tour_the_page(bucket)
    roles = Roles(stage)
    assert roles.denied(CALLS) == {}
    for component, reasons in REASONS.items():
        unused = roles.actions(component) - {c.action for c in CALLS if c.component == component}
        assert {a for a in unused if not re.fullmatch("|".join(reasons), a)} == set(), component
        assert all(any(re.fullmatch(reason, action) for action in unused) for reason in reasons)

    # The proof can fail: without a grant, or with a narrower one, exactly its calls are denied.
    for statement in roles.statements["Agents"]:
        statement["Action"] = [
            a.replace("CreateEvent", "GetEvent") for a in listed(statement["Action"])
        ]
    roles.statements["Scorer"] = json.loads(
        json.dumps(roles.statements["Scorer"]).replace("day#", "week#")
    )
    assert {(call.component, call.action, call.keys) for call in roles.denied(CALLS)} == {
        ("Agents", "bedrock-agentcore:CreateEvent", ()),
        ("Scorer", "dynamodb:UpdateItem", ("day",)),
    }
    roles = Roles(stage)
    roles.statements = json.loads(json.dumps(roles.statements).replace("project/default", "other"))
    model_calls = {call for call in CALLS if call.resource.startswith("model/")}
    assert model_calls and set(roles.denied(model_calls)) == model_calls


def test_no_wildcard_actions_and_no_needless_wildcard_resources(stage):
    for statement in stage.statements(None):
        for action in statement["Action"]:
            assert "*" not in action
            assert "*" not in statement["Resource"] or re.fullmatch(ANY_RESOURCE, action)


def test_trust_policies_name_their_source(stage):
    for id, role in stage.of_type(None, "AWS::IAM::Role").items():
        assert not role["Properties"].keys() & {"ManagedPolicyArns", "Policies"}, id
        (trust,) = role["Properties"]["AssumeRolePolicyDocument"]["Statement"]
        # Lambda supplies no source when it assumes a role, so a condition would lock it out.
        if trust["Principal"] != {"Service": "lambda.amazonaws.com"}:
            assert re.search("aws:SourceArn|:sub", json.dumps(trust["Condition"])), id
