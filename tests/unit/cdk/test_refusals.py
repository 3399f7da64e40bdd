import pytest

from morpheus_cdk.stages import load_stage
from morpheus_llm.errors import MorpheusError


def refusal(*args):
    with pytest.raises(MorpheusError) as refused:
        load_stage(*args)
    assert "\n" not in refused.value.message
    return refused.value.message


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[memory]\nexpiry_day = 9", "memory.expiry_day is not a setting. Did you mean memory.ex"),
        ("[memroy]\nexpiry_days = 9", "Did you mean memory.expiry_days?"),
        ('[memory]\nregion = "eu-west-1"', "Did you mean region? A key belongs to the [table]"),
        ('name = "prod"', "name is not a setting"),
        ("memory = 9", "memory: must be a table"),
        ('[memory]\nexpiry_days = "long"', "memory.expiry_days: Input should be a valid integer"),
        ("[memory]\nexpiry_days = 400", "memory.expiry_days: Input should be less than or equal"),
        ("[agents.dialler]\nmax_turns = true", "agents.dialler.max_turns: must be a number"),
        ('[agents.dialler]\ntools = "shell"', "agents.dialler.tools: Input should be a list"),
        ('[agents.dialler]\nmodel = "CLAUDE_SONNET_4"', "use CLAUDE_SONNET_4_6"),
        ('[agents.dialler]\nmodel = "claude_sonet_4_6"', "did you mean CLAUDE_SONNET_4_6?"),
        ("[agents.dialer]\nmax_turns = 2", "did you mean dialler, not dialer?"),
        ('[agents.Sales-Rep]\nprompt = "Hi"', "'Sales-Rep' is not valid"),
        (
            'region = "ap-northeast-1"\nenrichment.model = "CLAUDE_OPUS_4_6"',
            "no regional inference",
        ),
        ('region = "eu-wset-1"', "did you mean eu-west-1?"),
        ('phone_region = "UK"', "such as GB"),
        ('account = "1234"', "account: '1234' is not valid"),
        ('[runtime]\nplatform_version = "v2"', "Did you mean V2?"),
        ("[runtime]\nlifetime_seconds = 60", "idle_seconds must not exceed lifetime_seconds"),
        ('architecture = "x86_64"\nruntime.platform_version = "V1"', "needs runtime.platform_v"),
        ("log_retention_days = 10", "log_retention_days: Input should be 1, 3, 5, 7, 14"),
        ('network.subnet_ids = ["subnet-0123456789"]', "both subnet_ids and security_group_ids"),
        ('network.subnet_ids = ["vpc-1"]', "network.subnet_ids.0: 'vpc-1' is not valid"),
        ('tags."aws:owner" = "me"', "AWS reserves"),
        ('tags = { team = "a", Team = "b" }', "differ only in case: team, Team"),
        ('existing.secrets.tavily = "my-key"', "existing.secrets.tavily: 'my-key' is not valid"),
        ('existing.kms_key_arn = "arn:aws:kms:eu-west-1:111111111111:key/a"', "stage's region"),
        ('replace = ["enrichment.rubrik"]', "Did you mean enrichment.rubric?"),
        ('replace = "enrichment.rubric"', "must list tables"),
        ("region = eu-west-1", "cannot be read as TOML: Invalid value (at line 1, column 10)"),
        ('region =\u00a0"eu-west-1"', "column 9). Retype the no-break space there"),
        ('```toml\nregion = "eu-west-1"\n```', "Mend this line: ```toml"),
        ('region = "eu-west-1"'.encode("utf-16"), "Save it as UTF-8"),
        pytest.param("# " + "x" * 300_000, "larger than 256 KB", id="huge"),
        pytest.param("a = " + "[" * 100_000, "nested too deeply", id="deep list"),
        pytest.param("a." * 400 + "a = 1", "nested too deeply", id="deep table"),
        pytest.param("a = {" + "a." * 100_000 + "a = 1}", "over 500 dots", id="long key"),
        pytest.param("a. " * 20_000 + "a = 1", "over 500 dots", id="long key with spaces"),
        pytest.param("'a b' . " * 20_000 + "a = 1", "over 500 dots", id="long quoted key"),
        pytest.param("a = " + "1" * 5000, "cannot be read as TOML", id="long number"),
    ],
)
def test_a_bad_file_is_named_with_the_key_and_a_remedy(project, text, expected):
    message = refusal("qa", {}, project(base="[runtime]\ntracing = false", qa=text))
    assert message.startswith("cdk/stages/qa.toml: ")
    assert expected in message


def test_a_region_without_profiles_names_every_model_setting(project):
    folder = project(qa='region = "sa-east-1"')
    message = refusal("qa", {}, folder)
    agents = load_stage("qa", {"region": "us-east-1"}, folder).agents
    assert all(f"agents.{name}.model" in message for name in agents)
    assert "enrichment.model" in message and '"global.anthropic.' in message


def test_the_layer_that_wrote_the_value_is_blamed(project):
    folder = project(base="[memory]\nexpiry_days = 1", qa="disposable = true")
    assert refusal("qa", {}, folder).startswith("cdk/stages/base.toml: memory.expiry_days")
    assert refusal("qa", {"memory.expiry_days": "2"}, folder).startswith("-c: memory.expiry_days")


@pytest.mark.parametrize(
    ("key", "text", "expected"),
    [
        ("regoin", "eu-west-1", "-c: regoin is not a setting. Did you mean region?"),
        ("agents.dialler.modle", "NOVA_LITE", "Did you mean agents.dialler.model?"),
        ("memory", "30", "memory: must be a table"),
        ("enrichment.tiers", "{hot", "as JSON or inline TOML"),
        ("memory", '{"days": 9}', "memory.days is not a setting"),
    ],
)
def test_a_bad_command_line_value_is_refused(project, key, text, expected):
    assert expected in refusal("qa", {key: text}, project(qa=""))


def test_an_unknown_stage_names_the_nearest(project):
    folder = project(base="", staging="")
    assert "no stage stagign. Did you mean staging?" in refusal("stagign", {}, folder)
    for name in ("base", "../stages/staging"):
        assert "there is no stage" in refusal(name, {}, folder)


@pytest.mark.parametrize("name", ["my_stage", "Prod", "2nd", "a--b", "qa-", "x" * 21])
def test_a_stage_name_that_aws_would_refuse(project, name):
    assert "AWS would refuse" in refusal(name, {}, project(**{name: ""}))
