"""Tavily's hosted MCP server, over a made-up web."""

import re
from collections import Counter
from typing import Any
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from morpheus_local.standins.credentials import TAVILY_KEY
from morpheus_local.standins.mcp import McpService, ToolError
from morpheus_local.standins.service import Json
from morpheus_local.standins.tavily import pages as web
from morpheus_sales.domains import registrable_domain

# As the hosted server words them. The texts of 429 and 432 both mention the key.
_ERRORS = {
    400: "Query is too long. Max query length is 400 characters.",
    401: "Unauthorized: missing or invalid API key.",
    429: "Your request has been blocked due to excessive requests."
    " Please verify you are using production API keys.",
    432: "This request exceeds this API key's set usage limit."
    " You can increase its limit on the Tavily dashboard.",
    433: "This request exceeds the pay-as-you-go limit."
    " You can increase your limit on the Tavily dashboard.",
}
_DOCUMENTATION = "https://docs.tavily.com/documentation/api-reference/endpoint/"
_TEXT, _FLAG, _COUNT = {"type": "string"}, {"type": "boolean"}, {"type": "integer"}
_TEXTS = {"type": "array", "items": _TEXT}
_WALK = {"url": _TEXT, "max_depth": _COUNT, "max_breadth": _COUNT, "limit": _COUNT}
# Each tool's description and arguments. The first argument is the required one.
_TOOLS: dict[str, tuple[str, Json]] = {
    "tavily_search": (
        "Search the web for news, facts or data. Returns snippets with their source URLs.",
        {
            "query": _TEXT,
            "search_depth": _TEXT | {"enum": ["basic", "advanced", "fast", "ultra-fast"]},
            "topic": _TEXT | {"enum": ["general"]},
            "max_results": _COUNT | {"minimum": 5, "maximum": 20},
            **dict.fromkeys(("time_range", "start_date", "end_date", "country"), _TEXT),
            **dict.fromkeys(("include_domains", "exclude_domains"), _TEXTS),
            **dict.fromkeys(("include_raw_content", "exact_match"), _FLAG),
        },
    ),
    "tavily_extract": (
        "Extract the content of pages at given URLs.",
        {"urls": _TEXTS, "extract_depth": _TEXT, "format": _TEXT, "query": _TEXT},
    ),
    "tavily_map": ("List the URLs of a site.", _WALK | {"instructions": _TEXT}),
    "tavily_crawl": ("Extract the pages of a site.", _WALK | {"instructions": _TEXT}),
    "tavily_research": ("Write a report from many sources.", {"input": _TEXT, "model": _TEXT}),
}


