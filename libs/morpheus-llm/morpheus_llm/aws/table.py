"""The stage's DynamoDB table, in plain Python values.

A condition, `when`, names attributes as `#name`, and the call's keyword arguments as `:name`.
"""

import re
import time
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from itertools import batched
from typing import Any, NamedTuple, Self

from boto3.dynamodb.types import TypeDeserializer, TypeSerializer
from botocore.exceptions import ClientError

from morpheus_llm import aws
from morpheus_llm.aws.errors import calling, code_of
from morpheus_llm.errors import MorpheusError

type Item = dict[str, Any]

LARGEST_PAGE = 1000  # of a query that is given a first page


class Key(NamedTuple):
    pk: str
    sk: str

    @classmethod
    def single(cls, kind: str, name: str) -> Self:
        """The key of an item that is alone in its partition: `seller#acme.com`, `seller`."""
        return cls(f"{kind}#{name}", kind)


class Update(NamedTuple):
    """As the arguments of `Table.update`."""

    key: Key
    changes: Mapping[str, Any]
    add: Mapping[str, Any] | None = None
    when: str = ""


class Conflict(MorpheusError):
    """One of a transaction's items was busy, and nothing was changed."""


class Table:
    def __init__(self, name: str, clients: aws.Clients | None = None) -> None:
        self.name = name
        self._clients = clients or aws.clients()

    @property
    def without_retries(self) -> "Table":
        """For a change that would be made twice if its reply were lost."""
        return Table(self.name, self._clients.without_retries)

    def get(self, key: Key) -> Item | None:
        reply = self._call("get_item", Key=_encode(key._asdict()), ConsistentRead=True)
        return _decode(reply["Item"]) if reply and "Item" in reply else None

    def get_all(self, keys: Iterable[Key]) -> Iterator[Item]:
        """The items that exist, in no order."""
        for chunk in batched(dict.fromkeys(keys), 100):
            request = {"Keys": [_encode(key._asdict()) for key in chunk], "ConsistentRead": True}
            for reply in self._batch("batch_get_item", request, "UnprocessedKeys"):
                yield from map(_decode, reply["Responses"].get(self.name, []))

    def put(self, key: Key, item: Item, when: str = "", **values: Any) -> bool:
        """False if the condition fails."""
        request = _expressions(values, ConditionExpression=when)
        return self._call("put_item", Item=_encode(item | key._asdict()), **request) is not None

    def put_all(self, items: Mapping[Key, Item]) -> None:
        for chunk in batched(items.items(), 25):
            puts = [{"PutRequest": {"Item": _encode(item | key._asdict())}} for key, item in chunk]
            self._batch("batch_write_item", puts, "UnprocessedItems")

    def update(
        self,
        key: Key,
        changes: Mapping[str, Any],
        add: Mapping[str, Any] | None = None,
        when: str = "",
        **values: Any,
    ) -> Item | None:
        """The item afterwards, or None if the condition fails. A change to None removes."""
        request = _updating(Update(key, changes, add, when), values)
        reply = self._call("update_item", **request, ReturnValues="ALL_NEW")
        return _decode(reply["Attributes"]) if reply else None

    def update_together(self, *updates: Update) -> bool:
        """All of them, or none. False if a condition fails. Raises Conflict."""
        items = [{"Update": _updating(each, {}) | {"TableName": self.name}} for each in updates]
        return self._call("transact_write_items", TransactItems=items) is not None

    def delete(self, key: Key, when: str = "", **values: Any) -> None:
        request = _expressions(values, ConditionExpression=when)
        self._call("delete_item", Key=_encode(key._asdict()), **request)

    def delete_all(self, keys: Iterable[Key]) -> None:
        for chunk in batched(dict.fromkeys(keys), 25):
            deletes = [{"DeleteRequest": {"Key": _encode(key._asdict())}} for key in chunk]
            self._batch("batch_write_item", deletes, "UnprocessedItems")

    def query(
        self, when: str, index: str | None = None, first_page: int | None = None, **values: Any
    ) -> Iterator[Item]:
        """The items whose keys meet the condition, in order. An index can be a little behind.

        `first_page` is for a caller that may stop early: pages start at that size, and double.
        """
        source: Item = {"IndexName": index} if index else {"ConsistentRead": True}
        if first_page:
            source["Limit"] = first_page
        return self._pages("query", source | _expressions(values, KeyConditionExpression=when))

    def scan(self, when: str, **values: Any) -> Iterator[Item]:
        """Reads the whole table, whatever the condition."""
        request = _expressions(values, FilterExpression=when)
        return self._pages("scan", request | {"ConsistentRead": True})

    def scan_page(
        self, after: Key | None, when: str, **values: Any
    ) -> tuple[list[Item], Key | None]:
        """One page of a scan, and the key to go on after, which is None at the end."""
        request = _expressions(values, FilterExpression=when) | {"ConsistentRead": True}
        if after:
            request["ExclusiveStartKey"] = _encode(after._asdict())
        page = self._call("scan", **request) or {}
        last = page.get("LastEvaluatedKey")
        return [_decode(item) for item in page["Items"]], Key(**_decode(last)) if last else None

    def _pages(self, operation: str, request: Item) -> Iterator[Item]:
        while page := self._call(operation, **request):
            yield from map(_decode, page["Items"])
            if "LastEvaluatedKey" not in page:
                return
            request["ExclusiveStartKey"] = page["LastEvaluatedKey"]
            if "Limit" in request:
                request["Limit"] = min(2 * request["Limit"], LARGEST_PAGE)

    def _call(self, operation: str, **request: Any) -> Item | None:
        """The reply, or None if the request's condition fails."""
        if request.keys().isdisjoint({"RequestItems", "TransactItems"}):
            request["TableName"] = self.name
        with calling("DynamoDB"):
            try:
                return dict(getattr(self._clients.dynamodb, operation)(**request))
            except ClientError as error:
                reasons: Any = error.response.get("CancellationReasons", [])
                codes = {code_of(error), *(reason.get("Code") for reason in reasons)}
                if codes & {"ConditionalCheckFailedException", "ConditionalCheckFailed"}:
                    return None
                # botocore does not retry a cancelled transaction, even a throttled one.
                if codes & {"TransactionConflict", "ThrottlingError"}:
                    raise Conflict("throttled", "DynamoDB is busy. Try again shortly.") from error
                raise

    def _batch(self, operation: str, request: Any, leftover: str) -> list[Item]:
        """A throttled batch call succeeds, and lists what it left undone."""
        replies = []
        pending = {self.name: request}
        for attempt in range(6):
            replies.append(self._call(operation, RequestItems=pending) or {})
            if not (pending := replies[-1].get(leftover, {})):
                return replies
            time.sleep(0.02 * 2**attempt)
        raise MorpheusError("throttled", "DynamoDB is throttling. Try again shortly.")


