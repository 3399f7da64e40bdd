"""The Runtime stack: the runtime, its role, its guardrail and its monitoring."""

import json
import re

import pytest

from morpheus_cdk.bundling import bundler as bundling
from morpheus_cdk.constructs.function import VPC_ACTIONS
from morpheus_cdk.settings.stage import LONGEST_ARN_WITH_WEB
from morpheus_llm.metrics import Metric
from tests.infra.synthesis import listed, text_of

RUNTIME = "AWS::BedrockAgentCore::Runtime"


def properties(stage):
    return stage.runtime["Resources"]["Agents8DC46436"]["Properties"]


def granted(stage, action):
    return {
        text_of(resource)
        for statement in stage.statements("Runtime")
        if action in statement["Action"]
        for resource in statement["Resource"]
    }


def test_the_runtime_is_a_traced_zip_on_v2_made_after_its_policy(prod):
    runtime = properties(prod)
    code = runtime["AgentRuntimeArtifact"]["CodeConfiguration"]
    assert (code["Runtime"], runtime["PlatformVersion"]) == ("PYTHON_3_12", "V2")
    assert code["EntryPoint"] == ["opentelemetry-instrument", "main.py"]
    assert not {"AuthorizerConfiguration", "RequestHeaderConfiguration"} & set(runtime)
    (policy,) = (id for id in prod.of_type("Runtime", "AWS::IAM::Policy") if "AgentsRole" in id)
    assert policy in prod.only("Runtime", RUNTIME)["DependsOn"]
    (zip_,) = granted(prod, "s3:GetObject")
    assert zip_.endswith(f"/{code['Code']['S3']['Prefix']}")


def test_runtime_settings_reach_the_template(synth):
    stage = synth(
        "dev",
        **{
            "runtime.platform_version": "V1",
            "runtime.tracing": "false",
            "runtime.idle_seconds": "120",
            "runtime.rollback_models": "us.amazon.nova-lite-v1:0",
        },
    )
    runtime = properties(stage)
    assert runtime["PlatformVersion"] == runtime["EnvironmentVariables"]["PLATFORM_VERSION"] == "V1"
    assert runtime["LifecycleConfiguration"]["IdleRuntimeSessionTimeout"] == 120
    assert runtime["AgentRuntimeArtifact"]["CodeConfiguration"]["EntryPoint"] == ["main.py"]
    assert not any(action.startswith("xray:") for action in stage.actions("Runtime"))
    assert "nova-lite" in str(granted(stage, "bedrock:InvokeModelWithResponseStream"))
    assert "nova-lite" in stage.runtime["Outputs"]["RuntimeModels"]["Value"]


def test_the_service_makes_its_log_groups_and_they_expire(prod):
    (allowed,) = (s for s in prod.statements("Runtime") if "logs:DescribeLogStreams" in s["Action"])
    prefix = "/aws/bedrock-agentcore/runtimes/morpheus_prod-"
    assert "logs:CreateLogGroup" in allowed["Action"]
    assert text_of(allowed["Resource"][0]).endswith(f":log-group:{prefix}*")
    assert "LogGroupName" not in json.dumps(prod.of_type("Runtime", "AWS::Logs::LogGroup"))
    retention = prod.only("Runtime", "Custom::RuntimeLogRetention")["Properties"]
    assert (retention["Prefix"], retention["Days"]) == (prefix, 365)
    assert [text_of(name).rpartition(">-")[2] for name in retention["Groups"]] == [
        "DEFAULT",
        "live",
        "candidate",
    ]


@pytest.mark.parametrize("id", ["AgentsDefaultLogs53934080", "AgentsLiveLogsBBEB5CD2"])
def test_an_upgrade_replaces_a_declared_log_group_and_keeps_the_old_one(dev, id):
    group = dev.of_type("Runtime", "AWS::Logs::LogGroup")[id]
    assert (group["UpdateReplacePolicy"], group["DeletionPolicy"]) == ("Retain", "Delete")


@pytest.mark.parametrize("web", [False, True])
def test_the_environment_fits_v2s_limit_with_the_longest_values(everything, web):
    secrets = ["HUBSPOT_SECRET_ID", "HUBSPOT_OAUTH_SECRET_ID", "TAVILY_SECRET_ID"]
    longest = {
        "STAGE": 20,
        "MEMORY_ID": 59,
        "TABLE_NAME": 80,
        "HUBSPOT_QUEUE_URL": 134,
        **dict.fromkeys(secrets, LONGEST_ARN_WITH_WEB if web else 256),
        **dict.fromkeys(["GUARDRAIL_ID", "GUARDRAIL_VERSION", "KNOWLEDGE_BASE_ID"], 12),
    }
    environment = properties(everything)["EnvironmentVariables"] | {"CALLERS": "web"}
    if not web:
        del environment["CALLERS"], environment["HUBSPOT_QUEUE_URL"]
    assert {name for name, value in environment.items() if isinstance(value, dict)} < set(longest)
    sizes = [len(name) + longest.get(name, len(value)) + 2 for name, value in environment.items()]
    assert sum(sizes) < 1500


