"""The web app: its address, its sign-in, its runtime, and how they move with a release."""

import json
import re
from fnmatch import fnmatchcase

import pytest
from cfnlint.api import lint
from cfnlint.config import ManualArgs

from morpheus_cdk.release import ReleaseContents, part_of
from morpheus_cdk.stages import load_stage
from morpheus_cdk.stateful import data_losses
from morpheus_cli.operations.carry_over import carry_over
from morpheus_llm.errors import MorpheusError
from tests.infra.synthesis import CUSTOM_ADDRESS, synthesize, text_of
from tests.infra.test_release import deployed

RUNTIME = "AWS::BedrockAgentCore::Runtime"
AGENTS, WEB = "Agents8DC46436", "Web3C8945DB"
DISCOVERY = "https://id.example.com/acme/.well-known/openid-configuration"
OIDC = {"web.oidc.discovery_url": DISCOVERY, "web.oidc.client_id": "spa"}
JWT = {"identity.mode": "jwt", "identity.discovery_url": DISCOVERY, "web.oidc.client_id": "spa"}
SECRETS = "arn:aws:secretsmanager:us-east-1:123456789012:secret"
NOTICE = 'Größe "{{{resolve:ssm:secret}}"'


@pytest.fixture(scope="module")
def protected():
    """Prod with the web app turned on, and every option that goes with Cognito."""
    options = {"web.enabled": "true", "web.mfa": "true", "pipeline.repository": "acme/morpheus"}
    return synthesize("prod", **options, **CUSTOM_ADDRESS)


@pytest.fixture(scope="module")
def oidc():
    options = {"web.oidc.origins": "https://token.example.com", "web.notice": NOTICE}
    return synthesize("dev", **OIDC, **options)


def properties(stage, kind):
    return stage.only(None, kind)["Properties"]


def config(stage):
    return json.loads(text_of(properties(stage, "Custom::PageUpload")["Config"]))


def directives(template):
    (policy,) = (r for r in template["Resources"].values() if "ResponseHeaders" in r["Type"])
    headers = policy["Properties"]["ResponseHeadersPolicyConfig"]["SecurityHeadersConfig"]
    text = text_of(headers["ContentSecurityPolicy"]["ContentSecurityPolicy"])
    text = re.sub(r'{"Fn::Select.*?StackId"}]}]}', "UUID", text)
    return {name: values for name, *values in map(str.split, text.split("; "))}


def problems(template, *expected):
    # W3005 is a DependsOn that CDK repeats.
    return lint(json.dumps(template), config=ManualArgs(ignore_checks=["W3005", *expected]))


def test_cfn_lint_is_clean_with_the_other_ways_to_sign_in(protected, oidc):
    assert problems(protected.state) == problems(oidc.state) == problems(oidc.runtime) == []


def test_turning_it_on_removes_nothing_and_leaves_iam_callers_alone(prod, protected):
    for part in ("State", "Runtime", "Enrichment"):
        assert (
            prod.templates[part]["Resources"].keys()
            <= protected.templates[part]["Resources"].keys()
        )
    was, now = (stage.runtime["Resources"][AGENTS]["Properties"] for stage in (prod, protected))
    assert [key for key in now if now[key] != was.get(key)] == [
        "Description",
        "EnvironmentVariables",
    ]
    assert was["EnvironmentVariables"].items() <= now["EnvironmentVariables"].items()
    assert ReleaseContents.model_validate_json(now["Description"]).page
    assert len(now["Description"]) < 1200


def test_only_this_distribution_reads_the_bucket_and_never_an_untested_page(dev):
    assert all(properties(dev, "AWS::S3::Bucket")["PublicAccessBlockConfiguration"].values())
    deny, allow = properties(dev, "AWS::S3::BucketPolicy")["PolicyDocument"]["Statement"]
    assert (deny["Effect"], deny["Condition"]) == (
        "Deny",
        {"Bool": {"aws:SecureTransport": "false"}},
    )
    readable = [text_of(arn).partition("/")[2] for arn in allow["Resource"]]
    assert readable == ["index.html", "config.json", "assets/*"]
    (distribution,) = dev.of_type("State", "AWS::CloudFront::Distribution")
    source = text_of(allow["Condition"]["StringEquals"]["AWS:SourceArn"])
    assert source == f"arn:aws:cloudfront::<AWS::AccountId>:distribution/<{distribution}>"


