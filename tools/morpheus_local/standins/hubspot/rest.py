"""A stand-in for HubSpot's REST API: objects, search, associations and properties."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from morpheus_local.standins.hubspot import export, seed
from morpheus_local.standins.hubspot.account import Account
from morpheus_local.standins.hubspot.admission import Admission, scopes_of
from morpheus_local.standins.hubspot.crm import DEAL_STAGES, Crm, Refusal, now
from morpheus_local.standins.service import Json

type Handler = Callable[[str, Json, Request], Json]

PAGE = 100
_ASSOCIATION_TYPES = {
    ("calls", 194): "contacts",
    ("notes", 202): "contacts",
    ("tasks", 204): "contacts",
    ("calls", 182): "companies",
    ("notes", 190): "companies",
    ("calls", 206): "deals",
    ("notes", 214): "deals",
    ("deals", 3): "contacts",
    ("deals", 341): "companies",
    ("contacts", 279): "companies",
}
_FIELD_TYPES = {
    "string": "text textarea html file phonenumber",
    "number": "number",
    "bool": "booleancheckbox",
    "date": "date",
    "datetime": "date",
    "enumeration": "select radio checkbox booleancheckbox",
    "phone_number": "phonenumber",
}


class HubSpotRest(Admission):
    name = "hubspot"

    def reset(self) -> None:
        super().reset()
        self.crm = Crm()
        self.account = Account()
        self.broken_records: list[str] = []  # any call that touches one of these ids gets a 500

    @property
    def index_seconds(self) -> float:
        """How long a record that a caller created is missing from searches."""
        return self.crm.index_seconds

    @index_seconds.setter
    def index_seconds(self, seconds: float) -> None:
        self.crm.index_seconds = seconds

    def load_samples(self) -> None:
        seed.load_samples(self.crm, self.account)

    def load_export(self, path: str | Path) -> int:
        """Add the contacts in a HubSpot contact export, and return how many there were."""
        return export.load_export(self.crm, Path(path))

    def routes(self) -> list[Route]:
        objects, properties = "objects/2026-09/{kind}", "properties/2026-09/{kind}"
        table: list[tuple[str, str, Handler, str, int]] = [
            ("POST", f"{objects}/search", self.search, "objects.read", 200),
            ("POST", f"{objects}/batch/read", self.batch_read, "objects.read", 200),
            ("POST", f"{objects}/batch/update", self.batch_update, "objects.write", 200),
            ("POST", f"{objects}/batch/create", self.batch_create, "objects.write", 201),
            ("POST", objects, self.create, "objects.write", 201),
            ("GET", objects, self.list_records, "objects.read", 200),
            ("GET", objects + "/{id}", self.read, "objects.read", 200),
            (
                "POST",
                "associations/2026-09/{kind}/{to}/batch/read",
                self.links,
                "objects.read",
                200,
            ),
            ("GET", "pipelines/2026-09/{kind}", self.pipelines, "objects.read", 200),
            ("GET", properties, self.list_properties, "schemas.read", 200),
            ("POST", properties, self.create_property, "schemas.write", 201),
            ("POST", f"{properties}/groups", self.create_group, "schemas.write", 201),
            ("POST", f"{properties}/batch/create", self.create_properties, "schemas.write", 200),
        ]
        return [
            *(self._route(*row) for row in table),
            self._account_route("crm/owners/2026-09", "owners", "crm.objects.owners.read"),
            self._account_route("account-info/2026-09/details", "details", "oauth"),
            self._account_route(
                "calling/v1/dispositions", "dispositions", "crm.objects.contacts.read"
            ),
        ]

    def _route(self, method: str, path: str, handler: Handler, scope: str, status: int) -> Route:
        async def endpoint(request: Request) -> Response:
            kind = request.path_params["kind"]
            try:
                self._admit(request, scopes_of(kind, scope), is_search=handler == self.search)
                if kind not in self.crm.objects:
                    raise Refusal(f"Unable to infer object type from: {kind}")
                reply = handler(kind, json.loads(await request.body() or "{}"), request)
            except Refusal as refusal:
                return JSONResponse(refusal.body, refusal.status)
            except (KeyError, TypeError, ValueError, AttributeError) as error:
                return JSONResponse(Refusal(f"Invalid input JSON: {error!r}").body, 400)
            return JSONResponse(reply, 207 if reply.get("errors") else status)

        return Route(f"/hubspot/crm/{path}", endpoint, methods=[method], name=handler.__name__)

    def _account_route(self, path: str, name: str, scope: str) -> Route:
        async def endpoint(request: Request) -> Response:
            try:
                self._admit(request, [scope])
            except Refusal as refusal:
                return JSONResponse(refusal.body, refusal.status)
            return JSONResponse(getattr(self.account, name)(request))

        return Route(f"/hubspot/{path}", endpoint, name=name)

    def search(self, kind: str, body: Json, request: Request) -> Json:
        start, limit = int(body.get("after", 0)), int(body.get("limit", 10))
        sorts = body.get("sorts") or [""]
        if int(request.headers["content-length"]) > 3000 or limit > 200 or len(sorts) > 1:
            raise Refusal("A search takes 3,000 characters, a limit of 200 and one sort.")
        if start + limit > 10_000:
            raise Refusal("A search cannot page past 10,000 results.")
        found = self.crm.search(kind, body.get("filterGroups", []), sorts[0], body.get("query", ""))
        self._fail_if_broken(*found[start : start + limit])
        names = body.get("properties", ())
        page = [self.crm.view(kind, each, names) for each in found[start : start + limit]]
        return {"total": len(found), "results": page, **_paging(start + limit, len(found))}

    def batch_read(self, kind: str, body: Json, _: Request) -> Json:
        ids, gone = self._existing_and_missing(kind, body)
        return _batch([self.crm.view(kind, each, body["properties"]) for each in ids], gone)

    def batch_update(self, kind: str, body: Json, _: Request) -> Json:
        ids, gone = self._existing_and_missing(kind, body)
        rows = {str(row["id"]): row for row in body["inputs"]}
        if len(rows) < len(body["inputs"]):
            raise Refusal("Duplicate IDs found in batch input.")
        # One bad value refuses the whole batch.
        checked = {each: self.crm.check(kind, each, rows[each]["properties"]) for each in ids}
        for record_id, values in checked.items():
            self.crm.update(kind, record_id, values)
        return _batch([self.crm.view(kind, each, checked[each]) for each in ids], gone)

    def _existing_and_missing(self, kind: str, body: Json) -> tuple[list[str], list[str]]:
        """The ids in a batch that exist, and those that do not."""
        ids, records = [str(row["id"]) for row in body["inputs"]], self.crm.objects[kind]
        if len(ids) > PAGE:
            raise Refusal(f"A batch takes at most {PAGE} inputs.")
        self._fail_if_broken(*ids)
        return [each for each in ids if each in records], [
            each for each in ids if each not in records
        ]

    def _fail_if_broken(self, *ids: str) -> None:
        if set(ids) & set(self.broken_records):
            raise Refusal("internal error", 500, "INTERNAL_ERROR")

    def batch_create(self, kind: str, body: Json, request: Request) -> Json:
        """One bad input refuses them all. Results do not keep the inputs' order."""
        if len(rows := body["inputs"]) > PAGE:
            raise Refusal(f"A batch takes at most {PAGE} inputs.")
        for row in rows:
            self.crm.check(kind, "", row["properties"])
            self._links_of(kind, row)
        results = [
            self.create(kind, row, request)
            | {name: row[name] for name in row.keys() & {"objectWriteTraceId"}}
            for row in rows
        ]
        return _batch(results[::-1], [])

    def create(self, kind: str, body: Json, _: Request) -> Json:
        """A company is created even if another has its domain."""
        record_id = self.crm.create(kind, body["properties"], self._links_of(kind, body))
        return self.crm.view(kind, record_id, body["properties"])

    def _links_of(self, kind: str, body: Json) -> list[str]:
        links = body.get("associations", [])
        for link in links:
            to = _ASSOCIATION_TYPES.get((kind, link["types"][0]["associationTypeId"]), "")
            if str(link["to"]["id"]) not in self.crm.objects.get(to, {}):
                raise Refusal("One or more associations are invalid.")
        ids = [str(link["to"]["id"]) for link in links]
        self._fail_if_broken(*ids)
        return ids

    def list_records(self, kind: str, _: Json, request: Request) -> Json:
        query, ids = request.query_params, list(self.crm.objects[kind])
        start, limit = int(query.get("after", 0)), min(int(query.get("limit", 10)), PAGE)
        self._fail_if_broken(*ids[start : start + limit])
        names = query.get("properties", "").split(",")
        page = [self.crm.view(kind, each, names) for each in ids[start : start + limit]]
        return {"results": page, **_paging(start + limit, len(ids))}

    def read(self, kind: str, _: Json, request: Request) -> Json:
        record_id, query = request.path_params["id"], request.query_params
        self._fail_if_broken(record_id)
        if record_id not in self.crm.objects[kind]:
            raise Refusal("Object not found.", 404, "OBJECT_NOT_FOUND")
        associations = {}
        for to in query.get("associations", "").split(","):
            if ids := self.crm.links.get((record_id, to)):
                label = f"{kind[:-1]}_to_{'company' if to == 'companies' else to[:-1]}"
                rows = [{"id": each, "type": label} for each in ids[:PAGE]]
                if to == "companies":
                    # The first is the primary one, and is listed under both labels.
                    unlabelled = [row | {"type": f"{label}_unlabeled"} for row in reversed(rows)]
                    rows = unlabelled + rows[:1]
                associations[to] = {"results": rows, **_paging(PAGE, len(ids))}
        record = self.crm.view(kind, record_id, query.get("properties", "").split(","))
        return record | ({"associations": associations} if associations else {})

    def links(self, kind: str, body: Json, request: Request) -> Json:
        if len(body["inputs"]) > 1000:
            raise Refusal("A batch takes at most 1000 inputs.")
        results, unlinked = [], []
        self._fail_if_broken(*(row["id"] for row in body["inputs"]))
        for row in body["inputs"]:
            ids = self.crm.links.get((row["id"], request.path_params["to"]), [])
            start = int(row.get("after", 0))
            to = [
                {"toObjectId": each, "associationTypes": []} for each in ids[start : start + PAGE]
            ]
            if to:
                results.append(
                    {"from": {"id": row["id"]}, "to": to, **_paging(start + PAGE, len(ids))}
                )
            else:
                unlinked.append(row["id"])
        return _batch(results, unlinked)

    def pipelines(self, *_: Any) -> Json:
        times = {"archived": False, "displayOrder": 0, "createdAt": now(), "updatedAt": now()}
        stages = [
            {"id": stage_id, "label": label, "metadata": {}, "writePermissions": "READ_ONLY"}
            | times
            for stage_id, label in DEAL_STAGES.items()
        ]
        return {"results": [{"id": "default", "label": "Sales", "stages": stages, **times}]}

    def list_properties(self, kind: str, *_: Any) -> Json:
        return {"results": list(self.crm.schema[kind].values())}

    def create_group(self, kind: str, body: Json, _: Request) -> Json:
        group = {"name": body["name"], "label": body["label"], "archived": False}
        if group["name"] in self.crm.groups[kind]:
            raise Refusal("The group already exists.", 409, "OBJECT_ALREADY_EXISTS")
        self.crm.groups[kind].add(group["name"])
        return group

    def create_properties(self, kind: str, body: Json, request: Request) -> Json:
        return _batch([self.create_property(kind, row, request) for row in body["inputs"]], [])

    def create_property(self, kind: str, body: Json, _: Request) -> Json:
        if body["name"] in self.crm.schema[kind]:
            raise Refusal("The property already exists.", 409, "OBJECT_ALREADY_EXISTS")
        options = body.get("options", [])
        if not (re.fullmatch(r"[a-z][a-z0-9_]*", body["name"]) and body["label"]):
            raise Refusal("A property needs a label, and a name in lower case.")
        if body["groupName"] not in self.crm.groups[kind]:
            raise Refusal("The property group does not exist.")
        if body["fieldType"] not in _FIELD_TYPES[body["type"]].split():
            raise Refusal("That fieldType does not suit the type.")
        if body["type"] in ("enumeration", "bool") and not options:
            raise Refusal("This type of property needs options.")
        if not all(row.keys() >= {"label", "value", "displayOrder", "hidden"} for row in options):
            raise Refusal("An option needs label, value, displayOrder and hidden.")
        self.crm.define(kind, body)
        return self.crm.schema[kind][body["name"]]


def _paging(after: int, total: int) -> Json:
    return {"paging": {"next": {"after": str(after)}}} if after < total else {}


def _batch(results: list[Json], not_found: list[str]) -> Json:
    reply: Json = {
        "status": "COMPLETE",
        "results": results,
        "startedAt": now(),
        "completedAt": now(),
    }
    if not_found:
        message = "Some objects may be deleted or may not exist."
        error: Json = {"status": "error", "category": "OBJECT_NOT_FOUND", "message": message}
        error |= {"context": {"ids": not_found}, "errors": [], "links": {}}
        reply |= {"numErrors": 1, "errors": [error]}
    return reply