@pytest.mark.parametrize(
    ("region", "prefix"), [("us-west-2", "us"), ("eu-west-1", "eu"), ("ap-southeast-2", "au")]
)
def test_model_grants_follow_the_region(synth, region, prefix):
    models = ["anthropic.claude-sonnet-4-6", "anthropic.claude-haiku-4-5-20251001-v1:0"]
    expected = {f"{region}:<AWS::AccountId>:project/default"}
    for model in models:
        expected.add(f"{region}:<AWS::AccountId>:inference-profile/{prefix}.{model}")
        expected.add(f"*::foundation-model/{model}")
    arns = granted(synth("dev", region=region), "bedrock:InvokeModelWithResponseStream")
    assert {arn.removeprefix("arn:aws:bedrock:") for arn in arns} == expected


def test_a_stage_that_names_the_global_profile_is_granted_it(synth, dev):
    model = "anthropic.claude-sonnet-4-6"
    keys = ["enrichment.model", *(f"agents.{name}.model" for name in dev.stage.agents)]
    stage = synth("dev", region="sa-east-1", **dict.fromkeys(keys, f"global.{model}"))
    arns = granted(stage, "bedrock:InvokeModelWithResponseStream")
    assert {arn.removeprefix("arn:aws:bedrock:") for arn in arns} == {
        f"sa-east-1:<AWS::AccountId>:inference-profile/global.{model}",
        "sa-east-1:<AWS::AccountId>:project/default",
        *(f"{region}::foundation-model/{model}" for region in ("*", "")),
    }


def test_optional_grants_appear_only_where_on(dev, everything):
    extra = everything.actions("Runtime") - dev.actions("Runtime") - set(VPC_ACTIONS)
    assert {action.removeprefix("bedrock-agentcore:") for action in extra} == {
        *("StartCodeInterpreterSession", "InvokeCodeInterpreter", "StopCodeInterpreterSession"),
        *("StartBrowserSession", "ConnectBrowserAutomationStream", "StopBrowserSession"),
        *("bedrock:InvokeModel", "bedrock:ApplyGuardrail", "bedrock:Retrieve"),
    }
    assert granted(everything, "bedrock:InvokeModel") == {
        "arn:aws:bedrock:eu-central-1::foundation-model/amazon.nova-2-sonic-v1:0",
        "arn:aws:bedrock:eu-central-1:123456789012:project/default",
    }


@pytest.mark.parametrize(
    ("overrides", "groups"),
    [
        ({}, []),
        ({"voice.enabled": "true", "agents.researcher.tools": "browser"}, ["voice", "browser"]),
    ],
)
def test_optional_packages_are_bundled_only_where_on(tmp_path, monkeypatch, overrides, groups):
    from aws_cdk import App

    from morpheus_cdk.app import add_stage
    from morpheus_cdk.stages import load_stage

    asked = []
    monkeypatch.setattr(
        bundling.Bundler,
        "for_runtime",
        lambda self, extra: asked.append(extra) or self.placeholder(),
    )
    monkeypatch.setattr(bundling.Bundler, "for_script", lambda self, *_: self.placeholder())
    monkeypatch.setattr(bundling.Bundler, "for_page", bundling.Bundler.placeholder)
    app = App(outdir=str(tmp_path), context={"aws:cdk:bundling-stacks": ["*-Runtime"]})
    add_stage(app, load_stage("dev", overrides), tmp_path)
    assert asked == [groups]


def test_the_runtime_cannot_read_the_webhooks_secret_or_write_scores(prod):
    assert len(granted(prod, "secretsmanager:GetSecretValue")) == 3
    assert "webhook" not in str(granted(prod, "secretsmanager:GetSecretValue"))
    (writable,) = granted(prod, "secretsmanager:PutSecretValue")
    assert "oauth" in writable
    keys = {
        key
        for found in prod.statements("Runtime")
        if "dynamodb:PutItem" in found["Action"]
        for key in found["Condition"]["ForAllValues:StringLike"]["dynamodb:LeadingKeys"]
    }
    assert keys == {"lock#*", "wrapup#*", "usage#*"}


def test_jwt_mode_checks_the_token_and_passes_it_on(everything):
    runtime = properties(everything)
    assert runtime["AuthorizerConfiguration"]["CustomJWTAuthorizer"] == {
        "DiscoveryUrl": "https://login.example.com/.well-known/openid-configuration",
        "AllowedAudience": ["morpheus"],
    }
    assert runtime["RequestHeaderConfiguration"] == {"RequestHeaderAllowlist": ["Authorization"]}


def test_vpc_mode(prod, everything):
    assert properties(prod)["NetworkConfiguration"] == {"NetworkMode": "PUBLIC"}
    network = properties(everything)["NetworkConfiguration"]
    assert network["NetworkMode"] == "VPC"
    assert network["NetworkModeConfig"]["SecurityGroups"] == ["sg-0123456789abcdef0"]


