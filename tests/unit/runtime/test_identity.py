import json

import jwt
import pytest

SESSION = "s" * 40
ISSUER = "https://issuer.example/.well-known/openid-configuration"
ANA = {"sub": "ana", "tenant_id": "acme", "persona": "sales_rep"}


def bearer(**claims):
    return {"Authorization": "Bearer " + jwt.encode(claims, "k" * 32)}


@pytest.fixture(autouse=True)
def jwt_mode(runtime, configure):
    configure(identity={"mode": "jwt", "discovery_url": ISSUER, "audiences": ["morpheus"]})


def test_the_claims_choose_the_persona_and_reach_no_model(invoke, standins):
    claims = {"sub": "actor-marker", "tenant_id": "tenant-marker", "persona": "researcher"}
    assert invoke({"prompt": "Hi"}, SESSION, bearer(**claims))["ok"]
    sent = json.dumps(standins["model"].requests)
    assert "tavily_search" in sent
    assert not any(text in sent for text in ("marker", SESSION, "eyJ"))


@pytest.mark.parametrize("field", ["actor_id", "tenant_id", "persona"])
def test_a_payload_that_contradicts_the_token_is_refused(invoke, field):
    reply = invoke({"prompt": "Hi", field: "dialler"}, headers=bearer(**ANA))
    assert reply["error"]["code"] == "forbidden"
    assert field in reply["error"]["message"]


def test_a_payload_may_repeat_the_token(invoke):
    assert invoke({"prompt": "Hi", "actor_id": "ana"}, headers=bearer(**ANA))["ok"]


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Authorization": "Bearer not-a-jwt"},
        bearer(sub="ana", persona="sales_rep"),
        bearer(**ANA | {"tenant_id": ["acme", "globex"]}),
        bearer(**ANA | {"persona": "admin"}),
    ],
)
def test_a_missing_or_unusable_token_is_refused(invoke, headers):
    assert invoke({"prompt": "Hi"}, headers=headers)["error"]["code"] == "forbidden"


def test_claims_can_be_left_unused_but_not_replaced_by_the_payload(invoke, configure):
    unused = {"tenant_claim": "", "persona_claim": ""}
    configure(identity={"mode": "jwt", "discovery_url": ISSUER, "clients": ["c"], **unused})
    assert invoke({"prompt": "Hi"}, headers=bearer(sub="ana"))["ok"]
    assert not invoke({"prompt": "Hi", "tenant_id": "globex"}, headers=bearer(sub="ana"))["ok"]


@pytest.mark.parametrize(
    ("claims", "sees"),
    [(ANA, True), (ANA | {"sub": "bo"}, False), (ANA | {"tenant_id": "globex"}, False)],
)
def test_the_same_session_id_opens_only_its_owners_memory(invoke, standins, claims, sees):
    invoke({"prompt": "My target is Initech."}, SESSION, bearer(**ANA))
    invoke({"prompt": "What is the target?"}, SESSION, bearer(**claims))
    assert ("Initech" in json.dumps(standins["model"].requests[-1])) == sees
