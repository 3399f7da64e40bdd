"""What a stage needs in its HubSpot account: the service key's scopes, and our properties."""

from dataclasses import dataclass, field
from typing import Any

from agentcore.config.settings import DO_NOT_CALL
from morpheus_cli.client.target import Target
from morpheus_llm.errors import MorpheusError
from morpheus_llm.hubspot import OBJECTS, PROPERTIES, HubSpot, HubSpotError
from morpheus_sales.properties import GROUP, definitions

type Probe = tuple[str, str, Any]  # a request's method, path and body

_COMPANIES = f"{PROPERTIES}/companies"
_CONTACTS = f"{PROPERTIES}/contacts"
_NO_READS: dict[str, list[str]] = {"inputs": [], "properties": [], "propertiesWithHistory": []}
_GROUP = {"name": GROUP, "label": "Morpheus"}

# A service key cannot list its scopes, so each is tried with a request that changes nothing.
SCOPE_PROBES: dict[str, Probe] = {
    "crm.objects.contacts.read": ("POST", f"{OBJECTS}/contacts/batch/read", _NO_READS),
    "crm.objects.contacts.write": ("POST", f"{OBJECTS}/contacts/batch/update", {"inputs": []}),
    "crm.objects.companies.read": ("POST", f"{OBJECTS}/companies/batch/read", _NO_READS),
    "crm.objects.companies.write": ("POST", f"{OBJECTS}/companies/batch/update", {"inputs": []}),
    "crm.objects.deals.read": ("POST", f"{OBJECTS}/deals/batch/read", _NO_READS),
    "crm.schemas.companies.read": ("GET", _COMPANIES, None),
    "crm.schemas.companies.write": ("POST", f"{_COMPANIES}/batch/create", {"inputs": []}),
}
_EDIT_CONTACT_PROPERTIES: Probe = ("POST", f"{_CONTACTS}/batch/create", {"inputs": []})
_DO_NOT_CALL = {
    "name": DO_NOT_CALL,
    "label": "Do not call",
    "description": "Keeps the contact out of every rep's call queue",
    "groupName": GROUP,
    "type": "bool",
    "fieldType": "booleancheckbox",
    "options": [
        {"label": "Yes", "value": "true", "displayOrder": 0, "hidden": False},
        {"label": "No", "value": "false", "displayOrder": 1, "hidden": False},
    ],
}


@dataclass(frozen=True)
class Missing:
    scopes: list[str]
    properties: list[str]
    optional: dict[str, str] = field(default_factory=dict)  # scopes, and what each would add


def optional_scopes() -> dict[str, tuple[str, Probe]]:
    """Scopes that a stage works without: what each adds, and its probe."""
    from agentcore.rep import OWNERS, OWNERS_SCOPE  # takes a second, and `set_up` can do without

    return {
        OWNERS_SCOPE: (
            "`today`, and calls credited to their rep",
            ("GET", f"{OWNERS}?limit=1", None),
        ),
        "crm.objects.deals.write": (
            "changes to deals in a wrap-up",
            ("POST", f"{OBJECTS}/deals/batch/update", {"inputs": []}),
        ),
        "sales-email-read": (
            "logged emails in a brief",
            ("POST", f"{OBJECTS}/emails/batch/read", _NO_READS),
        ),
        "crm.schemas.contacts.write": (
            "a do-not-call property, made by `morpheus hubspot setup`",
            _EDIT_CONTACT_PROPERTIES,
        ),
    }


def missing(target: Target) -> Missing:
    """Changes nothing. Raises MorpheusError if HubSpot cannot be asked, or refuses the key."""
    hubspot = _connect(target)
    scopes = [scope for scope, probe in SCOPE_PROBES.items() if not _is_allowed(hubspot, *probe)]
    optional = {
        scope: adds
        for scope, (adds, probe) in optional_scopes().items()
        if not _is_allowed(hubspot, *probe)
    }
    absent = [] if scopes else _absent(hubspot, target)
    return Missing(scopes, [definition["name"] for definition in absent], optional)


def set_up(target: Target) -> list[str]:
    """Create the properties that are not there yet, and return their names."""
    hubspot = _connect(target)
    absent = _absent(hubspot, target)
    if absent:
        _create(hubspot, f"{_COMPANIES}/groups", _GROUP)
    created = [each["name"] for each in absent if _create(hubspot, _COMPANIES, each)]
    if _is_allowed(hubspot, *_EDIT_CONTACT_PROPERTIES):
        _create(hubspot, f"{_CONTACTS}/groups", _GROUP)
        created += [DO_NOT_CALL] if _create(hubspot, _CONTACTS, _DO_NOT_CALL) else []
    return created


def _connect(target: Target) -> HubSpot:
    return HubSpot(target.secret("hubspot"), target.endpoints.hubspot_api)


def _is_allowed(hubspot: HubSpot, method: str, path: str, body: Any) -> bool:
    try:
        hubspot.request(method, path, body)
    except HubSpotError as error:
        if error.status not in (400, 403):  # an empty batch may be refused, after the scope check
            raise
        return error.status == 400
    return True


def _absent(hubspot: HubSpot, target: Target) -> list[dict[str, Any]]:
    types = {row["name"]: row["type"] for row in hubspot.results("GET", _COMPANIES)}
    wanted = definitions(target.settings.enrichment)
    for definition in wanted:
        name, kind = definition["name"], definition["type"]
        if types.get(name, kind) != kind:
            raise MorpheusError(
                "not_configured",
                f"The property {name} is of type {types[name]} in HubSpot, but {kind} in the "
                "settings. Rename the field, or change the property's type in HubSpot.",
            )
    return [definition for definition in wanted if definition["name"] not in types]


def _create(hubspot: HubSpot, path: str, body: dict[str, Any]) -> bool:
    try:
        hubspot.request("POST", path, body)
    except HubSpotError as error:
        if error.status == 409:
            return False
        raise MorpheusError(
            error.code, f"Could not create {body['name']}. {error} HubSpot said: {error.detail}"
        ) from error
    return True