@pytest.mark.parametrize("name", ["staging", "prod"])
def test_the_guardrail_is_on_numbered_and_leaves_contact_details_alone(synth, name):
    stage = synth(name)
    rules = stage.only("Runtime", "AWS::Bedrock::Guardrail")["Properties"]
    masked = {
        entity["Type"] for entity in rules["SensitiveInformationPolicyConfig"]["PiiEntitiesConfig"]
    }
    assert not masked & {"PHONE", "EMAIL", "NAME", "ADDRESS", "URL"}
    filters = {found["Type"]: found for found in rules["ContentPolicyConfig"]["FiltersConfig"]}
    assert filters["PROMPT_ATTACK"]["OutputStrength"] == "NONE"  # Bedrock refuses any other
    ((id, version),) = stage.of_type("Runtime", "AWS::Bedrock::GuardrailVersion").items()
    assert version["UpdateReplacePolicy"] == "Retain"
    environment = properties(stage)["EnvironmentVariables"]
    assert environment["GUARDRAIL_VERSION"] == {"Fn::GetAtt": [id, "Version"]}


def test_changed_guardrail_rules_make_a_new_version(synth, prod, monkeypatch):
    monkeypatch.setattr("morpheus_cdk.constructs.guardrail.MASKED", ("PIN",))
    changed = synth.__wrapped__("prod")
    versions = [
        stage.only("Runtime", "AWS::Bedrock::GuardrailVersion") for stage in (prod, changed)
    ]
    assert versions[0]["Properties"]["Description"] != versions[1]["Properties"]["Description"]


def custom_metrics(stage):
    """The name and dimensions of each metric of ours that an alarm or the dashboard reads."""
    used = set()
    for alarm in stage.of_type(None, "AWS::CloudWatch::Alarm").values():
        if (found := alarm["Properties"]).get("Namespace") == "Morpheus":
            assert {"Name": "Stage", "Value": stage.stage.name} in found["Dimensions"]
            used.add((found["MetricName"], tuple(part["Name"] for part in found["Dimensions"])))
    body = text_of(
        stage.only("Runtime", "AWS::CloudWatch::Dashboard")["Properties"]["DashboardBody"]
    )
    for dimensions, name in re.findall(r'\{Morpheus,([\w,]+)\} MetricName=\\"(\w+)', body):
        used.add((name, tuple(dimensions.split(","))))
    return used


def test_each_custom_metric_in_use_is_emitted_with_those_dimensions(prod, invoke, capsys):
    assert invoke({"prompt": "Hello"})["ok"]
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines() if '"_aws"' in line]
    emitted = {
        (metric["Name"], tuple(dimensions))
        for line in lines
        for directive in line["_aws"]["CloudWatchMetrics"]
        for metric in directive["Metrics"]
        for dimensions in directive["Dimensions"]
        if directive["Namespace"] == "Morpheus" and metric["Name"] in line
    }
    used = custom_metrics(prod)
    assert used <= emitted
    assert {name for name, _ in used} == set(Metric)
    (workflow,) = {line["Workflow"] for line in lines}
    assert json.dumps({"Name": "Workflow", "Value": workflow}) in json.dumps(prod.runtime)


def test_every_alarm_notifies_the_topic_and_is_on_the_dashboard(prod):
    (topic,) = prod.of_type("State", "AWS::SNS::Topic")
    body = text_of(
        prod.only("Runtime", "AWS::CloudWatch::Dashboard")["Properties"]["DashboardBody"]
    )
    for id, alarm in prod.of_type(None, "AWS::CloudWatch::Alarm").items():
        (action,) = alarm["Properties"]["AlarmActions"]
        assert topic in text_of(action)
        assert alarm["Properties"]["AlarmDescription"]
        assert id in body


@pytest.mark.parametrize("service", ["cloudwatch.amazonaws.com", "budgets.amazonaws.com"])
def test_services_can_publish_to_the_encrypted_topic(everything, service):
    def allowed(document):
        return {
            action
            for statement in document["Statement"]
            if statement["Effect"] == "Allow"
            and service in listed(statement["Principal"].get("Service"))
            and "aws:SourceAccount" in statement["Condition"]["StringEquals"]
            for action in listed(statement["Action"])
        }

    ((key_id, key),) = everything.of_type("State", "AWS::KMS::Key").items()
    topic = everything.only("State", "AWS::SNS::Topic")["Properties"]
    assert text_of(topic["KmsMasterKeyId"]) == f"<{key_id}>"
    assert {"kms:Decrypt", "kms:GenerateDataKey"} <= allowed(key["Properties"]["KeyPolicy"])
    policy = everything.only("State", "AWS::SNS::TopicPolicy")["Properties"]["PolicyDocument"]
    assert allowed(policy) == {"sns:Publish"}


@pytest.mark.parametrize(
    "kind", ["SNS::Subscription", "Budgets::Budget", "XRay::TransactionSearchConfig"]
)
def test_monitoring_options_are_opt_in(prod, everything, kind):
    assert len(everything.of_type(None, f"AWS::{kind}")) == 1
    assert not prod.of_type(None, f"AWS::{kind}")