class Tavily(McpService):
    name = "tavily"
    path = "/tavily/mcp/"

    def reset(self) -> None:
        super().reset()
        self.unreachable: list[str] = []  # domains that have no pages
        self.marketplaces: list[str] = []  # domains whose pages say that they host other shops
        self.extracts: Counter[str] = Counter()  # by domain
        self.short_pages = False  # facts alone, for long runs on a small machine
        self.long_pages: dict[str, int] = {}  # by domain: how many characters each page has
        self._hidden_errors: list[tuple[int, bool]] = []

    def hide_error(self, status: int, times: int = 1, with_status: bool = True) -> None:
        """Fail the next tool calls as the hosted server does: inside a successful result."""
        self._hidden_errors += [(status, with_status)] * times

    def error(self, status: int) -> Response:
        return JSONResponse({"detail": {"error": _ERRORS.get(status, "Server error.")}}, status)

    def refuse(self, request: Request) -> Response | None:
        """Any key opens a session. A wrong one shows only in the results."""
        if request.headers.get("authorization"):
            return None
        return JSONResponse({"error": "Authentication required"}, 401)

    def tools(self, request: Request) -> list[Json]:
        return [
            {
                "name": name,
                "description": description,
                "inputSchema": {"type": "object", "properties": args, "required": list(args)[:1]},
                "outputSchema": {"type": "object", "additionalProperties": True},
            }
            for name, (description, args) in _TOOLS.items()
        ]

    def call(self, name: str, arguments: Json, request: Request) -> Json:
        if unknown := set(arguments) - set(_TOOLS[name][1]):
            raise ToolError(f"Unexpected keyword argument: {unknown.pop()}")
        if request.headers["authorization"] != f"Bearer {TAVILY_KEY}":
            return _error_in_a_result(name, 401, with_status=False) | {
                "detail": "Invalid Tavily API key."
            }
        if len(arguments.get("query", "")) > 400:
            return _error_in_a_result(name, 400)
        if self._hidden_errors:
            return _error_in_a_result(name, *self._hidden_errors.pop(0))
        if name == "tavily_search":
            return self._search(**arguments)
        if name == "tavily_extract":
            return self._extract(arguments["urls"])
        if name == "tavily_research":
            return {"content": web.articles_on(arguments["input"])[0].text}
        urls = [page.url for page in self._own_pages(registrable_domain(arguments["url"]))]
        return {"results": urls} if name == "tavily_map" else self._extract(urls)

    def _search(self, query: str, include_raw_content: bool = False, **filters: Any) -> Json:
        domains = filter(None, map(web.site_at, re.sub(r'"[^"]*"', "", query).split()))
        quoted = re.search(r'"([^"]+)"', query)
        domain = next(domains, web.domain_for(quoted[1]) if quoted else None)
        if only := filters.get("include_domains"):
            # A search of a marketplace finds its own pages too, and other sellers'.
            shops = [domain, f"{domain}-outlet"] if domain and "/" in domain else []
            pages = [page for site in (*shops, *only) for page in self._own_pages(site)]
        elif domain is None:
            pages = web.articles_on(query)
        else:
            own = self._own_pages(domain)
            profile = [web.site_of(domain)["profile"]] if own else []
            pages = [web.namesake_of(domain), *own, *profile]
            if own and quoted and "/" in domain:
                pages.append(web.register_entry(domain, quoted[1]))
        results = [
            {
                "url": page.url,
                "title": page.title,
                "content": _snippet(page),
                "score": round(0.9 - rank / 10, 2),
                "raw_content": self._text(page) if include_raw_content else None,
            }
            for rank, page in enumerate(pages)
            if not any(_is_under(page.url, site) for site in filters.get("exclude_domains", ()))
        ]
        return {"query": query, "results": results[: filters.get("max_results", 5)]}

    def _extract(self, urls: list[str]) -> Json:
        if not isinstance(urls, list) or not 1 <= len(urls) <= 20:
            raise ToolError("urls must list 1 to 20 URLs")
        reply: Json = {"results": [], "failed_results": []}
        for url in urls:
            domain = web.site_at(url)
            if domain is None or domain in self.unreachable:
                reply["failed_results"].append({"url": url, "error": "Failed to fetch url"})
            else:
                self.extracts[domain] += 1
                text = self._text(web.page_at(url, domain))
                reply["results"].append({"url": url, "raw_content": text})
        return reply

    def _text(self, page: web.Page) -> str:
        if (site := web.site_at(page.url)) in self.marketplaces:
            return f"{web.name_for(site)} is a marketplace for many shops.\n\n{page.text}"
        if length := self.long_pages.get(registrable_domain(page.url) or ""):
            return (page.text * (length // len(page.text) + 1))[:length]
        return page.short_text if self.short_pages else page.text

    def _own_pages(self, domain: str | None) -> list[web.Page]:
        if domain is None or domain in self.unreachable:
            return []
        return [page for kind, page in web.site_of(domain).items() if kind != "profile"]


def _is_under(url: str, domain: str) -> bool:
    return f".{urlsplit(url).hostname}".endswith(f".{domain}")


def _snippet(page: web.Page) -> str:
    title, lead, *rest = page.text.split("\n\n")
    copy = next(paragraph for paragraph in rest if paragraph[0].isalpha())
    return f"{title.removeprefix('# ')} {lead} {copy}"


def _error_in_a_result(tool: str, status: int, with_status: bool = True) -> Json:
    endpoint = tool.removeprefix("tavily_")
    return {
        "error": f"{endpoint.title()} failed",
        **({"status": status} if with_status else {}),
        "detail": {"error": _ERRORS.get(status, "Server error.")},
        "documentation": _DOCUMENTATION + endpoint,
    }