def test_every_path_has_tls_and_the_headers_and_only_assets_are_cached(dev):
    from aws_cdk.aws_cloudfront import CachePolicy

    distribution = properties(dev, "AWS::CloudFront::Distribution")["DistributionConfig"]
    paths = [distribution["DefaultCacheBehavior"], *distribution["CacheBehaviors"]]
    never = CachePolicy.CACHING_DISABLED.cache_policy_id
    assert [
        (p.get("PathPattern"), p["CachePolicyId"], "FunctionAssociations" in p) for p in paths
    ] == [
        (None, never, True),
        ("/assets/*", CachePolicy.CACHING_OPTIMIZED.cache_policy_id, False),
        ("/config.json", never, False),
    ]
    for path in paths:
        assert path["ViewerProtocolPolicy"] == "redirect-to-https"
        assert path["ResponseHeadersPolicyId"] and path["Compress"]


def test_the_page_may_call_only_agentcore_and_its_sign_in(dev, oidc, everything):
    agentcore = "https://bedrock-agentcore.us-east-1.amazonaws.com"
    found = directives(dev.state)
    assert found.pop("connect-src") == [
        *("'self'", agentcore, "https://cognito-idp.us-east-1.amazonaws.com"),
        "https://morpheus-UUID.auth.us-east-1.amazoncognito.com",
    ]
    none = ("default-src", "frame-ancestors", "base-uri", "form-action", "trusted-types")
    assert found == {
        **dict.fromkeys(none, ["'none'"]),  # noqa: RUF024
        **{f"{kind}-src": ["'self'"] for kind in ("script", "style", "img")},
        "require-trusted-types-for": ["'script'"],
    }
    issuers = ["https://id.example.com", "https://token.example.com"]
    assert directives(oidc.state)["connect-src"] == ["'self'", agentcore, *issuers]
    assert directives(everything.state)["connect-src"][2:] == ["https://login.example.com"]


def test_the_live_page_can_sign_in_while_another_issuers_is_tested(dev, oidc):
    both = directives(carry_over(dev.state, oidc.state))["connect-src"]
    each = [directives(stage.state)["connect-src"] for stage in (dev, oidc)]
    assert sorted(both) == sorted({*each[0], *each[1]})


def test_users_cannot_register_or_change_who_they_are(dev):
    pool = properties(dev, "AWS::Cognito::UserPool")
    client = properties(dev, "AWS::Cognito::UserPoolClient")
    assert pool["AdminCreateUserConfig"]["AllowAdminCreateUserOnly"]
    assert pool["UsernameAttributes"] == ["email"]
    assert pool["UsernameConfiguration"] == {"CaseSensitive": False}
    required = [each["Name"] for each in pool["Schema"] if each.get("Required")]
    immutable = [each["Name"] for each in pool["Schema"] if not each["Mutable"]]
    # Cognito refuses a client that may not write a required attribute.
    assert client["WriteAttributes"] == required == immutable == ["email"]
    assert client["ExplicitAuthFlows"] == ["ALLOW_REFRESH_TOKEN_AUTH"]
    assert client["AllowedOAuthFlows"] == ["code"] and not client["GenerateSecret"]
    assert client["AllowedOAuthScopes"] == ["openid", "email", "profile"]
    assert config(dev)["auth"]["scope"].split() == client["AllowedOAuthScopes"]
    identity = dev.stage.web.identity
    assert {identity.actor_claim, identity.persona_claim} <= set(client["ReadAttributes"])


def test_the_invitation_and_the_sign_in_lead_to_the_page(dev, protected):
    for stage in (dev, protected):
        url = text_of(stage.state["Outputs"]["WebUrl"]["Value"])
        creation = properties(stage, "AWS::Cognito::UserPool")["AdminCreateUserConfig"]
        invitation = text_of(creation["InviteMessageTemplate"]["EmailMessage"])
        assert all(part in invitation for part in (f'href="{url}"', "{username}", "{####}"))
        client = properties(stage, "AWS::Cognito::UserPoolClient")
        assert text_of(client["CallbackURLs"][0]) == f"{url}/callback"
        assert text_of(client["LogoutURLs"][0]) == f"{url}/"
    assert url == "https://sales.example.com"


