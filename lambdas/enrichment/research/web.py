"""One seller's visits to the web, through Tavily: what was retrieved, and what the model saw."""

import asyncio
import re
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from strands import tool

from enrichment.research import passages
from enrichment.research.evidence import is_about
from enrichment.research.pace import Pace
from enrichment.research.purchases import MAX_PAGE_LENGTH, Purchases, Result
from morpheus_llm.deadline import deadline
from morpheus_llm.errors import MorpheusError
from morpheus_llm.tools.mcp import SharedMCP
from morpheus_sales.cost import CHARACTERS_PER_TOKEN
from morpheus_sales.domains import parse_address, registrable_domain
from morpheus_sales.identity import Seller, locate
from morpheus_sales.settings import EnrichmentSettings
from morpheus_sales.storefronts import storefront_id

MAX_QUERY_LENGTH = 400
# After these, Tavily may be working and only the one page at fault.
_PAGE_FAULTS = ("unavailable", "deadline", "invalid_input")
_WEB_ADDRESS = re.compile(r"https?://[^\s\"<>]{1,500}")


class Web:
    def __init__(
        self,
        seller: Seller,
        tavily: SharedMCP,
        purchases: Purchases,
        pace: Pace,
        settings: EnrichmentSettings,
    ) -> None:
        self.pages: dict[str, str] = {}  # by URL: only pages that are about this seller
        self.failure: MorpheusError | None = None  # of a follow-up, which the model cannot mend
        self._calls = 0
        self._seller = seller
        self._tavily = tavily
        self._purchases = purchases
        self._pace = pace
        self._settings = settings
        self._topics = [f"{name} {f.description}" for name, f in settings.active_fields.items()]
        self._characters_left = settings.max_page_tokens * CHARACTERS_PER_TOKEN
        self._shown: set[str] = set()

    async def candidates(self) -> dict[str, str]:
        """For a seller known only by name: the sites that might be its own, and what each says."""
        name, found = self._seller.name, {}
        query = " ".join(filter(None, [f'"{name}"', self._seller.country, "official website"]))
        for result in await self._search(query, max_results=10):
            domain, _ = locate(name, filter(None, [parse_address(result.url)]))
            if domain and domain not in found:
                found[domain] = " ".join((result.content or "").split())[:500]
        return found

    async def first_pages(self) -> str:
        """The calls that every seller needs, made at once and without the model."""
        seller = self._seller
        home = f"https://{seller.domain}" if seller.domain else seller.storefront or ""
        site = seller.domain or storefront_id(home)
        host = [seller.domain or registrable_domain(home)]
        subject = f'"{seller.name}" {site}' if seller.name else site
        wanted = ", ".join(self._settings.active_fields).replace("_", " ")
        inside = f"about us: {wanted}" if seller.domain else f"{subject} about this seller"
        home_page, *searches = await asyncio.gather(
            self._read_home(home),
            self._search(inside, include_domains=host, include_raw_content=True),
            self._search(
                f"{subject} company profile: {wanted}",
                exclude_domains=host,
                include_raw_content=True,
            ),
            return_exceptions=True,  # or one failure would cancel calls that are being paid for
        )
        if failures := [reply for reply in searches if isinstance(reply, BaseException)]:
            raise failures[0]
        # In a fixed order, and with what earlier attempts' follow-ups bought.
        self._keep_pages(r for _, reply in sorted(self._purchases.replies.items()) for r in reply)
        if isinstance(home_page, BaseException):
            page_fault = isinstance(home_page, MorpheusError) and home_page.code in _PAGE_FAULTS
            if not (page_fault and self.pages):
                raise home_page
        characters = self._characters_left // 2
        tags = sum(len(f'<page url="{url}"></page>') for url in self.pages)  # paid for as well
        return self._passages_for_model(
            self.pages, self._topics, max(characters - tags, characters // 2)
        )

    async def _read_home(self, url: str) -> list[Result]:
        with deadline(self._settings.max_seconds / 3):  # a page that hangs leaves time for the rest
            return await self._call("tavily_extract", urls=[url])

    def tools(self) -> list[Any]:
        """Tavily's two tools, with this seller's limits and its record of pages around them."""

        @tool
        async def tavily_search(query: str) -> str:
            """Search the web for a missing field. Put the company's address in the query."""
            return await self._follow_up(
                "tavily_search", [query], query=query[:MAX_QUERY_LENGTH], include_raw_content=True
            )

        @tool
        async def tavily_extract(urls: list[str]) -> str:
            """Read up to five pages, or more of pages that you have seen in part."""
            urls = [url for url in urls if _WEB_ADDRESS.fullmatch(url) and registrable_domain(url)]
            if not urls:  # Tavily would refuse, which cannot be told from an outage
                return "Give full URLs, such as https://example.com/about."
            return await self._follow_up("tavily_extract", [], urls=urls[:5])

        return [tavily_search, tavily_extract]

    async def _follow_up(self, name: str, topics: list[str], **arguments: Any) -> str:
        calls_left = self._settings.max_searches - self._calls
        if calls_left <= 0 or self.failure:
            return "No searches are left. Report what you have found."
        characters = self._characters_left // calls_left
        self._characters_left -= characters  # now, because follow-ups can run together
        try:
            # The call counts towards the rate, but later sellers do the waiting: this one's
            # deadline is already running.
            self._pace.reserve(1, longest_wait=float("inf"))
            urls = self._keep_pages(await self._call(name, **arguments))
        except MorpheusError as error:
            if error.code != "invalid_input":  # the model can mend its own arguments
                self.failure = error
            return f"The call failed: {error.message}"
        self._characters_left += characters
        shown = self._passages_for_model(urls, topics + self._topics, characters)
        return shown or "Nothing new was found about this company."

    async def _search(self, query: str, **arguments: Any) -> list[Result]:
        return await self._call("tavily_search", query=query[:MAX_QUERY_LENGTH], **arguments)

    async def _call(self, name: str, **arguments: Any) -> list[Result]:
        self._calls += 1
        return await self._purchases.buy(self._tavily, name, arguments)

    def _keep_pages(self, results: Iterable[Result]) -> list[str]:
        kept = []
        for result in results:
            text = f"{result.raw_content or ''}\n\n{result.content or ''}"
            if len(text) > MAX_PAGE_LENGTH:  # the snippet is Tavily's pick from the whole page
                text = f"{text[: MAX_PAGE_LENGTH - 5000]}\n\n{text[-5000:]}"
            about = is_about(result.url, text, self._seller)
            if about and text.strip() and _WEB_ADDRESS.fullmatch(result.url):
                earlier = self.pages.get(result.url, "")
                self.pages[result.url] = f"{earlier}\n\n{passages.readable(text)}"
                kept.append(result.url)
        return kept

    def _passages_for_model(self, urls: Iterable[str], topics: list[str], characters: int) -> str:
        every = (passage for url in urls for passage in passages.split(url, self.pages[url]))
        unseen = (passage for passage in every if passage.text not in self._shown)
        chosen = sorted(passages.choose(unseen, topics, characters))
        self._shown.update(passage.text for passage in chosen)
        self._characters_left -= sum(len(passage.text) for passage in chosen)
        return "\n".join(
            "\n".join([f'<page url="{url}">', *(passage.text for passage in page), "</page>"])
            for url, page in groupby(chosen, key=lambda passage: passage.url)
        )
