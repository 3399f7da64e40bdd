"""Seller research: pick the company's site, and report what the passages in the request say."""

import re
from collections.abc import Mapping

from morpheus_local.standins.bedrock.replies import (
    Answer,
    ToolCall,
    offered_tools,
    parts,
    text_of,
)
from morpheus_local.standins.service import Json
from morpheus_local.standins.tavily.pages import domain_for, name_for, site_at

# For each default field, how the stand-in's pages state it. No value means the pattern's group.
_STATEMENTS: list[tuple[str, str, str | None]] = [
    ("summary", r"makes and sells ([^.]+)", None),
    ("category", r"Industry: ([a-z ]+)", None),
    ("country", r"headquartered in ([A-Za-z ]+)", None),
    ("founded_year", r"founded in (\d+)", None),
    ("employees", r"has (\d+) employees", None),
    ("annual_revenue_usd", r"annual revenue is about [$£€]([\d.]+) million", None),
    ("sells_online", "check out in our online store", "true"),
    ("sells_online", "We have no online store", "false"),
    ("sells_on_marketplaces", "find us on Amazon and Etsy", "true"),
    ("sells_on_marketplaces", "We sell on no marketplace", "false"),
    ("ships_internationally", "We ship worldwide", "true"),
    ("ships_internationally", "We do not ship abroad", "false"),
    ("out_of_business", "has ceased trading", "true"),
]


def answer(request: Json) -> Answer | None:
    tools = offered_tools(request)
    blocks = [block for message in request["messages"] for block in message["content"]]
    results = [r for message in request["messages"] for r in parts(message, "toolResult")]
    text = "\n".join([text_of(blocks), *(text_of(result["content"]) for result in results)])
    if "Identity" in tools and (company := re.search(r"^Company: (.+)", text, re.MULTILINE)):
        domain = domain_for(company[1])
        return ToolCall("Identity", {"domain": domain if f'"{domain}"' in text else ""})
    if "Findings" in tools and (
        site := re.search(r"^(?:Domain|Storefront): (\S+)", text, re.MULTILINE)
    ):
        pages: dict[str, str] = {}
        for url, passages in re.findall(r'<page url="([^"]+)">(.*?)</page>', text, re.DOTALL):
            pages[url] = pages.get(url, "") + passages
        findings = {
            "company_name": name_for(site_at(site[1]) or ""),
            "other_names": re.findall("trades as (.+?), by its own account", text),
            "hosts_others": "is a marketplace for many shops" in text,
            "claims": claims_in(pages),
        }
        return ToolCall("Findings", findings)
    return None


def claims_in(pages: Mapping[str, str]) -> list[Json]:
    """It believes every page that it is shown, so keeping namesakes out is left to the product."""
    claims = []
    for field, pattern, fixed in _STATEMENTS:
        for url, text in pages.items():
            if match := re.search(pattern, text):
                value = fixed or match[1]
                if field == "annual_revenue_usd":
                    value = str(round(float(value) * 1e6))
                if field == "summary":
                    value = f"[scripted] Sells {value}."
                claims.append({"field": field, "value": value, "url": url, "quote": match[0]})
    return claims
