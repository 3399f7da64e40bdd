"""Webhook requests as HubSpot signs them."""

import base64
import hashlib
import hmac
import time

from morpheus_local.standins.credentials import HUBSPOT_CLIENT_SECRET


def change(company_id, property_name=None, event_id=1):
    event = {"eventId": event_id, "occurredAt": 1_798_000_000_000, "objectId": int(company_id)}
    if property_name is None:
        return event | {"subscriptionType": "company.creation"}
    kind = {"subscriptionType": "object.propertyChange", "objectTypeId": "0-2"}
    return event | kind | {"propertyName": property_name}


def signature_headers(url, body, age=0, secret=HUBSPOT_CLIENT_SECRET):
    timestamp = str(int((time.time() - age) * 1000))
    signed = b"POST" + url.encode() + body + timestamp.encode()
    signature = base64.b64encode(hmac.new(secret.encode(), signed, hashlib.sha256).digest())
    return {"x-hubspot-request-timestamp": timestamp, "x-hubspot-signature-v3": signature.decode()}
