"""A Bedrock Guardrail's verdict on one text. The real one has models; this has patterns."""

import re
from typing import NamedTuple

from morpheus_local.standins.service import Json

BLOCKED = "[stand-in guardrail] This was blocked."
_PATTERNS = {
    "AWS_ACCESS_KEY": r"\bAKIA[A-Z0-9]{16}\b",
    "CREDIT_DEBIT_CARD_NUMBER": r"\b(?:\d{4}[ -]?){3}\d{4}\b",
    "PASSWORD": r"(?<=password is )[^\s{]+",
}


class Screened(NamedTuple):
    text: str
    findings: Json
    blocked: bool = False


def screen(text: str, side: str, blocked_words: list[str], pii_entities: list[Json]) -> Screened:
    """`side` is Input or Output."""
    if words := [word for word in blocked_words if word.lower() in text.lower()]:
        matches = [{"match": word, "action": "BLOCKED", "detected": True} for word in words]
        policy = {"customWords": matches, "managedWordLists": []}
        return Screened(BLOCKED, {"wordPolicy": policy}, blocked=True)
    found = []
    for kind in (entity["Type"] for entity in pii_entities if _masks(entity, side)):
        for match in re.findall(_PATTERNS.get(kind, r"(?!)"), text):
            found.append({"match": match, "type": kind, "action": "ANONYMIZED", "detected": True})
            text = text.replace(match, f"{{{kind}}}")
    policy = {"piiEntities": found, "regexes": []}
    return Screened(text, {"sensitiveInformationPolicy": policy} if found else {})


def _masks(entity: Json, side: str) -> bool:
    """As on AWS, `Action` alone masks answers and lets input through."""
    if side == "Input":
        return entity.get("InputAction") == "ANONYMIZE" and bool(entity.get("InputEnabled"))
    return bool(entity.get("OutputAction", entity["Action"]) == "ANONYMIZE")
