"""`format_1.json` has Memory events, a grant and its lock, as commit 5b9f224 stored them."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from morpheus_llm.aws import clients
from morpheus_llm.hubspot.oauth import GrantStore
from morpheus_llm.tools import add_numbers
from morpheus_llm.types import RunOptions
from tests.conftest import MEMORY_ID

STORED = json.loads(Path(__file__).with_name("format_1.json").read_text())


@pytest.mark.parametrize("caller", [{"tenant_id": "acme", "actor_id": "ana"}, {}])
def test_a_conversation_carries_on(service, model, caller):
    for event in STORED["events"]:
        clients().agentcore.create_event(
            memoryId=MEMORY_ID, eventTimestamp=datetime.now(UTC), **event
        )
    service([add_numbers]).run("Next", RunOptions(session_id="one", persona="sales_rep", **caller))
    question, use, result, answer, _ = (m["content"][0] for m in model.requests[0]["messages"])
    assert (question["text"], answer["text"]) == ("Ile to 1 + 1, Żaneto?", "Dwa.")
    assert use["toolUse"]["input"] == {"a": 1, "b": 1}
    assert result["toolResult"]["content"] == [{"text": "2"}]


def test_a_spent_grant_opens_and_leads_to_its_sealed_successor(aws):
    secret_id = aws.secret_ids["hubspot-oauth"]
    clients().secretsmanager.put_secret_value(SecretId=secret_id, SecretString=STORED["secret"])
    clients().dynamodb.put_item(TableName=aws.table_name, Item=STORED["lock"])
    store = GrantStore(secret_id, aws.table_name, "dev")
    spent = store.read()
    assert (spent.refresh_token, spent.access_token) == ("first", "access-1")
    assert store.successor_of(spent).refresh_token == "second"
