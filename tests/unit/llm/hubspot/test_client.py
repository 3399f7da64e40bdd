import pytest

from morpheus_llm import http
from morpheus_llm.aws.secrets import Secret
from morpheus_llm.deadline import deadline
from morpheus_llm.errors import MorpheusError
from morpheus_llm.hubspot import OBJECTS, HubSpot, HubSpotError
from tests.waiting import skipping_to


def add_companies(rest, count):
    return [rest.crm.add("companies", {"domain": f"shop{n}.example"}) for n in range(count)]


def failure(call, *args):
    with pytest.raises(MorpheusError) as caught:
        call(*args)
    return caught.value


def test_search_follows_pages_up_to_its_limit(rest, hubspot):
    ids = add_companies(rest, 450)
    assert [row["id"] for row in hubspot.search("companies", [], ["domain"])] == ids
    assert len(hubspot.search("companies", [], [], limit=3)) == 3
    assert rest.counts["search"] == 4


def test_search_never_pages_past_what_hubspot_allows(rest, hubspot):
    rest.searches_per_second = 100
    add_companies(rest, 10_001)
    assert len(hubspot.search("companies", [], [])) == 10_000


def test_batch_read_splits_batches_and_leaves_out_deleted_records(rest, hubspot):
    ids = add_companies(rest, 250)
    found = hubspot.batch_read("companies", [*ids, "7", ids[0]], ["domain"])
    assert [row["id"] for row in found] == ids
    assert rest.counts["batch_read"] == 3


def test_batch_update_writes_every_good_record_and_names_the_rest(rest, hubspot):
    ids = add_companies(rest, 120)
    updates = {each: {"numberofemployees": "12"} for each in [*ids, "7"]}
    updates[ids[41]] = {"numberofemployees": "a dozen"}
    rest.crm.rules.append(lambda kind, each, values: "Locked by a rule" if each == ids[3] else None)

    refused = hubspot.batch_update("companies", updates)

    assert refused.keys() == {ids[3], ids[41], "7"}
    assert refused[ids[3]] == "Locked by a rule"
    assert "INVALID_DECIMAL" in refused[ids[41]]
    assert "may not exist" in refused["7"]
    assert sorted(each for _, each, _ in rest.crm.writes) == sorted({*ids} - refused.keys())


def test_a_missing_property_names_setup_after_one_request(rest, hubspot):
    updates = {each: {"morpheus_score": "1"} for each in add_companies(rest, 50)}
    assert "morpheus hubspot setup" in failure(hubspot.batch_update, "companies", updates).message
    assert rest.counts["batch_update"] == 1


def test_429_is_retried_four_times(rest, hubspot):
    rest.fail("429", times=4)
    assert hubspot.search("companies", [], []) == []
    rest.fail("429", times=5)
    assert failure(hubspot.search, "companies", [], []).code == "throttled"
    assert rest.counts["search"] == 10


def test_the_daily_limit_is_never_retried(rest, hubspot):
    rest.daily_left = 0
    assert failure(hubspot.search, "companies", [], []).code == "quota_exhausted"
    assert rest.counts["search"] == 1


def test_no_wait_outlasts_the_deadline(rest, hubspot, monkeypatch):
    monkeypatch.setattr(http, "BASE_SECONDS", 30)
    rest.fail("429")
    with deadline(10):
        assert failure(hubspot.search, "companies", [], []).code == "throttled"


@pytest.mark.parametrize(
    ("fault", "code", "maybe_applied"),
    [
        ("401", "not_configured", False),
        ("423", "throttled", False),
        ("500", "unavailable", True),
        ("down", "unavailable", True),
        ("silent", "unavailable", True),
        ("cut", "unavailable", True),
        ("malformed", "unavailable", True),
    ],
)
def test_a_failed_write_is_named_and_not_sent_again(rest, hubspot, fault, code, maybe_applied):
    rest.fail(fault)
    with skipping_to(10, once=lambda: fault == "silent" and rest.calls):
        error = failure(hubspot.request, "POST", f"{OBJECTS}/companies", {"properties": {}})
    assert isinstance(error, HubSpotError)
    assert (error.code, error.maybe_applied, rest.counts["create"]) == (code, maybe_applied, 1)


def test_a_reply_without_results_is_not_an_empty_result(rest, hubspot):
    rest.fail("200")
    assert failure(hubspot.search, "companies", [], []).code == "unavailable"


@pytest.mark.parametrize("key", ["marker-wrong", "marker\nkey", "marker-é"])
def test_a_bad_key_names_the_command_and_is_not_quoted(standins, key):
    error = failure(HubSpot(key, standins.endpoints["hubspot_api"]).search, "contacts", [], [])
    assert "morpheus secrets set hubspot" in error.message
    assert "marker" not in f"{error!r} {error.__cause__!r}"


def test_a_rotated_key_is_picked_up_at_once(standins, aws, rest):
    from morpheus_llm.aws import clients

    secret_id = aws.secret_ids["hubspot"]
    hubspot = HubSpot(Secret("hubspot", secret_id, "dev"), standins.endpoints["hubspot_api"])
    hubspot.search("contacts", [], [])
    rest.key = "the-next-key"
    clients().secretsmanager.put_secret_value(SecretId=secret_id, SecretString=rest.key)
    assert hubspot.search("contacts", [], []) == []
