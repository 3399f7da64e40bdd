"""AgentCore Memory's data plane.

The real service has a model extract long-term records, some time after the event. This one keeps
what a user says in the first person, at once, and labels it.
"""

import bisect
import itertools
import re
import uuid
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from time import monotonic, time

from starlette.requests import Request

from morpheus_llm.memory_ids import NAMESPACES
from morpheus_local.standins.aws.api import AwsError, AwsService, not_found
from morpheus_local.standins.service import Json

LABEL = "[stand-in] "
_PREFERENCE = re.compile(r"\bI (prefer|like|love|hate|dislike|always|never)\b", re.IGNORECASE)
_FACT = re.compile(r"\b(I|my|our|we)\b", re.IGNORECASE)


@dataclass
class Store:
    """One Memory resource."""

    namespaces: dict[str, str]  # templates, by kind: "facts" or "preferences"
    sessions: dict[str, dict[str, list[Json]]] = field(default_factory=dict)  # events, oldest first
    records: dict[str, Json] = field(default_factory=dict)
    by_token: dict[str, Json] = field(default_factory=dict)


class Memory(AwsService):
    name = "memory"
    api = "bedrock-agentcore"
    throttling = "ThrottledException"
    operations = (
        "CreateEvent",
        "GetEvent",
        "ListEvents",
        "DeleteEvent",
        "ListSessions",
        "ListActors",
        "RetrieveMemoryRecords",
        "ListMemoryRecords",
        "DeleteMemoryRecord",
    )

    def reset(self) -> None:
        super().reset()
        self.rate_limits = True
        self.any_memory_id = True  # a deployment knows only the memories that its stacks made
        self.stores: dict[str, Store] = {}
        self._recent: defaultdict[tuple[str, ...], deque[float]] = defaultdict(deque)
        self._sequence = itertools.count()

    def create_memory(self, memory_id: str, namespaces: dict[str, str]) -> None:
        """Make a memory, or change the namespaces of one and keep its data."""
        self.stores.setdefault(memory_id, Store(namespaces)).namespaces = namespaces

    def delete_memory(self, memory_id: str) -> None:
        self.stores.pop(memory_id, None)

    def create_event(self, params: Json, _: Request) -> Json:
        store = self._store(params)
        if known := store.by_token.get(params.get("clientToken", "")):
            return {"event": known}
        params.setdefault("sessionId", str(uuid.uuid4()))
        said = [item["conversational"] for item in params["payload"] if "conversational" in item]
        self._limit(params, *(("conversation", 5) if said else ("other", 10)))
        kept = ("memoryId", "actorId", "sessionId", "eventTimestamp", "payload", "metadata")
        event = {key: params[key] for key in kept if key in params}
        event["eventId"] = f"{int(event['eventTimestamp'] * 1000):019}#{next(self._sequence):08x}"
        events = store.sessions.setdefault(event["actorId"], {}).setdefault(event["sessionId"], [])
        bisect.insort(events, event, key=lambda event: event["eventId"])
        if "clientToken" in params:
            store.by_token[params["clientToken"]] = event
        for message in said:
            if message["role"] == "USER" and params.get("extractionMode") != "SKIP":
                _extract(store, event, message["content"]["text"])
        return {"event": event}

    def get_event(self, params: Json, _: Request) -> Json:
        return {"event": self._event(params)}

    def list_events(self, params: Json, _: Request) -> Json:
        self._limit(params, "list", 20)
        conditions = params.get("filter", {}).get("eventMetadata", [])
        events = (e for e in reversed(self._events(params)) if _meets(e, conditions))
        if not params.get("includePayloads", True):
            events = (event | {"payload": []} for event in events)
        return _page("events", events, params)

    def delete_event(self, params: Json, _: Request) -> Json:
        self._limit(params, "delete", 5)
        self._events(params).remove(self._event(params))
        return {"eventId": params["eventId"]}

    def list_sessions(self, params: Json, _: Request) -> Json:
        actor = params["actorId"]
        sessions = self._store(params).sessions.get(actor)
        if sessions is None:
            raise not_found(f"Actor {actor} not found")
        summaries = (
            {
                "sessionId": session,
                "actorId": actor,
                "createdAt": events[0]["eventTimestamp"] if events else 0,
            }
            for session, events in sessions.items()
            if events or not params.get("filter")
        )
        return _page("sessionSummaries", summaries, params)

    def list_actors(self, params: Json, _: Request) -> Json:
        actors = ({"actorId": actor} for actor in self._store(params).sessions)
        return _page("actorSummaries", actors, params)

    def retrieve_memory_records(self, params: Json, _: Request) -> Json:
        criteria = params["searchCriteria"]
        asked = _words(criteria["searchQuery"])
        size = len(asked) or 1
        # Like a vector search, this gives the nearest records however far away they are.
        scored = [
            record | {"score": 0.4 + 0.6 * len(asked & _words(record["content"]["text"])) / size}
            for record in self._records(params)
        ]
        scored.sort(key=lambda record: -record["score"])
        return _page("memoryRecordSummaries", scored[: criteria.get("topK", 10)], params)

    def list_memory_records(self, params: Json, _: Request) -> Json:
        return _page("memoryRecordSummaries", self._records(params), params)

    def delete_memory_record(self, params: Json, _: Request) -> Json:
        if not self._store(params).records.pop(params["memoryRecordId"], None):
            raise not_found("Memory record not found")
        return {"memoryRecordId": params["memoryRecordId"]}

    def _store(self, params: Json) -> Store:
        memory_id = params["memoryId"].rpartition("/")[2]
        if memory_id not in self.stores:
            if not self.any_memory_id:
                raise not_found(f"Memory {memory_id} not found")
            self.create_memory(memory_id, dict(NAMESPACES))
        return self.stores[memory_id]

    def _events(self, params: Json) -> list[Json]:
        return self._store(params).sessions.get(params["actorId"], {}).get(params["sessionId"], [])

    def _event(self, params: Json) -> Json:
        for event in reversed(self._events(params)):
            if event["eventId"] == params["eventId"]:
                return event
        raise not_found("Event not found")

    def _records(self, params: Json) -> list[Json]:
        if ("namespace" in params) == ("namespacePath" in params):
            raise AwsError("Give exactly one of namespace and namespacePath")
        records = self._store(params).records.values()
        if "namespace" in params:
            return [record for record in records if record["namespaces"] == [params["namespace"]]]
        # A plain prefix is the least forgiving reading: /actors/12 takes in /actors/123.
        return [r for r in records if r["namespaces"][0].startswith(params["namespacePath"])]

    def _limit(self, params: Json, kind: str, per_second: int) -> None:
        if not self.rate_limits:
            return
        recent, now = self._recent[kind, params["actorId"], params["sessionId"]], monotonic()
        while recent and recent[0] <= now - 1:
            recent.popleft()
        if len(recent) >= per_second:
            raise AwsError("Rate exceeded for this actor and session", self.throttling, 429)
        recent.append(now)