def _updating(update: Update, values: Mapping[str, Any]) -> Item:
    sets = {name: value for name, value in update.changes.items() if value is not None}
    adds = {name: value for name, value in (update.add or {}).items() if value}
    clauses = {
        "SET": [f"#{name} = :{name}" for name in sets],
        "ADD": [f"#{name} :{name}" for name in adds],
        "REMOVE": [f"#{name}" for name in update.changes if name not in sets],
    }
    expression = " ".join(f"{verb} {', '.join(c)}" for verb, c in clauses.items() if c)
    request = _expressions(
        {**sets, **adds, **values}, UpdateExpression=expression, ConditionExpression=update.when
    )
    return request | {"Key": _encode(update.key._asdict())}


def _expressions(values: Mapping[str, Any], **expressions: str) -> Item:
    """DynamoDB refuses any of these that is empty."""
    names = re.findall(r"#\w+", " ".join(expressions.values()))
    parts = expressions | {
        "ExpressionAttributeNames": {name: name[1:] for name in names},
        "ExpressionAttributeValues": _encode({f":{name}": v for name, v in values.items()}),
    }
    return {name: part for name, part in parts.items() if part}


def _encode(values: Mapping[str, Any]) -> Item:
    exact = {k: Decimal(f"{v:.6f}") if isinstance(v, float) else v for k, v in values.items()}
    return {name: TypeSerializer().serialize(value) for name, value in exact.items()}


def _decode(item: Item) -> Item:
    return {name: TypeDeserializer().deserialize(value) for name, value in item.items()}
