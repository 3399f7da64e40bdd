import pytest

from morpheus_llm.aws.table import Key, Table
from morpheus_llm.errors import MorpheusError

KEY = Key.single("thing", "1")


def test_a_garbled_reply_is_neither_a_missing_item_nor_a_stored_one(aws, standins):
    table = Table(aws.table_name)
    table.put(KEY, {"size": 1})
    standins["aws"].fail("malformed", times=100)
    for call in (lambda: table.get(KEY), lambda: table.put(KEY, {}, "attribute_exists(pk)")):
        with pytest.raises(MorpheusError, match="DynamoDB") as caught:
            call()
        assert caught.value.code == "unavailable"
