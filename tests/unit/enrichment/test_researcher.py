import json
from datetime import date

import pytest

from enrichment.research.pace import Pace
from enrichment.research.purchases import Result
from enrichment.research.researcher import Researcher
from morpheus_llm.deadline import remaining
from morpheus_llm.errors import MorpheusError
from morpheus_llm.providers import ClaudeAgentService
from morpheus_llm.tools.mcp import SharedMCP
from morpheus_local.standins.bedrock.replies import ToolCall
from morpheus_sales.identity import Seller, mismatch_reason

SHOP = "https://www.etsy.com/shop/fern-wool"


class Unmetered:
    """Passes the paid calls on to the stand-ins, with no budget to keep."""

    retrieved_on = date(2027, 1, 2)

    def __init__(self, extract_fault):
        self.replies = {}
        self._extract_fault = extract_fault

    async def buy(self, tavily, name, arguments):
        if name == "tavily_extract" and self._extract_fault:
            raise MorpheusError(self._extract_fault, "The page failed.")
        results = json.loads(await tavily.call(name, arguments))["results"]
        reply = self.replies[json.dumps(arguments)] = [Result(**result) for result in results]
        return reply

    def run(self, config, tools, prompt):
        return ClaudeAgentService(config, tools).run(prompt)


@pytest.fixture
def researcher(pipeline):
    def researcher(seller, extract_fault=None):
        calls = Unmetered(extract_fault)
        return Researcher(seller, pipeline.config("tavily"), Pace(1_000_000), calls, calls)

    return researcher


@pytest.mark.parametrize("url", [SHOP, "https://www.amazon.de/sp?seller=A1B2"])
def test_a_storefront_is_researched_without_its_hosts_or_neighbours_pages(
    researcher, standins, url
):
    seller = Seller("Fern Wool", None, storefront=url)
    research = researcher(seller).research()
    assert research.facts["sells_on_marketplaces"].value is True
    assert mismatch_reason(seller, research) is None
    assert mismatch_reason(Seller("Oak Teas", None, storefront=url), research)
    shown = json.dumps(standins["model"].requests)
    assert "outlet" not in shown.lower() and "/about" not in shown


def test_a_closed_storefront_is_not_scored_as_its_host(researcher, standins):
    claim = {"field": "summary", "value": "A mall", "url": SHOP, "quote": "makes and sells"}
    standins["model"].script(ToolCall("Findings", {"company_name": "Etsy Inc", "claims": [claim]}))
    with pytest.raises(MorpheusError, match="bear out nothing"):
        researcher(Seller("", None, storefront=SHOP)).research()


def test_a_marketplace_that_no_list_knows_is_a_mismatch(researcher, standins):
    standins["tavily"].marketplaces = ["bazaar.example"]
    research = researcher(Seller("Bazaar Rugs", "bazaar.example")).research()
    assert "run by Bazaar" in mismatch_reason(Seller("Bazaar Rugs", "bazaar.example"), research)
    assert mismatch_reason(Seller("Bazaar Ltd", "bazaar.example"), research) is None


def test_a_name_that_the_model_only_echoes_is_not_the_owners(researcher, standins):
    home = "https://bazaar.example"
    claim = {"field": "summary", "value": "A mall", "url": home, "quote": "makes and sells"}
    findings = {"company_name": "Oak Teas", "other_names": ["Oak Teas Ltd"], "claims": [claim]}
    standins["model"].script(ToolCall("Findings", findings))
    seller = Seller("Oak Teas", "bazaar.example")
    assert "not Oak Teas" in mismatch_reason(seller, researcher(seller).research())


def test_a_subdomain_is_researched_apart_from_its_platform(researcher):
    research = researcher(Seller("Fir", "fir.sitemaker.example")).research()
    assert research.facts["summary"].url == "https://fir.sitemaker.example"


def test_revenue_keeps_its_currency(researcher):
    revenue = researcher(Seller("", "elm.co.uk")).research().facts["annual_revenue_usd"]
    assert revenue.currency == "GBP" and "£" in revenue.quote


@pytest.mark.parametrize("fault", ["unavailable", "deadline"])
def test_a_failed_home_page_does_not_waste_the_searches(researcher, standins, fault):
    seller = Seller("Acme", "acme.example")
    assert "employees" in researcher(seller, fault).research().facts
    standins["tavily"].unreachable = ["acme.example"]
    with pytest.raises(MorpheusError, match="The page failed"):
        researcher(seller, fault).research()


def test_a_throttled_home_page_is_worth_waiting_for(researcher):
    with pytest.raises(MorpheusError, match="The page failed"):
        researcher(Seller("Acme", "acme.example"), "throttled").research()


@pytest.mark.parametrize("found", [{"country": "USA"}, {"legal_name": "Ridge, Inc."}])
def test_a_look_up_refuses_a_namesake_of_another_country_or_form(researcher, standins, found):
    seller = Seller("Ridge Ltd", None, country="UK")
    assert researcher(seller).identify() == "ridge.example"
    assert "Country: UK" in json.dumps(standins["model"].requests)
    standins["model"].script(ToolCall("Identity", {"domain": "ridge.example"} | found))
    with pytest.raises(MorpheusError, match="Add its website"):
        researcher(seller).identify()


def test_the_home_page_gets_a_third_of_the_time(pipeline, standins, monkeypatch):
    call = SharedMCP.call

    async def extract_times_out(self, name, arguments):
        if name == "tavily_extract":
            assert remaining(1000) <= pipeline.settings.max_seconds / 3
            raise MorpheusError("deadline", "Out of time.")
        return await call(self, name, arguments)

    monkeypatch.setattr(SharedMCP, "call", extract_times_out)
    assert "employees" in pipeline.enrich("acme.example").research.facts
    assert standins["tavily"].counts["tools/call"] == 2