def test_the_pool_is_kept_and_guarded_and_the_pages_bucket_is_not(prod, protected, dev, oidc):
    resources = protected.state["Resources"]
    assert resources["UserPool"]["DeletionPolicy"] == "Retain"
    assert resources["UserPool"]["Properties"]["DeletionProtection"] == "ACTIVE"
    assert resources["WebFiles"]["DeletionPolicy"] == "Delete"
    assert {r.get("DeletionPolicy", "Delete") for r in dev.state["Resources"].values()} == {
        "Delete"
    }
    for was, now, expected in (
        (protected, prod, "left behind .* setting web.enabled"),
        (dev, oidc, "deleted with its data, .* setting web.oidc"),
    ):
        (loss,) = data_losses(*({"Morpheus-a-State": stage.state} for stage in (was, now)))
        assert re.search(f"The user pool .* {expected}", loss)


def test_the_web_runtime_differs_only_in_who_may_call_it(dev, oidc):
    agents, web = (dev.runtime["Resources"][id]["Properties"] for id in (AGENTS, WEB))
    assert {key for key in agents | web if agents.get(key) != web.get(key)} == {
        *("AgentRuntimeName", "Description", "EnvironmentVariables"),
        *("AuthorizerConfiguration", "RequestHeaderConfiguration"),
    }
    assert web["EnvironmentVariables"] == agents["EnvironmentVariables"] | {"CALLERS": "web"}
    assert AGENTS in dev.runtime["Resources"][WEB]["DependsOn"]
    for stage in (dev, oidc):
        authorizer = stage.runtime["Resources"][WEB]["Properties"]["AuthorizerConfiguration"]
        accepted, sent = authorizer["CustomJWTAuthorizer"], config(stage)
        assert text_of(accepted["DiscoveryUrl"]) == sent["auth"]["discoveryUrl"]
        assert [*map(text_of, accepted["AllowedAudience"])] == [sent["auth"]["clientId"]]
        assert sent["runtimeArn"] == f"<{WEB}>"


def test_it_has_a_closed_default_no_candidate_logs_that_expire_and_an_alarm(dev):
    def its(kind):
        found = dev.of_type("Runtime", kind).values()
        return [each["Properties"] for each in found if WEB in json.dumps(each)]

    assert [each["Name"] for each in its("AWS::BedrockAgentCore::RuntimeEndpoint")] == ["live"]
    (policy,) = its("AWS::BedrockAgentCore::ResourcePolicy")
    assert text_of(policy["ResourceArn"]) == f"<{WEB}>/runtime-endpoint/DEFAULT"
    (alarm,) = its("AWS::CloudWatch::Alarm")
    assert "morpheus_dev__web::live" in json.dumps(alarm)
    assert "WebServiceErrors" in json.dumps(properties(dev, "AWS::CloudWatch::Dashboard"))
    (retention,) = its("Custom::RuntimeLogRetention")
    assert retention["Prefix"] == "/aws/bedrock-agentcore/runtimes/morpheus_dev__web-"
    makers = [s for s in dev.statements("Runtime") if "logs:CreateLogGroup" in s["Action"]]
    assert [f"{retention['Prefix']}*" in json.dumps(s["Resource"]) for s in makers] == [True] * 2
    role = dev.runtime["Resources"]["AgentsRoleB2BCF4DD"]["Properties"]
    (trust,) = role["AssumeRolePolicyDocument"]["Statement"]
    source = text_of(trust["Condition"]["ArnLike"]["aws:SourceArn"]).rpartition(":")[2]
    assert fnmatchcase("runtime/morpheus_dev__web-0123456789", source)


def test_a_stage_that_takes_tokens_needs_no_second_runtime_and_no_pool(everything):
    assert list(everything.of_type(None, RUNTIME)) == [AGENTS]
    assert not everything.of_type(None, "AWS::Cognito::UserPool")
    sent = config(everything)
    assert sent["runtimeArn"] == f"<{AGENTS}>" and not sent["auth"]["cognito"]
    assert sent["auth"]["discoveryUrl"] == everything.stage.identity.discovery_url


