"""What lets a version be tested before callers get it."""

import json

import pytest

from morpheus_cdk.release import ReleaseContents, part_of, short_ids
from morpheus_cli.operations.carry_over import carry_over
from tests.infra.synthesis import text_of

ENDPOINT = "AWS::BedrockAgentCore::RuntimeEndpoint"


def deployed(template, choice):
    """The resources that CloudFormation makes when each part's parameter has this value."""

    def value(part):
        match part:
            case {"Ref": name} if part_of(name):
                return choice or template["Parameters"][name]["Default"]
            case {"Fn::If": [condition, yes, no]}:
                return value(yes if value(template["Conditions"][condition]) else no)
            case {"Fn::Equals": [one, other]}:
                return value(one) == other
            case {"Fn::Not": [one]}:
                return not value(one)
            case {"Fn::Or": parts}:
                return any(map(value, parts))
            case list():
                return [*map(value, part)]
            case dict():
                return {key: value(item) for key, item in part.items()}
        return part

    return {
        id: value(resource)
        for id, resource in template["Resources"].items()
        if "Condition" not in resource or value(template["Conditions"][resource["Condition"]])
    }


def properties(template, kind, choice=None):
    return [r["Properties"] for r in deployed(template, choice).values() if r["Type"] == kind]


def endpoints(stage, choice):
    found = properties(stage.runtime, ENDPOINT, choice)
    return {each["Name"]: text_of(each["AgentRuntimeVersion"]) for each in found}


def choices(stage):
    return {name for t in stage.templates.values() for name in t["Parameters"] if part_of(name)}


def test_live_follows_a_plain_deploy_and_stays_where_it_is_told_to(prod):
    newest = "<Agents8DC46436>"
    assert endpoints(prod, None) == {"live": newest, "candidate": newest}
    assert endpoints(prod, "4") == {"live": "4", "candidate": newest}
    for choice, expected in ((None, "CurrentVersion"), ("4", "4")):
        aliases = properties(prod.enrichment, "AWS::Lambda::Alias", choice)
        assert [expected in text_of(each["FunctionVersion"]) for each in aliases] == [True] * 3


def test_nothing_reaches_a_first_version_before_it_is_promoted(prod):
    assert list(endpoints(prod, "none")) == ["candidate"]
    left_out = {
        resource["Type"]
        for template in (prod.runtime, prod.enrichment)
        for id, resource in template["Resources"].items()
        if id not in deployed(template, "none")
    }
    assert left_out == {
        *(ENDPOINT, "AWS::SSM::Parameter", "Custom::Rubric"),
        *("AWS::Lambda::EventSourceMapping", "AWS::ApiGatewayV2::Route"),
    }
    for choice, state in (("none", "DISABLED"), ("4", "ENABLED"), (None, "ENABLED")):
        assert properties(prod.enrichment, "AWS::Events::Rule", choice)[0]["State"] == state


def test_the_default_endpoint_is_closed(prod):
    policy = prod.only("Runtime", "AWS::BedrockAgentCore::ResourcePolicy")["Properties"]
    (statement,) = json.loads(text_of(policy["Policy"]))["Statement"]
    assert (statement["Effect"], statement["Principal"]) == ("Deny", "*")
    assert statement["Resource"] == text_of(policy["ResourceArn"])
    assert statement["Resource"].endswith("/runtime-endpoint/DEFAULT")


@pytest.mark.parametrize(
    ("id", "key"),
    [
        ("ScorerFunctionSource6E40F9A9", "FunctionName"),
        ("WriterFunctionSource94DE8646", "FunctionName"),
        ("WebhookApiPOSThubspotIntakeEBA5A689", "IntegrationUri"),
    ],
)
def test_callers_use_the_alias_under_their_released_ids(prod, id, key):
    assert "LiveAlias" in prod.enrichment["Resources"][id]["Properties"][key]["Ref"]
    assert "WebhookApi427E2EB3" in prod.enrichment["Resources"]  # and so the URL stays


def test_a_runtimes_version_names_its_models_and_its_lambdas_versions(prod):
    text = prod.only("Runtime", "AWS::BedrockAgentCore::Runtime")["Properties"]["Description"]
    contents = ReleaseContents.model_validate_json(text)
    versions = prod.of_type("Enrichment", "AWS::Lambda::Version")
    assert set(contents.lambdas.values()) == set(versions) and len(versions) == 3
    for id, version in versions.items():
        assert text_of(version["Properties"]["Description"]).startswith(f"{id} ")
        assert version["DeletionPolicy"] == "RetainExceptOnCreate"
    outputs = prod.runtime["Outputs"] | prod.enrichment["Outputs"]
    granted = ",".join(outputs[key]["Value"] for key in ("RuntimeModels", "ScorerModels"))
    assert contents.models == short_ids(granted.split(","))


def test_each_new_lambda_version_has_a_changed_function_to_publish(synth, dev):
    def descriptions(stage):
        functions = stage.of_type("Enrichment", "AWS::Lambda::Function").values()
        found = {function["Properties"]["Description"] for function in functions}
        assert found == set(stage.of_type("Enrichment", "AWS::Lambda::Version"))
        return found

    assert not descriptions(dev) & descriptions(synth("dev", account="123456789012"))


def test_only_a_changed_release_makes_cdk_forget_a_rollback(synth, dev):
    lite = "us.amazon.nova-lite-v1:0"
    same = synth("dev", **{"runtime.rollback_scorer_models": lite, "tags.team": "sales"})
    assert choices(same) == choices(dev) and len(choices(dev)) == 5
    assert lite in str(same.statements("Enrichment")) and lite not in str(same.runtime)

    def change_a_lambda(stacks):
        stacks[1].node.find_child("Writer").function.add_environment("THEIRS", "1")

    assert not choices(synth("dev", change_a_lambda)) & choices(dev)


def test_a_new_prompt_changes_a_resource_in_each_stack_whose_parameters_it_renames(synth, dev):
    def edit_a_prompt(stacks):  # which changes only the runtime's zip, and none is built here
        (stack,) = (each for each in stacks if each.stack_name.endswith("Runtime"))
        runtime = stack.node.find_child("Agents").resource
        runtime.agent_runtime_artifact = runtime.AgentRuntimeArtifactProperty(
            code_configuration=runtime.CodeConfigurationProperty(
                code=runtime.CodeProperty(
                    s3=runtime.S3LocationProperty(bucket="bucket", prefix="b.zip")
                ),
                entry_point=["main.py"],
                runtime="PYTHON_3_13",
            )
        )

    edited = synth("dev", edit_a_prompt)
    assert not choices(edited) & choices(dev)
    for stack in ("Runtime", "Enrichment"):
        assert deployed(edited.templates[stack], None) != deployed(dev.templates[stack], None)


def test_a_page_that_is_to_go_follows_a_rollback_but_not_the_promotion(synth, dev):
    adding = carry_over(dev.runtime, synth("dev", **{"web.enabled": "false"}).runtime)
    assert properties(adding, "Custom::LivePage", "4")
    assert not properties(adding, "Custom::LivePage", "newest")