def _extract(store: Store, event: Json, text: str) -> None:
    for sentence in re.split(r"(?<=[.!?])\s+|\n", text):
        kind = "preferences" if _PREFERENCE.search(sentence) else "facts"
        if sentence.endswith("?") or not _FACT.search(sentence) or kind not in store.namespaces:
            continue
        strategy = f"{kind}-0000000000"
        namespace = store.namespaces[kind].format(memoryStrategyId=strategy, **event)
        record_id = f"mem-{uuid.uuid5(uuid.NAMESPACE_URL, namespace + sentence)}"
        store.records[record_id] = {
            "memoryRecordId": record_id,
            "content": {"text": LABEL + sentence[:1000]},
            "memoryStrategyId": strategy,
            "namespaces": [namespace],
            "createdAt": time(),
        }


def _meets(event: Json, conditions: list[Json]) -> bool:
    for condition in conditions:
        value = event.get("metadata", {}).get(condition["left"]["metadataKey"])
        if condition["operator"] == "EQUALS_TO":
            if value != condition["right"]["metadataValue"]:
                return False
        elif (value is not None) != (condition["operator"] == "EXISTS"):
            return False
    return True


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def _page(key: str, items: Iterable[Json], params: Json) -> Json:
    token, size = params.get("nextToken", "0"), params.get("maxResults", 20)
    if not token.isdigit():
        raise AwsError("Invalid nextToken")
    end = int(token) + size
    page = list(itertools.islice(items, int(token), end + 1))
    return {key: page[:size]} | ({"nextToken": str(end)} if len(page) > size else {})