def test_the_notice_stays_text(oidc):
    assert config(oidc)["notice"] == NOTICE
    assert "{{" not in text_of(properties(oidc, "Custom::PageUpload")["Config"])


@pytest.mark.parametrize(
    ("choice", "version", "page", "pair"),
    [
        (None, f"<{WEB}>", f"<{AGENTS}>", f"<{AGENTS}> <{WEB}>"),
        ("4", "4", "4", "4 4"),
        ("none", None, None, "none"),
    ],
)
def test_the_runtime_and_the_page_stay_where_they_are_told_to(dev, choice, version, page, pair):
    resources = deployed(dev.runtime, choice)

    def value(start, key):
        found = (r["Properties"][key] for id, r in resources.items() if id.startswith(start))
        return next(map(text_of, found), None)

    assert value("WebLive", "AgentRuntimeVersion") == version
    assert value("PageLive", "Folder") == (page and f"versions/<{AGENTS}>/{page}/")
    assert value("PageUpload", "Folder") == f"versions/<{AGENTS}>/<{AGENTS}>/"
    assert value("WebHistory", "Value") == pair


def test_it_stays_up_while_the_version_that_turns_it_off_is_tested(prod, protected):
    adding = carry_over(protected.runtime, prod.runtime)
    # W1028 is a branch that is never taken: here, the one that would publish the newest page.
    assert problems(adding, "W1028") == []
    assert sorted(filter(None, map(part_of, adding["Parameters"]))) == ["Runtime", "WebRuntime"]
    assert WEB in adding["Resources"]


def test_the_pipeline_can_read_which_web_version_to_roll_back_to(protected):
    (reading,) = (s for s in protected.statements("Pipeline") if "History" in s["Action"][0])
    name = protected.runtime["Resources"]["WebHistory6D409129"]["Properties"]["Name"]
    assert any(text_of(arn).endswith(f":parameter{name}") for arn in reading["Resource"])


def test_the_runtimes_role_fits_iams_limit_with_the_web_apps_grants(everything):
    policies = everything.of_type("Runtime", "AWS::IAM::Policy")
    (id,) = (id for id in policies if id.startswith("AgentsRole"))
    statements = everything.statements({"Resources": {id: policies[id]}})
    # Each value that CloudFormation fills in is taken to be a long ARN.
    written = [s | {"Resource": [*map(text_of, s["Resource"])]} for s in statements]
    assert len(re.sub("<[^>]+>", "x" * 120, json.dumps(written).replace(" ", ""))) < 10_240


def test_the_longest_stages_web_runtime_has_a_valid_name():
    name = load_stage(f"dev@{'long-' * 20}").web_runtime_name
    assert re.fullmatch(r"[a-zA-Z]\w{0,47}", name) and name.count("__") == 1


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"web.domain": "sales.example.com"}, "both domain and certificate_arn"),
        ({"web.domain": "https://sales.example.com"}, "such as `sales.example.com`"),
        (
            {"web.certificate_arn": "arn:aws:acm:eu-west-1:123456789012:certificate/1"},
            "only from us-east-1.* Request one there",
        ),
        (
            {"web.acl_arn": "arn:aws:wafv2:us-east-1:123456789012:regional/webacl/a/1"},
            "scope CLOUDFRONT",
        ),
        ({"web.oidc.discovery_url": DISCOVERY}, "set web.oidc.client_id"),
        ({"web.oidc.client_id": "spa"}, "needs web.oidc.discovery_url"),
        (OIDC | {"web.mfa": "true"}, "require MFA at your issuer"),
        (OIDC | {"web.oidc.origins": "https://a.example; script-src *"}, "is not valid"),
        (OIDC | {"web.oidc.discovery_url": DISCOVERY.replace("/acme", "; img-src *")}, "not valid"),
        ({"existing.secrets.tavily": f"{SECRETS}:{'n' * 160}-AbCdEf"}, "a shorter name"),
        (JWT | {"identity.audiences": "api"}, "to identity.audiences"),
        (JWT | {"identity.clients": "spa"}, 'web.oidc.token = "access"'),
    ],
)
def test_settings_that_could_not_work_are_refused_with_a_remedy(settings, remedy):
    with pytest.raises(MorpheusError, match=remedy):
        load_stage("dev", settings)
