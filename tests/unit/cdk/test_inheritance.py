"""`extends`, copies such as dev@pr-123, and `config --diff`."""

import random
import re
from itertools import permutations

import pytest

from morpheus_cdk.settings.differences import differences
from morpheus_cdk.settings.names import slug_of
from morpheus_cdk.stages import load_stage
from morpheus_llm.errors import MorpheusError
from tests.cli import morpheus

SECRET = "arn:aws:secretsmanager:us-east-1:123456789012:secret:crm-AbC123"
PROD = f"""
account = "123456789012"
log_retention_days = 365
pipeline.repository = "acme/sales"
existing.secrets = {{ hubspot = "{SECRET}", hubspot-oauth = "{SECRET}" }}
[monitoring]
alarm_email = "oncall@example.com"
monthly_budget_usd = 100
transaction_search = true
"""


def test_a_chain_merges_in_order_and_config_names_each_file(project, monkeypatch):
    folder = project(
        base="log_retention_days = 1\nphone_region = 'GB'",
        a="extends = 'base'\nlog_retention_days = 3\nmemory.expiry_days = 10\ntags.x = 'a'",
        b="extends = 'a'\nreplace = ['tags']\nmemory.expiry_days = 20",
        c="extends = 'b'\ntags.y = 'c'",
    )
    monkeypatch.chdir(folder)
    shown = morpheus("config", "--stage", "c@x", "--json").json
    assert shown["stage"] == "c@x" and "tags.x" not in shown["settings"]
    for key, value, source in [
        ("phone_region", "GB", "cdk/stages/base.toml"),
        ("log_retention_days", 3, "cdk/stages/a.toml"),
        ("memory.expiry_days", 20, "cdk/stages/b.toml"),
        ("tags.y", "c", "cdk/stages/c.toml"),
        ("disposable", True, "copy"),
    ]:
        assert shown["settings"][key] == {"value": value, "source": source}


def test_a_child_keeps_the_pin_but_not_what_only_one_stage_can_own(project):
    folder = project(prod=PROD, eu="extends = 'prod'", own="extends = 'prod'\naccount = ''")
    child = load_stage("eu", {}, folder)
    assert (child.account, child.existing.secrets) == ("123456789012", {"hubspot": SECRET})
    assert child.monitoring.alarm_email and not child.monitoring.transaction_search
    assert not child.pipeline.repository and not child.monitoring.monthly_budget_usd
    assert load_stage("own", {}, folder).account == ""
    with pytest.raises(MorpheusError, match="stage eu is pinned"):
        load_stage("eu", {"account": "222222222222"}, folder)


def test_a_copy_leaves_the_accounts_set_up_and_secrets_to_its_parent(project):
    copy = load_stage("prod@pr-1", {}, project(prod=PROD))
    assert (copy.account, copy.log_retention_days, copy.disposable) == ("123456789012", 365, True)
    assert copy.monitoring == type(copy.monitoring)()
    assert not (copy.pipeline.repository or copy.existing.secrets)


def test_a_domain_stays_with_the_stage_that_names_it(project):
    certificate = "arn:aws:acm:us-east-1:123456789012:certificate/1"
    web = f"[web]\nenabled = true\ndomain = 'a.example'\ncertificate_arn = '{certificate}'"
    folder = project(a=web, b="extends = 'a'")
    found = [load_stage(name, {}, folder).web for name in ("a", "b", "a@pr-1")]
    assert [each.domain for each in found if each.enabled] == ["a.example", "", ""]


@pytest.mark.parametrize(
    ("name", "files", "expected"),
    [
        ("a", {"a": "extends='a'"}, "a.toml: extends: this is a cycle.* a extends a"),
        ("a", {"a": "extends='b'", "b": "extends='c'", "c": "extends='b'"}, "of b extends c ex"),
        ("a", {"a": "extends='prd'", "prod": ""}, "a.toml: extends: .*Did you mean prod"),
        ("a", {"a": "extends='../a'"}, "no stage ../a"),
        ("a", {"a": "extends=['b']"}, "must name one stage"),
        ("a", {"a": "[memory]\nextends='b'"}, "belongs to the .table. above"),
        ("a", {"a": "", "base": "extends='a'"}, "base.toml: extends"),
        ("a", {"a": "extends='b'", "b": "memory.expiry_days=1"}, "b.toml: memory.expiry_days"),
        ("b@x", {"a": ""}, "no stage b"),
        ("local@x", {"local": ""}, "local@x: .*MORPHEUS_HOME"),
        *[(name, {"a": ""}, "after the @") for name in ("a@", "a@x@y", "a@x y", "a@" + "x" * 101)],
    ],
)
def test_a_bad_parent_or_copy_gets_one_message(project, name, files, expected):
    with pytest.raises(MorpheusError, match=expected):
        load_stage(name, {}, project(**files))


def test_a_copy_cannot_be_made_permanent(project):
    with pytest.raises(MorpheusError, match="a@x is a copy"):
        load_stage("a@x", {"disposable": "false"}, project(a=""))


def test_no_copys_slug_starts_or_is_the_start_of_another():
    rng = random.Random(1)
    suffixes = {"".join(rng.choices("aA1-_./", k=rng.choice((1, 2, 3, 100)))) for _ in range(100)}
    copies = [f"{stem}@{suffix}" for stem in ("a", "a-a", "a" * 20) for suffix in suffixes]
    slugs = [slug_of(name) for name in copies]
    assert all(re.fullmatch(r"(?=.{1,24}$)\d(-?[a-z0-9])*", slug) for slug in slugs)
    assert not any(one.startswith(other) for one, other in permutations([*slugs, "a"], 2))


def test_slugs_are_the_same_in_every_release():
    assert [slug_of("team-2"), slug_of("dev@pr-123")] == ["team-2", "402606463303-dev-pr-123"]


def test_config_diff_shows_only_what_differs(project, monkeypatch):
    child = "extends = 'a'\nmemory.expiry_days = 20\ntags.team = 'eu'"
    monkeypatch.chdir(project(a="log_retention_days = 3", b=child))
    assert morpheus("config", "--stage", "b", "--diff", "a").stdout.splitlines() == [
        "From a to b:",
        "memory.expiry_days: 90 → 20",
        'tags.team: not set → "eu"',
    ]
    found = morpheus("config", "--stage", "a", "--diff", "a@x", "--json").json["settings"]
    assert found == {"disposable": {"value": False, "other": True}}
    assert "same settings" in morpheus("config", "--stage", "a", "--diff", "a").stdout


def test_a_long_prompt_on_one_line_shows_the_sentence_that_changes():
    before = " ".join(f"Rule {number} holds." for number in range(1200))
    (found,) = differences({"prompt": before}, {"prompt": before.replace("e 600 holds", "e 600 é")})
    assert [line.strip() for line in found.lines()] == [
        *("prompt:", "Rule 599 holds.", "- Rule 600 holds.", "+ Rule 600 é.", "Rule 601 holds.")
    ]
